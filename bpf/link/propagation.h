/* Packets on their way along a link. They wait in order at the receiving port, whose timer is set for the first. */
#pragma once
#include "core/samples.h"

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

	if (engine.quiet_samples >= QUIET_SAMPLES && packet->flags & IN_USE)
		sample_resume(port->set.is_bus ? packet->arrival : engine.now); /* when it was sent */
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
