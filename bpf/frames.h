/* Writing frames: the edits that the qdisc asks for, pause frames and CNPs. */
#pragma once
#include "state.h"

/* Filled in by the loader. */
u32 crc_of_byte[256];
/* CRCs are linear, so setting AckReq changes the ICRC by an amount that depends only on the words after it. */
u32 crc_of_ack_request[2048];

INLINE void *frame_start(struct __sk_buff *skb, u32 needed)
{
	void *start = (void *)(long)skb->data;

	return start + needed <= (void *)(long)skb->data_end ? start : NULL;
}

INLINE u16 fold(u32 sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return sum + (sum >> 16);
}

INLINE void edit_ip(struct ipv4 *ip, u8 edits)
{
	volatile u16 *words = (void *)ip;
	u32 sum = (u16)~ip->checksum + (u16)~words[0] + (u16)~words[4];
	volatile struct ipv4 *edited = ip;

	edited->tos |= edits & EDIT_CE ? ECN_CE : edits & EDIT_ECT ? ECN_ECT0 : 0;
	edited->ttl -= !!(edits & EDIT_TTL);
	edited->checksum = ~fold(sum + words[0] + words[4]);
}

/* `mask` is in the frame's byte order. */
INLINE void flip_bits(struct __sk_buff *skb, u32 offset, u32 mask)
{
	u32 word;

	if (bpf_skb_load_bytes(skb, offset, &word, sizeof(word)))
		return;
	word ^= mask;
	bpf_skb_store_bytes(skb, offset, &word, sizeof(word), 0);
}

INLINE void edit_frame(struct __sk_buff *skb, u8 edits)
{
	struct roce_frame *frame = frame_start(skb, sizeof(struct ethernet) + sizeof(struct ipv4));
	u32 icrc_offset = skb->len - ICRC_BYTES;

	if (frame && edits & (EDIT_ECT | EDIT_CE | EDIT_TTL))
		edit_ip((void *)frame + sizeof(struct ethernet), edits);
	if (edits & EDIT_ACK_REQUEST) {
		flip_bits(skb, __builtin_offsetof(struct roce_frame, bth.psn), bpf_htonl(BTH_ACK_REQUEST));
		flip_bits(skb, icrc_offset, *AT(crc_of_ack_request, (icrc_offset - sizeof(*frame)) / 4));
	}
	if (edits & EDIT_CORRUPT)
		flip_bits(skb, icrc_offset - 4, 1);
}

INLINE void address_link(struct __sk_buff *skb, struct port *port)
{
	struct ethernet *ethernet = frame_start(skb, sizeof(*ethernet));

	if (!ethernet)
		return;
	__builtin_memcpy(ethernet->from, port->set.mac, sizeof(ethernet->from));
	__builtin_memcpy(ethernet->to, PORT(port->set.peer)->set.mac, sizeof(ethernet->to));
}

INLINE void write_pause(struct __sk_buff *skb, struct port *port, u8 enabled, u8 paused)
{
	union {
		struct pause_frame frame;
		u8 padded[MIN_FRAME];
	} out;

	__builtin_memset(&out, 0, sizeof(out));
	out.frame.ethernet.to[0] = bpf_htons(0x0180);
	out.frame.ethernet.to[1] = bpf_htons(0xc200);
	out.frame.ethernet.to[2] = bpf_htons(0x0001);
	__builtin_memcpy(out.frame.ethernet.from, port->set.mac, sizeof(port->set.mac));
	out.frame.ethernet.type = bpf_htons(TYPE_PAUSE);
	out.frame.opcode = bpf_htons(PFC_OPCODE);
	out.frame.enabled = bpf_htons(enabled);
	for (int priority = 0; priority < PRIORITIES; priority++)
		out.frame.quanta[priority] = bpf_htons(port->set.quanta) * (paused >> priority & 1);
	bpf_skb_change_tail(skb, sizeof(out), 0);
	bpf_skb_store_bytes(skb, 0, &out, sizeof(out), 0);
}

struct cnp_frame {
	struct roce_frame roce;
	u8 reserved[16];
	u32 icrc;
} __attribute__((packed, aligned(2)));

/* The fields that may change in flight count as all ones. */
STEP u32 cnp_icrc(struct cnp_frame *frame)
{
	if (!frame)
		return 0;
	struct cnp_frame masked = *frame;
	u8 *bytes = (u8 *)&masked;
	u32 crc = ~0;

	masked.roce.ip.tos = masked.roce.ip.ttl = 0xff;
	masked.roce.ip.checksum = masked.roce.udp.checksum = 0xffff;
	masked.roce.bth.qpn |= bpf_htonl(0xff000000);
	__builtin_memset(bytes + sizeof(struct ethernet) - 8, 0xff, 8);
	for (u32 i = sizeof(struct ethernet) - 8; i < CNP_BYTES - ICRC_BYTES; i++)
		crc = *AT(crc_of_byte, crc ^ bytes[i]) ^ crc >> 8;
	return ~crc;
}

INLINE void write_cnp(struct __sk_buff *skb, u32 from, u32 to, u32 qpn)
{
	struct cnp_frame frame;
	struct roce_frame *roce = &frame.roce;
	u32 sum = 0;

	__builtin_memset(&frame, 0, sizeof(frame));
	roce->ethernet.type = bpf_htons(TYPE_IPV4);
	roce->ip.version_length = 0x45;
	roce->ip.tos = CNP_DSCP << 2 | ECN_ECT0;
	roce->ip.length = bpf_htons(CNP_BYTES - sizeof(struct ethernet));
	roce->ip.fragment = bpf_htons(0x4000);
	roce->ip.ttl = 64;
	roce->ip.protocol = PROTOCOL_UDP;
	roce->ip.from = bpf_htonl(HOST_NETWORK + from);
	roce->ip.to = bpf_htonl(HOST_NETWORK + to);
	roce->udp.to = bpf_htons(ROCE_PORT);
	roce->udp.length = bpf_htons(CNP_BYTES - sizeof(struct ethernet) - sizeof(struct ipv4));
	roce->bth.opcode = CNP;
	roce->bth.partition = 0xffff;
	roce->bth.qpn = bpf_htonl(BTH_BECN | qpn);
	for (u32 i = 0; i < sizeof(struct ipv4) / 2; i++)
		sum += ((u16 *)&frame)[sizeof(struct ethernet) / 2 + i];
	roce->ip.checksum = ~fold(sum);
	frame.icrc = cnp_icrc(&frame);
	bpf_skb_change_tail(skb, sizeof(frame), 0);
	bpf_skb_store_bytes(skb, 0, &frame, sizeof(frame), 0);
}
