/* What happens when each kind of timer expires. An event sends at most one frame. */
#pragma once
#include "switch/ecn.h"
#include "link/faults.h"
#include "core/records.h"
#include "nic/selective.h"
#include "switch/watchdog.h"

/* Queues a packet that came from a link, if the buffer has room. */
STEP int forward(u32 number, u32 out_port)
{
	struct packet *packet = PACKET(number);
	struct port *in = PORT(packet->in_port);

	packet->out_port = out_port;
	if (watchdog_drops(in, packet->priority, false) || watchdog_drops(PORT(out_port), packet->priority, true))
		return packet_drop(number);
	bool lossless = in->set.lossless >> packet->priority & 1;

	if (!(lossless ? buffer_admit_lossless(number) : buffer_admit_lossy(number)))
		return packet_drop(number);
	return queue_push(number);
}

INLINE int switch_receive(struct port *port, u32 number)
{
	struct packet *packet = PACKET(number);
	u32 out_port = route(port->set.node, number);

	if (!out_port) {
		port->count.no_route_drops++;
		return packet_drop(number);
	}
	if (packet->ttl <= 1 && !(packet->framing & FRAMED_V1)) {
		port->count.ttl_drops++;
		return packet_drop(number);
	}
	if (!(packet->framing & FRAMED_V1)) {
		packet->ttl--;
		packet->ttl_spent++;
	}
	return forward(number, out_port);
}

INLINE int host_take(u32 node, u32 number)
{
	u32 bus_number = NODE(node)->nic.bus;
	struct port *bus = PORT(bus_number);

	if (!number)
		return 0;
	if (bus->set.rate || bus->halted || bus->backlog)
		return forward(number, bus_number);
	return nic_deliver(node, number);
}

INLINE int host_receive(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);

	if (packet->opcode == CNP)
		return nic_obey_cnp(node, number);
	if (is_nic_talk(packet->opcode))
		return selective_talk(node, number);
	if (packet->flags & CONGESTED && packet->lane && !is_acknowledgement(packet->opcode))
		nic_notify_sender(node, number);
	return host_take(node, packet->lane && packet->trailer.marks & NUMBERED ? selective_receive(node, number) : number);
}

/* Sets the port's timer to the next arrival. A host notices each of its own, so those are deadlines. */
INLINE void wire_arm(u32 number, u64 at)
{
	struct port *port = PORT(number);

	timer_set(EVENTS, port_timer(number, ON_ARRIVAL), at);
	if (NODE(port->set.node)->is_host && !port->set.is_bus)
		timer_set(DEADLINES, port_timer(number, ON_ARRIVAL), at);
}

/* Puts a packet on the wire that leads to its `in_port`, where it waits for its arrival time. */
INLINE int wire_push(u32 number)
{
	struct packet *packet = PACKET(number);
	struct port *port = PORT(packet->in_port);

	if (engine.quiet_samples >= QUIET_SAMPLES)
		sample_resume(packet->arrival);
	packet->arrival = MAX(packet->arrival, port->wire.head ? PACKET(port->wire.tail)->arrival : engine.now);
	if (!port->wire.head)
		wire_arm(packet->in_port, packet->arrival);
	fifo_push(&port->wire, number);
	return 0;
}

INLINE u32 wire_pop(u32 number)
{
	struct port *port = PORT(number);
	u32 first = fifo_pop(&port->wire);

	wire_arm(number, port->wire.head ? PACKET(port->wire.head)->arrival : NEVER);
	return first;
}

STEP int take_in(u32 number, u32 arriving)
{
	struct port *port = PORT(number);
	struct packet *packet = PACKET(arriving);
	bool has_credits = packet->framing & FRAMED_CREDITS;

	if (PORT(port->set.peer)->set.first_fault && faults_lose(port->set.peer, arriving)) {
		if (has_credits)
			credits_repeat(port->set.peer);
		return packet_drop(arriving);
	}
	if (packet->flags & PAUSE) {
		has_credits ? credits_receive(number, arriving) : pfc_receive(number, arriving);
		return packet_drop(arriving);
	}
	port->count.rx_packets++;
	port->count.rx_bytes += packet->length;
	return NODE(port->set.node)->is_host ? host_receive(port->set.node, arriving) : switch_receive(port, arriving);
}

