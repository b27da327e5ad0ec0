/* The formats of frames on the wire, and the numbers in them. Fields are in network byte order. */
#pragma once
#include "core/kernel.h"

enum { TYPE_IPV4 = 0x0800, TYPE_IPV6 = 0x86dd, TYPE_PAUSE = 0x8808, TYPE_LLDP = 0x88cc, TYPE_ROCE_V1 = 0x8915 };
enum { TYPE_CREDITS = 0x88b6 }; /* one of the two for experiments */
enum { PROTOCOL_IPV4 = 4, PROTOCOL_TCP = 6, PROTOCOL_UDP = 17, PROTOCOL_BTH = 27, PROTOCOL_IPV6 = 41 };
enum { PRIORITIES = 8, ROCE_PORT = 4791, MAX_USIDS = 6 };
/* Host n is also fd00::10.0.0.n. The uSID of a node is its number. */
enum { HOST_PREFIX_V6 = 0xfd000000, LINK_LOCAL_PREFIX = 0xfe800000, USID_BLOCK = 0xfcbbbb00 };
enum { ECN_MASK = 3, ECN_ECT0 = 2, ECN_CE = 3 };
enum {
	MIN_FRAME = 60,
	FRAME_OVERHEAD = 24, /* FCS, preamble and gap */
	QUANTUM_BYTES = 64,
	PFC_OPCODE = 0x0101,
	ICRC_BYTES = 4,
	DETH_BYTES = 8,
	MANAGEMENT_QPN = 1, /* rdma_cm's */
	CNP_RESERVED_BYTES = 16,
	TRIMMED_BYTES = 24, /* what is left after the UDP header */
	CNP_DSCP = 48,
	HOST_NETWORK = 0x0a000000, /* host n is 10.0.0.0 + n */
	SIDE_NETWORK = 0x0a010000, /* and 10.1.0.0 + n, for programs' set-up messages, past the fabric */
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
	/* Ours, from the range for manufacturers. */
	NIC_SACK = 0xc0,
	NIC_PROBE = 0xc1,
	NIC_ECHO = 0xc2,
	NIC_GRANT = 0xc3,
	BALANCER_MESSAGE = 0xc4, /* from one switch to another */
};
enum { BTH_BECN = 0x40000000, BTH_ACK_REQUEST = 0x80000000 };
enum { SYNDROME_RNR_NAK = 0x20, SYNDROME_SEQUENCE_NAK = 0x60, SYNDROME_KIND = 0x60 };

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

/* RoCE v1's GRH is the same. */
struct ipv6 {
	u32 first; /* version, traffic class and flow label */
	u16 length;
	u8 next, hop_limit;
	u32 from[4], to[4];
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
	u16 opcode, enabled, quanta[PRIORITIES];
};

enum trailer_mark { SACK_REQUEST = 1, UNORDERED = 2, TRIMMED = 4, MARKED = 8, IDLE = 16, NUMBERED = 128 };
enum { BALANCER_TAG = 64 }; /* the trailer is a switch's, and its balancer gives the lower bits their meaning */

/* Selective repeat puts this after the IP packet, where the ICRC does not cover it and IP ignores it. */
struct trailer {
	u16 number;
	u8 path, marks;
};

enum { SACK_SPAN = 128 };

/* The body of a selective ACK (SACK), or of a probe. */
struct selective_ack {
	u64 arrived[SACK_SPAN / 64]; /* a bit for each number from sack_first() */
	u64 probed_at;
	struct trailer about;
	u32 qpn; /* a probe's sender */
	u16 next, send_state; /* `next` is the first number that is missing */
	u32 serial; /* with `send_state`, it tells this use of a queue pair from those before a reset */
};

/* The body of an echo or of a grant, which are as long as a selective ACK. */
struct feedback {
	u64 grant, unused[2];
	u32 marked_bytes; /* the length of the echoed packet, if that was marked */
	u32 serial;
	u16 send_state, padding[3];
};

enum { HOP_QUEUE_UNIT = 256 /* bytes */, HOP_RATE_UNIT = 25000 /* kb/s */, SHORT_STAMP_BYTES = 16 };
enum stamp_flag { STAMP_WANTS_ECHO = 1, STAMP_ECHOED = 2 };

/* A switch port as a packet left it. Times are nanoseconds, and totals wrap around. */
struct hop_record {
	u32 time, sent_bytes;
	u16 queue, rate;
};

/* It follows the IP packet and any trailer. A short stamp ends before `hops`. */
struct stamp {
	u32 sent_at, position; /* the bytes that its queue pair had sent, this packet included */
	u32 request;
	u8 flags, hop_count;
	u16 route; /* a hash of the ports that have added records */
	struct hop_record hops[5];
};

/* A window may be far longer than the bits of one selective ACK. Then they end at the packet that it is about. */
INLINE u16 sack_first(struct selective_ack *sack)
{
	u16 next = bpf_ntohs(sack->next), about = bpf_ntohs(sack->about.number);

	return (short)(about - next) >= SACK_SPAN ? about - (SACK_SPAN - 1) : next;
}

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

INLINE bool is_sack_or_probe(u8 opcode)
{
	return opcode == NIC_SACK || opcode == NIC_PROBE;
}

/* What NICs make themselves, apart from CNPs. */
INLINE bool is_between_nics(u8 opcode)
{
	return opcode >= NIC_SACK && opcode <= NIC_GRANT;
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
