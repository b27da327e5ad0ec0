/* The store of packets and of their frames, and first-in first-out queues of their numbers. Each packet holds a
 * reference to its send state, which therefore outlives it. */
#pragma once
#include "core/timers.h"

/* One less than the store's size. Each table by packet number has a section of its own, which the agent can enlarge. */
const volatile u32 last_packet SEC(".rodata.store") = USUAL_PACKETS - 1;
#define BY_PACKET(table, number) (&(table)[within_store(number)])

INLINE u64 within_store(u64 number)
{
	barrier_var(number);
	return number & last_packet;
}

struct packet packets[USUAL_PACKETS] SEC(".bss.packets");
#define PACKET(n) BY_PACKET(packets, n)

struct frame_slot {
	struct sk_buff __kptr *skb;
};

MAP(frames, ARRAY, USUAL_PACKETS + 1, __type(key, u32); __type(value, struct frame_slot));

/* A qdisc cannot make frames, so it keeps one to send out whenever it needs a pause frame or a CNP. */
#define TOKEN (last_packet + 1)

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
	} else if (engine.packets_used < last_packet) {
		number = ++engine.packets_used;
	} else {
		engine.overflows++;
		return 0;
	}
	*PACKET(number) = (struct packet){ .flags = IN_USE };
	return number;
}

INLINE void packet_refer(struct packet *packet, u32 send_state)
{
	packet->send_state = send_state;
	SEND_STATE(send_state)->references++;
}

/* An event does the freeing, because a frame that is crossing a veth takes its reference again before the next one. */
INLINE void sender_unrefer(u32 number)
{
	if (number && !--SEND_STATE(number)->references)
		timer_set(EVENTS, queue_pair_timer(number, ON_RELEASE), engine.now);
}

INLINE void packet_forget(u32 number)
{
	struct packet *packet = PACKET(number);

	packet->flags = packet->keeping = 0;
	packet->next = engine.free_packets;
	engine.free_packets = number;
	sender_unrefer(packet->send_state);
}

INLINE int packet_drop(u32 number)
{
	frame_free(number);
	packet_forget(number);
	return 0;
}

INLINE bool is_nak(struct packet *packet)
{
	return packet->opcode == ACKNOWLEDGE && packet->syndrome >> 5;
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
