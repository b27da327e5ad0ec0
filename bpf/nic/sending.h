/* The sending half of a NIC. Packets from rxe wait in their queue pair's send state, which stands for the data that
 * hardware would leave in the host's memory. Send states take turns at the port, each at its own rate. */
#pragma once
#include "core/icrc.h"
#include "switch/queues.h"
#include "nic/card.h"
#include "nic/resending.h"

enum { PACING_REVIEW = 5000000 }; /* the rate of a queue pair that waits may rise meanwhile */

/* Puts a send state with packets in line at its port, or sets its timer if its rate makes it wait. */
STEP int sender_schedule(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	bool acknowledges = !sender->sent.lost && is_acknowledgement(PACKET(sender->packets.head)->opcode);
	bool sprays = sender->selective && NODE(sender->key.host)->nic.paths;

	if (sender->control.is_waiting || control_holds_back(sender))
		control_review_window(number);
	sender->scheduled = may_send_another(sender);
	if (!sender->scheduled)
		return 0;
	if (!acknowledges) {
		control_catch_up(number);
		u64 allowed = sender->sent_at + time_for(sender->sent_wire_bytes, sender->control.rate);
		bool one_port = PORT(sender->port)->set.rate == NODE(sender->key.host)->nic.rate;

		if (allowed > MAX(engine.now, sprays && !one_port ? 0 : PORT(sender->port)->busy_until))
			return timer_set(EVENTS, queue_pair_timer(number, ON_PACING),
					 MIN(allowed, engine.now + PACING_REVIEW));
	}
	u64 admitted = NODE(sender->key.host)->nic.card.is_real ? card_admit(number) : 0;

	if (admitted > engine.now)
		return timer_set(EVENTS, queue_pair_timer(number, ON_PACING), admitted);
	if (sprays)
		multipath_turn(number);
	struct fifo *line = &AT(PORT(sender->port)->egress, sender->priority)->senders;

	sender->next = 0;
	if (!line->head) {
		line->head = line->tail = number;
	} else if (acknowledges) {
		sender->next = line->head;
		line->head = number;
	} else {
		SEND_STATE(line->tail)->next = number;
		line->tail = number;
	}
	queue_activate(sender->port, sender->priority);
	return 0;
}

STEP int sender_leave_line(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	struct fifo *line = &AT(PORT(sender->port)->egress, sender->priority)->senders;
	u32 before = 0, at = line->head;

	bpf_repeat(MAX_SEND_STATES) {
		if (!at || at == number)
			break;
		before = at;
		at = SEND_STATE(at)->next;
	}
	if (!at)
		return 0;
	*(before ? &SEND_STATE(before)->next : &line->head) = sender->next;
	line->tail = sender->next ? line->tail : before;
	queue_settle(PORT(sender->port), sender->priority);
	return 0;
}

STEP int sender_discard_unsent(u32 number)
{
	struct send_state *sender = SEND_STATE(number);

	bpf_repeat(MAX_PACKETS) {
		u32 stale = fifo_pop(&sender->packets);

		if (!stale)
			break;
		NODE(sender->key.host)->count.stale_discards++;
		packet_drop(stale);
	}
	sender->unsent = sender->sent_since_report = 0;
	return 0;
}

/* rxe has gone back. Hardware would not have fetched what is still queued, so it must not be sent. */
STEP int sender_rewind(u32 number, u32 psn)
{
	struct send_state *sender = SEND_STATE(number);

	/* A READ request came twice. The responses to earlier ones have yet to leave, and are still wanted. */
	if (sender->key.responses && sender->packets.head && psn_distance(psn, PACKET(sender->packets.head)->psn) > 0)
		return 0;
	sender->acked_psn = psn - 1;
	/* rxe ignores further NAKs until it gets an ACK. */
	sender->ack_request_due = true;
	control_rewound(number);
	return sender_discard_unsent(number);
}

/* The host has no link. To rxe this is a packet that the fabric has lost. */
STEP int sender_drop_unrouted(u32 number, u32 dropped)
{
	struct send_state *sender = SEND_STATE(number);

	PORT(NODE(sender->key.host)->nic.bus)->count.no_route_drops++;
	sender->ack_request_due = true;
	if (sender->unsent)
		sender_report_sent(number, dropped);
	return packet_drop(dropped);
}

