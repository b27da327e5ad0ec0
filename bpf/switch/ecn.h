/* ECN marking, in the style of RED. The chance of a mark depends on the length of the queue that a packet leaves,
 * itself included. */
#pragma once
#include "link/port.h"

INLINE void ecn_consider(struct port *port, struct egress *queue, struct packet *packet)
{
	struct port_settings *set = &port->set;

	if (queue->bytes <= set->kmin || !set->ecn ||
	    (packet->flags & (ECN_CAPABLE | CONGESTED)) != ECN_CAPABLE)
		return;
	if (queue->bytes <= set->kmax &&
	    draw(&port->random) >= set->pmax / (set->kmax - set->kmin) * (queue->bytes - set->kmin))
		return;
	packet->edits |= EDIT_CE;
	port->count.ecn_marked++;
	queue->count.ecn_marked++;
}
