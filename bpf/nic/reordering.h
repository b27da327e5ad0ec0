/* Selective repeat at the receiving NIC. It records which packets have arrived, and holds those that come early
 * until the gap before them is filled. */
#pragma once
#include "core/packet_store.h"

INLINE short places_ahead(struct reordering *order, struct packet *packet)
{
	return bpf_ntohs(packet->trailer.number) - order->next;
}

/* Puts a packet into the held list, which is in order. */
STEP int reordering_hold(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct reordering *order = &RECEIVE_STATE(packet->send_state)->reordering;
	struct node *host = NODE(node);
	short ahead = places_ahead(order, packet);
	u32 before = 0, after = order->held.head;

	packet->keeping = HELD;
	host->reorder_bytes += packet->length;
	if (ahead > 0)
		host->count.peak_reorder_bytes = MAX(host->count.peak_reorder_bytes, host->reorder_bytes);
	if (!after || places_ahead(order, PACKET(order->held.tail)) < ahead) {
		fifo_push(&order->held, number);
		return 0;
	}
	bpf_repeat(2 * SACK_SPAN) {
		if (places_ahead(order, PACKET(after)) > ahead)
			break;
		before = after;
		after = PACKET(after)->next;
	}
	packet->next = after;
	*(before ? &PACKET(before)->next : &order->held.head) = number;
	return 0;
}

/* Records that a packet has come. Returns false if it is of no use: one that came before, or has no room. */
STEP int reordering_accept(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct reordering *order = &RECEIVE_STATE(packet->send_state)->reordering;
	struct node *host = NODE(node);
	short ahead = places_ahead(order, packet);
	u64 *word = AT(order->arrived, (u16)ahead / 64), bit = 1ULL << (ahead & 63);

	if (ahead < 0 || ahead >= SACK_SPAN || *word & bit) {
		host->count.duplicates_dropped++;
		return false;
	}
	if (ahead && !(packet->trailer.marks & UNORDERED) && host->reorder_bytes + packet->length > host->nic.reorder_buffer) {
		host->count.reorder_drops++;
		return false;
	}
	host->count.reordered_packets += !!ahead;
	*word |= bit;
	bpf_repeat(SACK_SPAN) {
		if (!(order->arrived[0] & 1))
			break;
		order->arrived[0] = order->arrived[0] >> 1 | order->arrived[1] << 63;
		order->arrived[1] >>= 1;
		order->next++;
	}
	return true;
}

/* Takes the first held packet if nothing is missing before it, and sets the timer if the next is free too. */
STEP u32 reordering_release(u32 number)
{
	struct reordering *order = &RECEIVE_STATE(number)->reordering;
	u32 first = order->held.head && places_ahead(order, PACKET(order->held.head)) < 0 ? fifo_pop(&order->held) : 0;
	bool more = first && order->held.head && places_ahead(order, PACKET(order->held.head)) < 0;

	timer_set(EVENTS, queue_pair_timer(number, ON_RELEASE), more ? engine.now : NEVER);
	if (first) {
		NODE(SEND_STATE(number)->key.peer)->reorder_bytes -= PACKET(first)->length;
		PACKET(first)->keeping = 0;
	}
	return first;
}
