/* Frames as they are on the wire. */
#pragma once
#include "kernel.h"

enum { TYPE_IPV4 = 0x0800, TYPE_PAUSE = 0x8808, TYPE_LLDP = 0x88cc };
enum { PROTOCOL_TCP = 6, PROTOCOL_UDP = 17, ROCE_PORT = 4791 };
enum { ECN_MASK = 3, ECN_ECT0 = 2, ECN_CE = 3 };
enum {
	MIN_FRAME = 60,
	FRAME_OVERHEAD = 24, /* FCS, preamble and gap */
	QUANTUM_BYTES = 64,
	PFC_OPCODE = 0x0101,
	ICRC_BYTES = 4,
	DETH_BYTES = 8,
	MANAGEMENT_QPN = 1, /* rdma_cm talks on it */
	CNP_BYTES = 74,
	CNP_DSCP = 48,
	HOST_NETWORK = 0x0a000000, /* host n is 10.0.0.0 + n */
	SIDE_NETWORK = 0x0a010000, /* and 10.1.0.0 + n, for programs' set-up talk, past the fabric */
	PSN_MASK = 0xffffff,
};
enum opcode {
	SEND_FIRST = 0x00,
	SEND_MIDDLE = 0x01,
	WRITE_FIRST = 0x06,
	WRITE_MIDDLE = 0x07,
	READ_REQUEST = 0x0c,
	READ_RESPONSE_FIRST = 0x0d,
	READ_RESPONSE_MIDDLE = 0x0e,
	READ_RESPONSE_ONLY = 0x10,
	ACKNOWLEDGE = 0x11,
	ATOMIC_ACKNOWLEDGE = 0x12,
	FIRST_UNRELIABLE = 0x20,
	FIRST_DATAGRAM = 0x60,
	CNP = 0x81,
};
enum { BTH_BECN = 0x40000000, BTH_ACK_REQUEST = 0x80000000 };
enum { SYNDROME_SEQUENCE_NAK = 0x60 };

struct ethernet {
	u16 to[3], from[3];
	u16 type;
};

struct ipv4 {
	u8 version_length, tos;
	u16 length, id, fragment;
	u8 ttl, protocol;
	u16 checksum;
	u32 from, to;
};

/* TCP has its ports in the same place. */
struct udp {
	u16 from, to, length, checksum;
};

struct bth {
	u8 opcode, flags;
	u16 partition;
	u32 qpn; /* under the FECN and BECN bits */
	u32 psn; /* under the AckReq bit */
};

struct roce_frame {
	struct ethernet ethernet;
	struct ipv4 ip;
	struct udp udp;
	struct bth bth;
} __attribute__((packed, aligned(2)));

struct pause_frame {
	struct ethernet ethernet;
	u16 opcode, enabled, quanta[8];
};

/* As much of a frame as a port looks at. */
union headers {
	struct pause_frame pause;
	struct {
		struct roce_frame roce;
		u8 syndrome; /* of an ACK */
	};
};

#define IS_ROCE(frame)                                                                       \
	((frame)->ethernet.type == bpf_htons(TYPE_IPV4) && (frame)->ip.version_length == 0x45 && \
	 (frame)->ip.protocol == PROTOCOL_UDP && (frame)->udp.to == bpf_htons(ROCE_PORT))

INLINE bool is_reliable(u8 opcode)
{
	return opcode < FIRST_UNRELIABLE;
}

INLINE bool is_response(u8 opcode)
{
	return opcode >= READ_RESPONSE_FIRST && opcode <= ATOMIC_ACKNOWLEDGE;
}

INLINE bool is_acknowledgement(u8 opcode)
{
	return opcode == ACKNOWLEDGE || opcode == ATOMIC_ACKNOWLEDGE;
}

INLINE bool is_mid_request(u8 opcode)
{
	return opcode == SEND_FIRST || opcode == SEND_MIDDLE || opcode == WRITE_FIRST || opcode == WRITE_MIDDLE;
}

/* How far a is ahead of b, allowing for wrap-around. */
INLINE int psn_distance(u32 a, u32 b)
{
	return (int)((a - b) << 8) >> 8;
}
