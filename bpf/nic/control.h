/*
 * A send state's congestion control and load balancer. This tells the two plug-ins what happens, checks what they
 * decide, and keeps a queue pair from waiting for ever on a window that will not open.
 */
#pragma once
#include "nic/stamps.h"
#include "plugins/slots.h"
#include "switch/routing.h"

enum { LEAST_RATE = 1000, MOST_PACKETS_PER_ACK = 4, LONGEST_CLOSED = 1000000000 };
#define ABSURD_RATE (1ULL << 50)
#define ABSURD_WINDOW 1000000000

/* The records that the last ACK brought. */
struct stamp earlier_stamps[MAX_SEND_STATES];

INLINE bool control_holds_back(struct send_state *sender)
{
	return sender->sent.flying_bytes >= sender->control.window && sender->totals.has_data;
}

STEP int control_check(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	struct control *control = &sender->control;
	struct plugin_use *use = plugin_use_of(sender, AS_CONTROL);
	struct flow *flow = CONTROL_FLOW(number);

	if (flow->rate != control->rate) {
		use->faults.no_rate += flow->rate < LEAST_RATE;
		use->faults.absurd_rate += flow->rate >= ABSURD_RATE;
		control->rate = flow->rate = MIN(MAX(flow->rate, LEAST_RATE), control->line_rate);
		use->has_limited |= control->rate < control->line_rate;
	}
	if (flow->window != NO_WINDOW && (flow->window > ABSURD_WINDOW || !(use->needs & NEEDS_acks))) {
		*(flow->window > ABSURD_WINDOW ? &use->faults.absurd_window : &use->faults.window_without_acks) += 1;
		flow->window = NO_WINDOW;
	}
	control->window = flow->window;
	control->timer = flow->timer;
	use->has_set_timer |= flow->timer != NEVER;
	return 0;
}

INLINE void control_catch_up(u32 number)
{
	if (SEND_STATE(number)->control.timer > engine.now)
		return;
	plugin_run_timers(number, AS_CONTROL);
	control_check(number);
}

/* Passes on the event that is in `plugin_event`, after any timers that were due before it. */
STEP int control_tell(u32 number, u32 handler)
{
	control_catch_up(number);
	plugin_call(number, AS_CONTROL, handler, engine.now);
	return control_check(number);
}

STEP int balancer_tell(u32 number, u32 handler)
{
	struct send_state *sender = SEND_STATE(number);
	struct plugin_use *use = plugin_use_of(sender, AS_BALANCER);

	if (!use->slot || !sender->selective)
		return 0;
	if (BALANCER_FLOW(number)->timer <= engine.now)
		plugin_run_timers(number, AS_BALANCER);
	return plugin_call(number, AS_BALANCER, handler, engine.now);
}

/* Follows the first of the shortest ways, or the pinned one, as Graph.round_trip does. */
STEP int control_measure_path(u32 number, u32 first_port)
{
	struct send_state *sender = SEND_STATE(number);
	u64 both_ways = NODE(sender->key.host)->nic.mtu + 2 * wire_bytes(sizeof(struct roce_frame) + ICRC_BYTES);
	u32 port = first_port, hop;

	sender->control.base_round_trip = 0;
	bpf_for(hop, 1, MAX_HOPS + 1) {
		u32 node = far_node(port);

		sender->control.base_round_trip += 2 * (PORT(port)->set.delay + PORT(PORT(port)->set.peer)->set.latency) +
						   time_for(both_ways, PORT(port)->set.rate);
		sender->control.switches = hop - 1;
		port = (hop < MAX_HOPS ? *AT(sender->pinned, hop) : 0) ?: hop_port(next_hops(node, sender->key.peer), 0, 0);
		if (NODE(node)->is_host || !port)
			break;
	}
	return 0;
}