INLINE int on_arrival(u32 number)
{
	struct port *port = PORT(number);
	u32 arriving = wire_pop(number);
	struct packet *packet = PACKET(arriving);
	u8 priority = packet->priority;

	if (port->set.is_bus)
		return nic_send(port->set.node, arriving);
	if (!port->set.credits || packet->flags & PAUSE)
		return take_in(number, arriving);
	/* What the link loses gives its credit back too. */
	AT(port->ingress, priority)->arrived_bytes += packet->length;
	take_in(number, arriving);
	return credits_consider(number, priority);
}

/* Takes the next packet of that priority. At a NIC, lanes and other traffic alternate. */
INLINE u32 take_packet(u32 number, u32 priority)
{
	struct port *port = PORT(number);
	struct egress *queue = AT(port->egress, priority);

	queue->lanes_turn = queue->lanes.head && (!queue->packets.head || !queue->lanes_turn);
	if (queue->lanes_turn)
		return lane_pop(number, priority);
	ecn_consider(port, queue, PACKET(queue->packets.head));
	return queue_pop(number, priority);
}

/* Occupies the link with a frame that starts now. Returns when its last bit arrives. */
INLINE u64 occupy_link(struct port *port, u32 length)
{
	port->busy_until = engine.now + time_for(wire_bytes(length), port->set.rate);
	return port->busy_until + port->set.delay;
}

/* Has the qdisc give out a packet's frame, or the token if that is 0, to cross the link's veth. */
INLINE void send_by_veth(u32 number, u32 packet, enum note_kind kind, u64 arrival)
{
	u32 program = PORT(number)->set.program_fault;

	engine.sending = true;
	engine.send_packet = packet;
	engine.send_note.kind = kind;
	engine.send_note.port = number;
	engine.send_note.edits = program && fault_is_active(FAULT(program), arrival) ? USER_HIT : 0;
	engine.send_note.arrival_low = arrival;
	engine.send_note.arrival_high = arrival >> 32;
}

/*
 * Takes a packet to the far end of a link while its frame stays in the qdisc. The packet becomes what that end
 * would have read from the frame, and its edits wait until the frame next leaves.
 */
INLINE int send_within_qdisc(struct port *port, u32 number, u64 arrival)
{
	struct packet *packet = PACKET(number);
	u8 edits = packet->edits;

	packet->flags &= ~LOSSLESS;
	packet->flags |= (edits & EDIT_ECT ? ECN_CAPABLE : 0) | (edits & EDIT_CE ? CONGESTED : 0) |
			 (edits & EDIT_ACK_REQUEST ? ACK_REQUEST : 0);
	packet->arrival = arrival;
	packet->in_port = port->set.peer;
	packet->out_port = 0;
	packet->priority = *AT(PORT(port->set.peer)->set.priority_of, packet->dscp);
	packet->hops++;
	port->count.crossed++;
	return wire_push(number);
}

INLINE int send_on_wire(u32 number, u32 taken, u64 arrival)
{
	struct port *port = PORT(number);
	struct packet *packet = PACKET(taken);
	union note *note = &engine.send_note;

	/* Only what this NIC made has no frame, and no port that it came in by. */
	if (!packet->in_port) {
		send_by_veth(number, 0, NOTE_MAKE_CONTROL, arrival);
		engine.made = *packet;
		packet_forget(taken);
		return 0;
	}
	if (port->set.duplicate_fault)
		fault_consider_duplicating(number, taken);
	if (packet->lane && packet->hops < MAX_HOPS)
		*AT(LANE(packet->lane)->route, packet->hops) = number;
	packet->edits &= ~(USER_HIT | USER_DROP);
	/* A veth costs as much as all the rest of a hop. It is for frames that somebody reads, or that must change now. */
	if (!port->set.captured && !port->set.program_fault && !packet->rework && !(packet->edits & EDIT_DISOWN))
		return send_within_qdisc(port, taken, arrival);
	send_by_veth(number, taken, NOTE_CROSSING, arrival);
	note->edits |= packet->edits;
	note->frame.lane = packet->lane;
	note->frame.hops = packet->hops + 1;
	note->frame.ttl_spent = packet->ttl_spent;
	return 0;
}

