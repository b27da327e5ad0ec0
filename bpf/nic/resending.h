/*
 * Selective repeat at the sending NIC.
 *
 * A lane numbers its packets in a trailer, and keeps each until the far NIC reports it. These numbers are not
 * PSNs, so READs, ACKs and rxe's own retries need no special case. A packet is lost when one that was sent
 * clearly later has arrived. When reports stop, a probe is that later packet.
 */
#pragma once
#include "balancers/multipath.h"
#include "core/packets.h"
#include "core/timers.h"

enum { MOST_PROBES = 12 }; /* unanswered in a row; rxe's next packet starts them again */

INLINE bool may_send_another(struct lane *lane)
{
	struct resending *sent = &lane->sent;

	if (sent->window.bytes && sent->flying_bytes >= sent->window.bytes)
		return false;
	return sent->lost || (lane->packets.head && (u16)(sent->next - sent->reported) < REPORT_SPAN);
}

INLINE int resending_arm(u32 number)
{
	struct lane *lane = LANE(number);
	u64 wait = NODE(lane->key.from)->nic.probe_interval << MIN(lane->sent.probes / 2, 4);
	bool waits = lane->sent.kept.head && lane->sent.probes < MOST_PROBES;

	return timer_set(EVENTS, lane_timer(number, ON_SILENCE), waits ? engine.now + wait : NEVER);
}

/* Returns the first lost packet, or else the next new one. Either stays in the list of those kept. */
STEP u32 resending_take(u32 number)
{
	struct lane *lane = LANE(number);
	struct resending *sent = &lane->sent;
	u32 taken = sent->kept.head;

	if (sent->lost) {
		bpf_repeat(REPORT_SPAN) {
			if (PACKET(taken)->keeping & LOST)
				break;
			taken = PACKET(taken)->next;
		}
		sent->lost--;
		PACKET(taken)->keeping = KEPT | RESENT;
		NODE(lane->key.from)->count.selective_resends++;
	} else {
		taken = fifo_pop(&lane->packets);
		fifo_push(&sent->kept, taken);
		PACKET(taken)->keeping = KEPT;
		PACKET(taken)->trailer.number = bpf_htons(sent->next++);
		PACKET(taken)->length += sizeof(struct trailer);
	}
	struct packet *packet = PACKET(taken);

	packet->keeping |= FRAME_AWAY;
	packet->arrival = engine.now;
	packet->rework |= REWORK_KEEP | REWORK_TRAILER;
	sent->flying_bytes += packet->length;
	/* A small window must hear of its packets sooner. */
	u32 every = sent->window.bytes ? MIN(sent->window.bytes / packet->length / 4, 4) : 8;
	bool asks = ++sent->since_asked >= every || packet->keeping & RESENT || !may_send_another(lane);

	sent->since_asked *= !asks;
	packet->trailer.path = lane->paths.turn;
	packet->trailer.marks = NUMBERED | (asks ? ASKS : 0) | (lane->has_data ? 0 : UNORDERED);
	if (NODE(lane->key.from)->nic.paths) {
		packet->entropy = path_entropy(lane, lane->paths.turn);
		packet->rework |= REWORK_ENTROPY;
	}
	if (!*AT(heaps[EVENTS].slot_of, lane_timer(number, ON_SILENCE)))
		resending_arm(number);
	return taken;
}

/* `transmit` has sent back a copy of a kept packet's frame. Returns the packet, or 0 if it is no longer wanted. */
STEP u32 resending_regain(u32 number)
{
	struct packet *packet = PACKET(number);

	packet->keeping &= ~FRAME_AWAY;
	if (packet->keeping & KEPT)
		return number;
	packet_forget(number);
	return 0;
}

INLINE bool report_has(struct report *report, u16 number)
{
	short ahead = number - bpf_ntohs(report->next);

	return ahead < 0 || (ahead < REPORT_SPAN && *AT(report->arrived, (u16)ahead / 64) >> (ahead & 63) & 1);
}

/* Lets go of a packet if the report has it. Returns whether it did. */
STEP int resending_settle(u32 number, u32 kept, u32 reporting, u32 before)
{
	struct resending *sent = &LANE(number)->sent;
	struct packet *packet = PACKET(kept);

	if (!report_has(&PACKET(reporting)->report, bpf_ntohs(packet->trailer.number)))
		return false;
	*(before ? &PACKET(before)->next : &sent->kept.head) = packet->next;
	sent->kept.tail = packet->next ? sent->kept.tail : before;
	if (packet->keeping & LOST)
		sent->lost--;
	else
		sent->flying_bytes -= packet->length;
	/* Of a packet that was sent twice, either may have arrived. */
	if (!(packet->keeping & RESENT))
		sent->newest_arrived = MAX(sent->newest_arrived, packet->arrival);
	if (packet->keeping & FRAME_AWAY)
		packet->keeping = FRAME_AWAY;
	else
		packet_drop(kept);
	return true;
}

STEP int resending_judge(u32 number, u32 kept, u32 reporting)
{
	struct lane *lane = LANE(number);
	struct nic_settings *nic = &NODE(lane->key.from)->nic;
	struct packet *packet = PACKET(kept);
	struct report *report = &PACKET(reporting)->report;
	bool trimmed = report->about.marks & TRIMMED && report->about.number == packet->trailer.number;
	u64 slack = nic->keeps_order ? 0 : nic->reorder_window;
	bool overtaken = packet->arrival + slack < lane->sent.newest_arrived ||
			 packet->arrival + nic->reorder_window < report->probed_at;

	if (packet->keeping & (LOST | FRAME_AWAY) || !(trimmed || overtaken))
		return 0;
	packet->keeping |= LOST;
	lane->sent.lost++;
	lane->sent.flying_bytes -= packet->length;
	/* A trimmed packet is sure news of congestion. A silent loss may be a bad link's. */
	if (lane->sent.window.bytes && (trimmed || !nic->paths))
		window_lost(&lane->sent.window, &nic->window, packet->length);
	if (nic->paths && !trimmed)
		multipath_retire(lane, packet->trailer.path);
	return 0;
}

STEP int resending_hear(u32 number, u32 reporting)
{
	struct lane *lane = LANE(number);
	struct resending *sent = &lane->sent;
	struct nic_settings *nic = &NODE(lane->key.from)->nic;
	struct report *report = &PACKET(reporting)->report;
	u64 was_flying = sent->flying_bytes, was_newest = sent->newest_arrived;
	u32 kept = sent->kept.head, before = 0;

	bpf_repeat(REPORT_SPAN) {
		if (!kept)
			break;
		u32 next = PACKET(kept)->next;

		before = resending_settle(number, kept, reporting, before) ? before : kept;
		kept = next;
	}
	sent->reported = sent->kept.head ? bpf_ntohs(PACKET(sent->kept.head)->trailer.number) : sent->next;
	if (sent->window.bytes && sent->newest_arrived > was_newest)
		window_acked(&sent->window, &nic->window, engine.now, was_flying - sent->flying_bytes,
			     engine.now - sent->newest_arrived, report->about.marks & MARKED);
	kept = sent->kept.head;
	bpf_repeat(REPORT_SPAN) {
		if (!kept)
			break;
		resending_judge(number, kept, reporting);
		kept = PACKET(kept)->next;
	}
	if (report->probed_at)
		multipath_restore(lane, report->about.path & 63);
	else if (report->about.marks & (MARKED | TRIMMED))
		lane->paths.skipped |= 1ULL << (report->about.path & 63);
	sent->probes = 0;
	return 0;
}
