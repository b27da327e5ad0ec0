/* Selective repeat at the receiving NIC: it holds what comes early, and reports what has come. */
#pragma once
#include "core/packets.h"
#include "core/timers.h"

INLINE short places_ahead(struct reordering *got, struct packet *packet)
{
	return bpf_ntohs(packet->trailer.number) - got->next;
}

/* Puts a packet into the held list, which is in order. */
STEP int reordering_hold(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct reordering *got = &LANE(packet->lane)->got;
	struct node *host = NODE(node);
	short ahead = places_ahead(got, packet);
	u32 before = 0, after = got->held.head;

	packet->keeping = HELD;
	host->reorder_bytes += packet->length;
	if (ahead > 0)
		host->count.peak_reorder_bytes = MAX(host->count.peak_reorder_bytes, host->reorder_bytes);
	if (!after || places_ahead(got, PACKET(got->held.tail)) < ahead) {
		fifo_push(&got->held, number);
		return 0;
	}
	bpf_repeat(2 * REPORT_SPAN) {
		if (places_ahead(got, PACKET(after)) > ahead)
			break;
		before = after;
		after = PACKET(after)->next;
	}
	packet->next = after;
	*(before ? &PACKET(before)->next : &got->held.head) = number;
	return 0;
}

/* Notes that a packet has come. Returns false if it is of no use: one that came before, or has no room. */
STEP int reordering_accept(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct reordering *got = &LANE(packet->lane)->got;
	struct node *host = NODE(node);
	short ahead = places_ahead(got, packet);
	u64 *word = AT(got->arrived, (u16)ahead / 64), bit = 1ULL << (ahead & 63);

	if (ahead < 0 || ahead >= REPORT_SPAN || *word & bit) {
		host->count.duplicates_dropped++;
		return false;
	}
	if (ahead && !(packet->trailer.marks & UNORDERED) && host->reorder_bytes + packet->length > host->nic.reorder_buffer) {
		host->count.reorder_drops++;
		return false;
	}
	host->count.reordered_packets += !!ahead;
	*word |= bit;
	bpf_repeat(REPORT_SPAN) {
		if (!(got->arrived[0] & 1))
			break;
		got->arrived[0] = got->arrived[0] >> 1 | got->arrived[1] << 63;
		got->arrived[1] >>= 1;
		got->next++;
	}
	return true;
}

/* Takes the first held packet if nothing is missing before it, and sets the timer if the next is free too. */
STEP u32 reordering_release(u32 number)
{
	struct lane *lane = LANE(number);
	struct reordering *got = &lane->got;
	u32 first = got->held.head && places_ahead(got, PACKET(got->held.head)) < 0 ? fifo_pop(&got->held) : 0;
	bool more = first && got->held.head && places_ahead(got, PACKET(got->held.head)) < 0;

	timer_set(EVENTS, lane_timer(number, ON_RELEASE), more ? engine.now : NEVER);
	if (first) {
		NODE(lane->key.to)->reorder_bytes -= PACKET(first)->length;
		PACKET(first)->keeping = 0;
	}
	return first;
}