STEP int send_packet(u32 number, u32 priority)
{
	struct port *port = PORT(number);
	struct egress *queue = AT(port->egress, priority);
	u32 taken = take_packet(number, priority);
	struct packet *packet = PACKET(taken);

	if (!taken)
		return 0;
	port->owned -= !!(packet->edits & EDIT_DISOWN);
	port->count.tx_packets++;
	port->count.tx_bytes += packet->length;
	port->count.tx_roce_bytes += packet->flags & ROCE ? packet->length : 0;
	queue->count.tx_packets++;
	queue->count.tx_bytes += packet->length;
	queue_charge(port, priority, packet->length);
	u64 arrival = occupy_link(port, packet->length);

	if (port->set.credits)
		credits_check(number, priority);
	if (queue->lanes_turn) {
		follow_psn(taken);
		lane_schedule(packet->lane);
	}
	if (!port->set.is_bus)
		return send_on_wire(number, taken, arrival);
	struct node *host = NODE(port->set.node);
	bool waited = port->set.rate && packet->arrival < engine.now;

	FAULT(host->slow_fault)->hits += waited;
	host->count.host_limited_packets += waited;
	return nic_deliver(port->set.node, taken);
}

INLINE int on_transmit(u32 number)
{
	struct port *port = PORT(number);
	u8 ready = port->halted ? 0 : port->backlog & ~(port->paused & ~port->stormed);

	if (port->pause_news) {
		engine.made.rework = 0;
		port->set.credits ? credits_send(number) : pfc_send(number);
		send_by_veth(number, 0, NOTE_MAKE_FLOW_CONTROL, occupy_link(port, MIN_FRAME));
	} else if (ready) {
		send_packet(number, queue_choose(number, ready));
	}
	return port_wake(number);
}

STEP int on_pause_clock(u32 number)
{
	struct port *port = PORT(number);

	for (int priority = 0; priority < PRIORITIES; priority++) {
		if (port->egress[priority].paused_until <= engine.now)
			pfc_hold(number, priority, 0);
		watchdog_check(number, priority);
		/* A dynamic threshold rises as others drain, even if nothing of this port's has left. */
		buffer_consider_resume(number, priority);
	}
	if (port->refresh_at <= engine.now) {
		port->pause_news |= port->set.credits ? port->set.lossless : port->pausing | port->stuck;
		port->refresh_at = NEVER;
	}
	pfc_arm(number);
	return port_wake(number);
}

INLINE int arm_next_change(void)
{
	bool more = engine.next_change < engine.change_count;
	u64 at = engine.origin + AT(changes, engine.next_change)->at;

	at = more ? MAX(at, engine.now) : NEVER;
	timer_set(DEADLINES, CHANGE_TIMER, at); /* it may let a NIC deliver again */
	return timer_set(EVENTS, CHANGE_TIMER, at);
}

STEP int on_change(void)
{
	struct change *change = AT(changes, engine.next_change);

	/* The agent may be rewriting the list. */
	if (engine.next_change >= engine.change_count || engine.origin + change->at > engine.now)
		return arm_next_change();
	engine.next_change++;
	if (change->kind == CHANGE_ROUTE)
		*AT(routes, change->node * MAX_NODES + change->host) = change->value;
	else
		fault_switch(change->value, change->kind == CHANGE_FAULT_ON);
	return arm_next_change();
}

STEP int on_lane_timer(u32 lane, u32 kind)
{
	if (kind == ON_RELEASE)
		return host_take(LANE(lane)->key.to, reordering_release(lane));
	return kind == ON_SILENCE ? selective_tick(lane) : lane_schedule(lane);
}

/* Handles the earliest event. Each handler moves or cancels its own timer. */
INLINE int handle_event(void)
{
	u32 timer = heaps[EVENTS].slots[1].number, port = timer / TIMERS_PER_PORT;

	engine.now = earliest(EVENTS);
	if (timer >= FIRST_LANE_TIMER) {
		timer_set(EVENTS, timer, NEVER);
		return on_lane_timer((timer - FIRST_LANE_TIMER) % MAX_LANES, (timer - FIRST_LANE_TIMER) / MAX_LANES);
	}
	if (!port)
		return timer == SAMPLE_TIMER ? sample_all() : on_change();
	switch (timer % TIMERS_PER_PORT) {
	case ON_ARRIVAL:
		return on_arrival(port);
	case ON_TRANSMIT:
		return on_transmit(port);
	default:
		return on_pause_clock(port);
	}
}
