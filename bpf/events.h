/* What happens when each kind of timer expires. An event sends at most one frame. */
#pragma once
#include "ecn.h"
#include "faults.h"
#include "records.h"
#include "selective.h"
#include "watchdog.h"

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
	packet->edits |= packet->framing & FRAMED_V1 ? 0 : EDIT_TTL;
	return forward(number, out_port);
}

STEP int host_take(u32 node, u32 number)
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

/* A gap in the PSNs draws a NAK, and on a lossy link any packet may turn out to follow a lost one. */
INLINE bool is_urgent_at_host(u32 number, bool link_loses)
{
	struct packet *packet = PACKET(number);
	struct lane *lane = LANE(packet->lane);
	bool in_step = true;

	if (packet->lane && !is_acknowledgement(packet->opcode)) {
		/*
		 * Under selective repeat, a packet may free those that the NIC holds if it is from behind the
		 * newest, or if a later one can overtake it on another link.
		 */
		in_step = packet->psn == lane->wire_psn && !(lane->selective && NODE(packet->to)->nic.has_several_ports);
		if (!lane->selective || psn_distance(packet->psn, lane->wire_psn) >= 0)
			lane->wire_psn = (packet->psn + 1) & PSN_MASK;
	}
	if (!packet->lane)
		return nic_host_reacts(packet);
	return (link_loses || !in_step || nic_host_reacts(packet)) && !lag_allows(number, in_step);
}

/* Puts a packet that has crossed its veth on the wire, where it waits for its arrival time. */
STEP int wire_push(u32 number)
{
	struct packet *packet = PACKET(number);
	struct port *port = PORT(packet->in_port);
	u32 timer = port_timer(packet->in_port, ON_ARRIVAL);

	packet->arrival = MAX(packet->arrival, port->wire.head ? PACKET(port->wire.tail)->arrival : engine.now);
	if (!port->wire.head)
		timer_set(EVENTS, timer, packet->arrival);
	fifo_push(&port->wire, number);
	if (port->set.is_bus || !NODE(port->set.node)->is_host)
		return 0;
	if (!is_urgent_at_host(number, PORT(port->set.peer)->set.loses))
		return 0;
	packet->flags |= URGENT;
	return *AT(heaps[DEADLINES].slot_of, timer) ? 0 : timer_set(DEADLINES, timer, packet->arrival);
}

STEP u32 wire_pop(u32 number)
{
	struct port *port = PORT(number);
	u32 first = fifo_pop(&port->wire), next = port->wire.head, timer = port_timer(number, ON_ARRIVAL);

	timer_set(EVENTS, timer, next ? PACKET(next)->arrival : NEVER);
	if (!(PACKET(first)->flags & URGENT))
		return first;
	bpf_repeat(MAX_PACKETS) {
		if (!next || PACKET(next)->flags & URGENT)
			break;
		next = PACKET(next)->next;
	}
	timer_set(DEADLINES, timer, next ? PACKET(next)->arrival : NEVER);
	return first;
}

STEP int take_in(u32 number, u32 arriving)
{
	struct port *port = PORT(number);
	struct packet *packet = PACKET(arriving);
	bool has_credits = packet->framing & FRAMED_CREDITS;

	if (faults_lose(port->set.peer, arriving)) {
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

/* Occupies the link with a frame that starts now, and notes when its last bit arrives. */
INLINE void occupy_link(u32 number, u32 length)
{
	struct port *port = PORT(number);

	port->busy_until = engine.now + time_for(wire_bytes(length), port->set.rate);
	u64 arrival = port->busy_until + port->set.delay;

	engine.sending = true;
	engine.send_note.port = number;
	engine.send_note.edits = 0;
	if (port->set.program_fault && fault_is_active(FAULT(port->set.program_fault), arrival))
		engine.send_note.edits = USER_HIT;
	engine.send_note.arrival_low = arrival;
	engine.send_note.arrival_high = arrival >> 32;
}

INLINE void address_frame(u32 number, u32 taken)
{
	struct packet *packet = PACKET(taken);
	union note *note = &engine.send_note;

	/* Only what this NIC made has no frame, and no port that it came in by. */
	if (!packet->in_port) {
		note->kind = NOTE_MAKE_CONTROL;
		engine.made = *packet;
		engine.send_packet = 0;
		packet_forget(taken);
		return;
	}
	note->kind = NOTE_CROSSING;
	note->edits |= packet->edits & ~(USER_HIT | USER_DROP);
	note->frame.lane = packet->lane;
	note->frame.hops = packet->hops + 1;
	engine.send_packet = taken;
	if (PORT(number)->set.duplicate_fault)
		fault_consider_duplicating(number, taken);
	if (packet->lane && packet->hops < MAX_HOPS) {
		u16 *route = LANE(packet->lane)->route;

		route[packet->hops & (MAX_HOPS - 1)] = number;
	}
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
	occupy_link(number, packet->length);
	if (port->set.credits)
		credits_check(number, priority);
	if (queue->lanes_turn) {
		follow_psn(taken);
		lane_schedule(packet->lane);
	}
	if (!port->set.is_bus) {
		address_frame(number, taken);
		return 0;
	}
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
		engine.send_packet = engine.made.rework = 0;
		engine.send_note.kind = NOTE_MAKE_FLOW_CONTROL;
		port->set.credits ? credits_send(number) : pfc_send(number);
		occupy_link(number, MIN_FRAME);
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

	return timer_set(EVENTS, CHANGE_TIMER, more ? MAX(at, engine.now) : NEVER);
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