/* For a new send state, and for one that moves to a port of another rate. */
STEP int control_start(u32 number, u32 port, u64 line_rate)
{
	struct send_state *sender = SEND_STATE(number);
	struct control *control = &sender->control;
	struct nic_settings *nic = &NODE(sender->key.host)->nic;

	control->line_rate = control->rate = line_rate;
	control->needs = nic->control.needs | nic->balancer.needs;
	control->has_receiver = handles(&nic->control, on_arrival);
	/* Selective ACKs bring the round trip and the marks back without a stamp. */
	control->stamp_bytes = control->needs & NEEDS_hop_records ? sizeof(struct stamp) :
			       control->has_receiver || (control->needs && !sender->selective) ? SHORT_STAMP_BYTES : 0;
	control->round_began = control->heard_at = engine.now;
	control_measure_path(number, port);
	AT(earlier_stamps, number)->hop_count = 0;
	plugin_reset(number, AS_CONTROL, line_rate);
	plugin_call(number, AS_CONTROL, HANDLER_on_start, engine.now);
	if (control->has_receiver)
		plugin_reset(number, AS_RECEIVER, NODE(sender->key.peer)->nic.rate);
	if (nic->balancer.slot) {
		plugin_reset(number, AS_BALANCER, line_rate);
		balancer_tell(number, HANDLER_on_start);
	}
	return control_check(number);
}

/* One packet in how many asks for an ACK. A small window needs them sooner, and so does a slow rate. */
INLINE u32 control_packets_per_ack(struct send_state *sender, struct packet *packet)
{
	struct control *control = &sender->control;

	if (!sender->totals.has_data)
		return MOST_PACKETS_PER_ACK;
	if (control->needs & NEEDS_every_ack ||
	    (control->rate < control->line_rate && engine.now - control->asked_at >= control->base_round_trip))
		return 1;
	return MIN(control->window / packet->length / 4, MOST_PACKETS_PER_ACK);
}

/* Under go-back-N. Returns whether the far NIC is to answer this packet. */
INLINE bool control_wants_echo(struct send_state *sender, struct packet *packet)
{
	struct control *control = &sender->control;

	if (++control->since_echo_request < control_packets_per_ack(sender, packet) && sender->packets.head &&
	    !control_holds_back(sender))
		return false;
	control->since_echo_request = 0;
	control->asked_at = engine.now;
	return true;
}

/* A packet other than an ACK is leaving. It may grow by a stamp. */
STEP int control_sent(u32 number, u32 taken)
{
	struct send_state *sender = SEND_STATE(number);
	struct control *control = &sender->control;
	struct packet *packet = PACKET(taken);
	bool is_stamped = control->stamp_bytes && is_reliable(packet->opcode);

	if (is_stamped && !packet->stamp_bytes) { /* one that is resent has its room already */
		stamp_make_room(packet, control->stamp_bytes);
		sender->sent.flying_bytes += sender->selective ? control->stamp_bytes : packet->length;
	}
	control->sent_bytes += packet->length;
	control->heard_at = engine.now;
	plugin_event.data = (struct data){
		.bytes = packet->length,
		.is_resent = is_reliable(packet->opcode) && psn_distance(packet->psn, sender->highest_psn) <= 0,
	};
	plugin_event_is_new_packet = !(packet->keeping & RESENT);
	plugin_call(number, AS_CONTROL, HANDLER_on_send, engine.now);
	control_check(number);
	if (sender->selective)
		balancer_tell(number, HANDLER_on_send);
	plugin_event_is_new_packet = false;
	if (is_stamped)
		*STAMP(taken) = (struct stamp){
			.sent_at = bpf_htonl(engine.now / 1000),
			.position = bpf_htonl(control->sent_bytes),
			.request = bpf_htonl(CONTROL_FLOW(number)->request),
			.flags = !sender->selective && control_wants_echo(sender, packet) ? STAMP_WANTS_ECHO : 0,
		};
	return 0;
}

/* Records compare only with those of the same ports, so the first ACK by a route has no hops. */
STEP int control_read_records(u32 number, u32 answer)
{
	struct stamp *stamp = STAMP(answer), *earlier = AT(earlier_stamps, number);
	bool is_comparable = stamp->hop_count == earlier->hop_count && stamp->route == earlier->route;

	if (is_comparable && (int)(bpf_ntohl(stamp->hops[0].time) - bpf_ntohl(earlier->hops[0].time)) <= 0)
		return 0;
	plugin_event.ack.hop_count = is_comparable ? MIN(stamp->hop_count, RECORDED_HOPS) : 0;
	for (int hop = 0; hop < RECORDED_HOPS; hop++) {
		struct hop_record *new = &stamp->hops[hop], *old = &earlier->hops[hop];

		plugin_event.ack.hops[hop] = (struct hop){
			.rate = (u64)bpf_ntohs(new->rate) * HOP_RATE_UNIT,
			.interval = (u64)(u32)(bpf_ntohl(new->time) - bpf_ntohl(old->time)) * 1000,
			.sent_bytes = (u32)(bpf_ntohl(new->sent_bytes) - bpf_ntohl(old->sent_bytes)),
			.queue_bytes = bpf_ntohs(new->queue) * HOP_QUEUE_UNIT,
			.earlier_queue_bytes = bpf_ntohs(old->queue) * HOP_QUEUE_UNIT,
		};
	}
	*earlier = *stamp;
	return 0;
}

