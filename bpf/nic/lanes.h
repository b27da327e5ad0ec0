/*
 * The sending half of a NIC. Packets from rxe wait in their queue pair's lane, which stands for the data
 * that hardware would leave in the host's memory. Lanes take turns at the port, each at its own rate.
 */
#pragma once
#include "core/icrc.h"
#include "switch/queues.h"
#include "nic/resending.h"

enum {
	RXE_WINDOW = 128,
	PACING_REVIEW = 5000000, /* a waiting lane's rate may rise meanwhile */
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_LANES);
	__type(key, struct lane_key);
	__type(value, u32);
} lane_numbers SEC(".maps");

/* Written by the agent before a flow starts. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_LANES);
	__type(key, struct lane_key);
	__type(value, struct lane_plan);
} lane_plans SEC(".maps");

STEP u32 lane_find(u32 from, u32 to, u32 qpn, u32 responses)
{
	struct lane_key key = { from, to, qpn, responses };
	u32 *found = bpf_map_lookup_elem(&lane_numbers, &key);

	return found ? *found : 0;
}

STEP int lane_congestion(u32 number, u32 event, u64 value)
{
	struct lane *lane = LANE(number);
	struct nic_settings *nic = &NODE(lane->key.from)->nic;

	congestion_event(nic->congestion_control, &lane->congestion, &nic->congestion, event, value);
	return 0;
}

/* Opens the lane for the first packet of its kind. Returns 0 if there is no route, or no room. */
STEP u32 lane_open(u32 host, u32 first)
{
	struct packet *packet = PACKET(first);
	struct nic_settings *nic = &NODE(host)->nic;
	u32 number = engine.lanes_used + 1;

	if (number >= MAX_LANES) {
		engine.overflows++;
		return 0;
	}
	struct lane *lane = LANE(number);

	lane->key = (struct lane_key){ host, packet->to, packet->own_qpn, is_response(packet->opcode) };
	struct lane_plan *plan = bpf_map_lookup_elem(&lane_plans, &lane->key);

	lane->plan = plan ? *plan : (struct lane_plan){};
	lane->port = lane->plan.pinned[0] ?: route(host, first);
	if (!lane->port)
		return 0;
	engine.lanes_used = number;
	lane->dscp = packet->dscp;
	lane->priority = *AT(PORT(lane->port)->set.priority_of, packet->dscp);
	lane->heard_at = engine.now;
	lane->peer_qpn = packet->qpn;
	lane->entropy = packet->entropy;
	lane->selective = nic->selective && is_reliable(packet->opcode);
	lane->sent.window.bytes = nic->window.most_bytes;
	lane->congestion.rate = lane->selective && nic->paths ? nic->rate : PORT(lane->port)->set.rate;
	lane_congestion(number, CONGESTION_START, lane->congestion.rate);
	bpf_map_update_elem(&lane_numbers, &lane->key, &number, BPF_ANY);
	return number;
}

/* Puts a lane with packets in line at its port, or sets its timer if its rate makes it wait. */
STEP int lane_schedule(u32 number)
{
	struct lane *lane = LANE(number);
	bool acknowledges = !lane->sent.lost && is_acknowledgement(PACKET(lane->packets.head)->opcode);
	bool sprays = lane->selective && NODE(lane->key.from)->nic.paths;

	lane->scheduled = lane->selective ? may_send_another(lane) : !!lane->packets.head;
	if (!lane->scheduled)
		return 0;
	if (!acknowledges) {
		lane_congestion(number, CONGESTION_ADVANCE, engine.now);
		u64 allowed = lane->sent_at + time_for(lane->sent_wire_bytes, lane->congestion.rate);
		bool one_port = PORT(lane->port)->set.rate == NODE(lane->key.from)->nic.rate;

		if (allowed > MAX(engine.now, sprays && !one_port ? 0 : PORT(lane->port)->busy_until))
			return timer_set(EVENTS, lane_timer(number, ON_PACING), MIN(allowed, engine.now + PACING_REVIEW));
	}
	if (sprays)
		multipath_turn(number);
	struct fifo *line = &AT(PORT(lane->port)->egress, lane->priority)->lanes;

	lane->next = 0;
	if (!line->head) {
		line->head = line->tail = number;
	} else if (acknowledges) {
		lane->next = line->head;
		line->head = number;
	} else {
		LANE(line->tail)->next = number;
		line->tail = number;
	}
	queue_activate(lane->port, lane->priority);
	return 0;
}