STEP int sender_push(u32 number, u32 added)
{
	struct send_state *sender = SEND_STATE(number);
	struct packet *packet = PACKET(added);

	if (is_reliable(packet->opcode) && !is_acknowledgement(packet->opcode)) {
		if (!sender->totals.has_data) {
			sender->totals.has_data = sender->ack_request_due = true;
			sender->first_psn = RECEIVE_STATE(number)->expected_psn = packet->psn;
			sender->highest_psn = sender->acked_psn = packet->psn - 1;
		} else if (psn_distance(packet->psn, sender->queued_psn) <= 0) {
			sender_rewind(number, packet->psn);
		}
		sender->queued_psn = packet->psn;
		sender->only_reads &= packet->opcode == READ_REQUEST;
		sender->has_reads |= packet->opcode == READ_REQUEST;
		sender_count_fetched(sender, packet);
	}
	if (!sender->port)
		return sender_drop_unrouted(number, added);
	if (sender->sent.probes >= MOST_PROBES) {
		sender->sent.probes = 0;
		resending_arm(number);
	}
	packet_refer(packet, number);
	PORT(sender->port)->owned += !!(packet->edits & EDIT_DISOWN);
	packet->out_port = sender->port;
	packet->priority = sender->priority;
	fifo_push(&sender->packets, added);
	if (sender->unsent == 1 && !is_acknowledgement(packet->opcode))
		sender_report(number, 0, 0);
	return sender->scheduled ? 0 : sender_schedule(number);
}

/* rxe requests an ACK only every 66 packets, which is too seldom for a small window or a slow rate. */
INLINE void sender_consider_ack_request(struct send_state *sender, struct packet *packet)
{
	struct nic_settings *nic = &NODE(sender->key.host)->nic;
	bool due = ++sender->since_ack_request >= nic->ack_every || sender->ack_request_due ||
		   engine.now - sender->ack_requested_at >= nic->ack_interval;

	if (!(packet->flags & ACK_REQUEST)) {
		if (!due || !is_mid_request(packet->opcode))
			return;
		packet->edits |= EDIT_ACK_REQUEST;
	}
	sender->since_ack_request = sender->ack_request_due = 0;
	sender->ack_requested_at = engine.now;
}

/* The uSIDs are those of the nodes after each pinned port, or only the receiver's if it is not on that path. */
STEP int sender_encapsulate(u32 number, u32 taken)
{
	struct send_state *sender = SEND_STATE(number);
	struct packet *packet = PACKET(taken);

	packet->rework |= REWORK_ENCAPSULATE | REWORK_USIDS;
	packet->length += sizeof(struct ipv6);
	if (sender->selective) /* its window has been charged already, and gets the whole length back */
		sender->sent.flying_bytes += sizeof(struct ipv6);
	for (int hop = 0; hop < MAX_USIDS; hop++) {
		u32 pinned = sender->port == sender->pinned[0] ? sender->pinned[hop] : 0, otherwise = hop ? 0 : sender->key.peer;

		packet->usids[hop] = bpf_htons(pinned ? usid_between(pinned, sender->pinned[hop + 1]) : otherwise);
	}
	return 0;
}

/* Takes a packet from the first send state in line, or none if what it had was acknowledged or discarded meanwhile. */
STEP u32 sender_pop(u32 port, u32 priority)
{
	struct fifo *line = &AT(PORT(port)->egress, priority)->senders;
	u32 number = line->head;
	struct send_state *sender = SEND_STATE(number);
	struct nic_settings *nic = &NODE(sender->key.host)->nic;

	line->head = sender->next;
	queue_settle(PORT(port), priority);
	if (!may_send_another(sender)) {
		sender->scheduled = false;
		if ((sender->control.is_waiting = control_holds_back(sender)))
			timer_set(EVENTS, queue_pair_timer(number, ON_PACING), engine.now);
		return 0;
	}
	u32 taken = sender->selective ? resending_take(number) : fifo_pop(&sender->packets);
	struct packet *packet = PACKET(taken);

	if (nic->srv6 && !(packet->keeping & RESENT))
		sender_encapsulate(number, taken);
	if (nic->roce_v1 && !(packet->framing & FRAMED_IPV6)) { /* a link-local GID stays RoCE v2 */
		packet->rework |= REWORK_TO_V1;
		packet->length += GRH_BYTES - V4_BYTES;
	}
	if (is_acknowledgement(packet->opcode))
		return taken;
	control_sent(number, taken);
	sender->totals.count.sent_packets++;
	sender->totals.count.sent_bytes += packet->length;
	sender->sent_at = engine.now;
	sender->sent_wire_bytes = wire_bytes(packet->length);
	if (!is_reliable(packet->opcode)) {
		sender_report_leaving(number, port);
		return taken;
	}
	if (psn_distance(packet->psn, sender->highest_psn) > 0)
		sender->highest_psn = packet->psn;
	else
		sender->totals.count.retransmitted_packets++;
	if (packet->keeping & RESENT)
		return taken;
	if (!sender->key.responses)
		sender_consider_ack_request(sender, packet);
	if (sender->packets.head)
		sender->totals.count.window_stalls += window_is_full(sender);
	else if (has_stock_rxe() && !sender->key.responses && packet->opcode != READ_REQUEST)
		sender->totals.count.window_stalls += psn_distance(packet->psn, sender->acked_psn) >= STOCK_RXE_WINDOW;
	sender_report_sent(number, taken);
	return taken;
}
