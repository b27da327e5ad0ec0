/* The store of held frames, and queues of their numbers. */
#pragma once
#include "state.h"

struct frame_slot {
	struct sk_buff __kptr *skb;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_PACKETS + 1);
	__type(key, u32);
	__type(value, struct frame_slot);
} frames SEC(".maps");

/* A qdisc cannot make frames, so it keeps one to send out whenever it needs a pause frame or a CNP. */
#define TOKEN MAX_PACKETS

/* Stores a frame, or NULL, and returns what was there. */
INLINE struct sk_buff *frame_swap(u32 number, struct sk_buff *skb)
{
	struct frame_slot *slot = bpf_map_lookup_elem(&frames, &number);

	return slot ? bpf_kptr_xchg(&slot->skb, skb) : skb;
}

STEP int frame_free(u32 number)
{
	struct sk_buff *skb = frame_swap(number, NULL);

	if (skb)
		bpf_kfree_skb(skb);
	return 0;
}

STEP u32 packet_new(void)
{
	u32 number = engine.free_packets;

	if (number) {
		engine.free_packets = PACKET(number)->next;
	} else if (engine.packets_used < MAX_PACKETS - 1) {
		number = ++engine.packets_used;
	} else {
		engine.overflows++;
		return 0;
	}
	*PACKET(number) = (struct packet){ .flags = IN_USE };
	return number;
}

INLINE void packet_forget(u32 number)
{
	struct packet *packet = PACKET(number);

	packet->flags = 0;
	packet->next = engine.free_packets;
	engine.free_packets = number;
}

INLINE int packet_drop(u32 number)
{
	frame_free(number);
	packet_forget(number);
	return 0;
}

INLINE void fifo_push(struct fifo *fifo, u32 number)
{
	PACKET(number)->next = 0;
	if (fifo->head)
		PACKET(fifo->tail)->next = number;
	else
		fifo->head = number;
	fifo->tail = number;
}

INLINE u32 fifo_pop(struct fifo *fifo)
{
	u32 number = fifo->head;

	if (number)
		fifo->head = PACKET(number)->next;
	return number;
}

/* Fills in the packet that came in by `port` from its frame's headers. */
STEP int packet_parse(u32 number, u32 port, union headers *headers)
{
	struct packet *packet = PACKET(number);

	packet->in_port = port;
	if (!headers)
		return 0;
	struct roce_frame *frame = &headers->roce;

	if (frame->ethernet.type == bpf_htons(TYPE_PAUSE) && headers->pause.opcode == bpf_htons(PFC_OPCODE)) {
		packet->flags |= PAUSE;
		packet->priority = bpf_ntohs(headers->pause.enabled);
		for (int priority = 0; priority < PRIORITIES; priority++)
			packet->quanta[priority] = bpf_ntohs(headers->pause.quanta[priority]);
		return 0;
	}
	if (frame->ethernet.type != bpf_htons(TYPE_IPV4))
		return 0;
	u32 from = bpf_ntohl(frame->ip.from) - HOST_NETWORK, to = bpf_ntohl(frame->ip.to) - HOST_NETWORK;
	u8 ecn = frame->ip.tos & ECN_MASK, protocol = frame->ip.protocol;
	bool has_ports = protocol == PROTOCOL_UDP || protocol == PROTOCOL_TCP;
	u64 both_ports = has_ports ? (u32)frame->udp.from << 16 | frame->udp.to : 0;

	packet->from = from;
	packet->to = to < MAX_NODES ? to : 0;
	packet->ttl = frame->ip.ttl;
	packet->dscp = frame->ip.tos >> 2;
	packet->priority = *AT(PORT(port)->set.priority_of, packet->dscp);
	packet->flags |= (ecn ? ECN_CAPABLE : 0) | (ecn == ECN_CE ? CONGESTED : 0);
	packet->hash = scramble(both_ports << 32 | (u64)protocol << 24 | from << 12 | to);
	if (!IS_ROCE(frame))
		return 0;
	u32 psn = bpf_ntohl(frame->bth.psn);

	packet->flags |= ROCE | (psn & BTH_ACK_REQUEST ? ACK_REQUEST : 0);
	packet->opcode = frame->bth.opcode;
	packet->qpn = bpf_ntohl(frame->bth.qpn) & PSN_MASK;
	packet->psn = psn & PSN_MASK;
	packet->syndrome = headers->syndrome;
	return 0;
}