/* rxe has gone back. Hardware would not have fetched what is still queued, so it must not be sent. */
STEP int lane_rewind(u32 number)
{
	struct lane *lane = LANE(number);
	struct node *host = NODE(lane->key.from);

	/* A resend after an RNR NAK has waited for another timer. Silence counts from here. */
	if (lane->told_to_wait)
		lane->heard_at = engine.now;
	lane->told_to_wait = false;
	if (!lane->key.responses && engine.now - lane->heard_at > host->nic.timeout / 2) {
		lane->count.timeouts++;
		host->count.local_ack_timeout_err++;
	}
	/* rxe ignores further NAKs until it gets an ACK. */
	lane->ask_next = true;
	bpf_repeat(MAX_PACKETS) {
		u32 stale = fifo_pop(&lane->packets);

		if (!stale)
			break;
		host->count.stale_discards++;
		packet_drop(stale);
	}
	return 0;
}

STEP int lane_push(u32 number, u32 added)
{
	struct lane *lane = LANE(number);
	struct packet *packet = PACKET(added);

	if (is_reliable(packet->opcode) && !is_acknowledgement(packet->opcode)) {
		if (!lane->has_data) {
			lane->has_data = lane->ask_next = true;
			lane->first_psn = lane->expected_psn = packet->psn;
			lane->highest_psn = lane->acked_psn = packet->psn - 1;
		} else if (psn_distance(packet->psn, lane->queued_psn) <= 0) {
			lane_rewind(number);
		}
		lane->queued_psn = packet->psn;
	}
	if (lane->sent.probes >= MOST_PROBES) {
		lane->sent.probes = 0;
		resending_arm(number);
	}
	packet->lane = number;
	packet->out_port = lane->port;
	packet->priority = lane->priority;
	fifo_push(&lane->packets, added);
	return lane->scheduled ? 0 : lane_schedule(number);
}

/* rxe asks for an ACK only every 66 packets, which would waste half of its window. */
INLINE void lane_consider_asking(struct lane *lane, struct packet *packet)
{
	struct nic_settings *nic = &NODE(lane->key.from)->nic;
	/* The interval keeps a throttled queue pair from timing out between requests. */
	bool due = ++lane->since_asked >= nic->ack_every || lane->ask_next ||
		   engine.now - lane->asked_at >= nic->ack_interval;

	if (!(packet->flags & ACK_REQUEST)) {
		if (!due || !is_mid_request(packet->opcode))
			return;
		packet->edits |= EDIT_ACK_REQUEST;
	}
	lane->since_asked = lane->ask_next = 0;
	lane->asked_at = engine.now;
}

/* The uSIDs are those of the nodes after each pinned port, or else only the receiver's. */
STEP int lane_encapsulate(u32 number, u32 taken)
{
	struct lane *lane = LANE(number);
	struct packet *packet = PACKET(taken);

	packet->rework |= REWORK_ENCAPSULATE | REWORK_USIDS;
	packet->length += sizeof(struct ipv6);
	if (lane->selective) /* its window has been charged already, and gets the whole length back */
		lane->sent.flying_bytes += sizeof(struct ipv6);
	for (int hop = 0; hop < MAX_USIDS; hop++) {
		u32 pinned = lane->plan.pinned[hop];

		packet->usids[hop] = bpf_htons(pinned ? PORT(PORT(pinned)->set.peer)->set.node : hop ? 0 : lane->key.to);
	}
	return 0;
}

/* Takes a packet from the first lane in line, or none if a report has just left it nothing to resend. */
STEP u32 lane_pop(u32 port, u32 priority)
{
	struct fifo *line = &AT(PORT(port)->egress, priority)->lanes;
	u32 number = line->head;
	struct lane *lane = LANE(number);
	struct nic_settings *nic = &NODE(lane->key.from)->nic;

	line->head = lane->next;
	queue_settle(PORT(port), priority);
	if (lane->selective && !may_send_another(lane))
		return lane->scheduled = false;
	u32 taken = lane->selective ? resending_take(number) : fifo_pop(&lane->packets);
	struct packet *packet = PACKET(taken);

	if (nic->srv6 && !(packet->keeping & RESENT))
		lane_encapsulate(number, taken);
	if (nic->roce_v1) {
		packet->rework |= REWORK_TO_V1;
		packet->length += GRH_BYTES - V4_BYTES;
	}
	if (is_acknowledgement(packet->opcode))
		return taken;
	lane->count.sent_packets++;
	lane->count.sent_bytes += packet->length;
	lane->sent_at = engine.now;
	lane->sent_wire_bytes = wire_bytes(packet->length);
	lane_congestion(number, CONGESTION_SENT, packet->length);
	if (!is_reliable(packet->opcode))
		return taken;
	if (psn_distance(packet->psn, lane->highest_psn) > 0)
		lane->highest_psn = packet->psn;
	else
		lane->count.retransmitted_packets++;
	if (!lane->key.responses && !(packet->keeping & RESENT)) {
		lane_consider_asking(lane, packet);
		/* The window also holds back READ requests while their responses are at full speed. */
		lane->count.window_stalls += !lane->packets.head && packet->opcode != READ_REQUEST &&
					     psn_distance(packet->psn, lane->acked_psn) >= RXE_WINDOW;
	}
	return taken;
}