/* `answer` is a selective ACK or an echo. The caller has filled in the bytes, the marks, the round trip and the path. */
STEP int control_acked(u32 number, u32 answer)
{
	struct control *control = &SEND_STATE(number)->control;
	struct ack *ack = &plugin_event.ack;

	ack->ends_round = ack->round_trip && engine.now - ack->round_trip >= control->round_began;
	control->round_began = ack->ends_round ? engine.now : control->round_began;
	control->heard_at = engine.now;
	ack->hop_count = 0;
	if (PACKET(answer)->stamp_bytes == sizeof(struct stamp))
		control_read_records(number, answer);
	if (SEND_STATE(number)->totals.has_data)
		control_tell(number, HANDLER_on_ack);
	return balancer_tell(number, HANDLER_on_ack);
}

STEP int control_lost(u32 number, u32 kind, u64 bytes, u32 entropy)
{
	plugin_event.loss = (struct loss){ bytes, kind, entropy };
	if (SEND_STATE(number)->totals.has_data)
		control_tell(number, HANDLER_on_loss);
	return balancer_tell(number, HANDLER_on_loss);
}

/* How long a queue pair waits for news before it takes matters into its own hands. */
INLINE u64 control_patience(struct send_state *sender)
{
	return MAX(NODE(sender->key.host)->nic.patience, 4 * sender->control.base_round_trip);
}

/* Under go-back-N: all that is in flight has been lost, or the echoes have. */
STEP int control_give_up(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	u64 lost = sender->sent.flying_bytes;

	sender->sent.flying_bytes = 0;
	sender->control.acked_position = sender->control.sent_bytes;
	sender->control.heard_at = engine.now;
	return control_lost(number, LOSS_TIMEOUT, lost, 0);
}

/* rxe has gone back. After a NAK, what followed the lost packet is still in flight, and will be echoed. */
STEP int control_rewound(u32 number)
{
	struct send_state *sender = SEND_STATE(number);

	if (sender->selective || !sender->control.needs)
		return 0;
	if (engine.now - sender->control.heard_at >= control_patience(sender) / 2)
		return control_give_up(number);
	return control_lost(number, LOSS_GAP, NODE(sender->key.host)->nic.mtu, 0);
}

/* Looks again at a window that is full, or was. If it still is, this sets the pacing timer for the next look. */
STEP int control_review_window(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	struct control *control = &sender->control;
	struct plugin_use *use = plugin_use_of(sender, AS_CONTROL);
	/* Selective repeat has its probes for what is in flight. With nothing in flight, a control may be awaiting a grant. */
	u64 patience = sender->sent.flying_bytes ? control_patience(sender) : MAX(control_patience(sender), LONGEST_CLOSED);
	u64 patient_until = sender->selective && sender->sent.flying_bytes ? NEVER : control->heard_at + patience;
	bool has_work = sender->packets.head || sender->sent.lost;

	control_catch_up(number);
	if (has_work && control_holds_back(sender) && engine.now >= patient_until) {
		if (sender->sent.flying_bytes) {
			control_give_up(number);
		} else {
			use->faults.closed_window++;
			control->window = 1; /* for one packet */
		}
		patient_until = engine.now + control_patience(sender);
	}
	control->is_waiting = has_work && control_holds_back(sender);
	use->has_limited |= control->is_waiting;
	u64 next_look = MAX(MIN(control->timer, patient_until), engine.now + SHORTEST_TIMER);

	return timer_set(EVENTS, queue_pair_timer(number, ON_PACING), control->is_waiting ? next_look : NEVER);
}

/* Returns the path of the queue pair's next packet. */
STEP u32 balancer_choose(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	struct nic_settings *nic = &NODE(sender->key.host)->nic;

	balancer_tell(number, HANDLER_choose_path);
	u64 entropy = BALANCER_FLOW(number)->entropy;

	nic->balancer.faults.absurd_entropy += entropy >= nic->paths;
	return entropy % nic->paths;
}
