/* Chooses a packet's next hop. The routes give a group of equally good ports, and ECMP, flowlets, adaptive routing
 * or spraying picks one. A pinned path or an SRv6 header overrides that. */
#pragma once
#include "core/packet_store.h"

enum routing { ROUTING_ecmp, ROUTING_flowlet, ROUTING_adaptive, ROUTING_spray, ROUTING_srv6 };
EXPORT(enum, routing);

struct group {
	u16 size, ports[MAX_GROUP_PORTS];
};

struct group groups[MAX_GROUPS];
u16 routes[MAX_NODES * MAX_NODES]; /* node * MAX_NODES + host gives a group */

struct flowlet {
	u64 seen_at;
	u16 port;
};

/* As in switches, flows that hash alike share an entry. */
struct flowlet flowlets[1 << 15];

INLINE struct group *next_hops(u32 node, u32 target)
{
	return AT(groups, *AT(routes, node * MAX_NODES + target));
}

/* Each node hashes differently, or later tiers would repeat the first one's choice. */
INLINE u64 hash_at(u32 node, u32 hash)
{
	return scramble(engine.seed + ((u64)node << 32 | hash));
}

/* How long a packet would wait there. A paused port is the last resort. */
STEP u64 port_backlog(u32 number, u32 priority)
{
	struct port *port = PORT(number);
	u64 free_at = MAX(port->busy_until, engine.now) + time_for(port->queued_bytes, port->set.rate);

	return free_at - engine.now + ((u64)(port->paused >> (priority & 7) & 1) << 40);
}

STEP u32 least_loaded(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct group *group = next_hops(node, packet->to);
	u32 first = draw(&NODE(node)->random), chosen = 0;
	u64 least = NEVER;
	int turn;

	bpf_for(turn, 0, group->size) {
		u32 port = *AT(group->ports, (first / 2 + turn) % group->size);
		u64 backlog = port_backlog(port, packet->priority);

		if (backlog < least) {
			least = backlog;
			chosen = port;
		}
	}
	return chosen;
}

STEP u32 flowlet_route(u32 node, u32 number, u64 hash)
{
	struct flowlet *flowlet = AT(flowlets, hash >> 32);
	struct group *group = next_hops(node, PACKET(number)->to);
	bool goes_on = false;
	int turn;

	if (engine.now - flowlet->seen_at < NODE(node)->flowlet_gap)
		bpf_for(turn, 0, group->size)
			goes_on |= *AT(group->ports, turn) == flowlet->port;
	flowlet->seen_at = engine.now;
	return flowlet->port = goes_on ? flowlet->port : least_loaded(node, number);
}

/*
 * A switch shifts its own uSID out, and sends the packet to the neighbour that is then first. If routing has
 * given that link up, only the host's uSID is kept. Returns 0 to go by the routes.
 */
STEP u32 usid_route(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	u16 *usids = packet->usids;

	if (usids[0] != bpf_htons(node))
		return 0;
	for (int i = 0; i < MAX_USIDS; i++)
		usids[i] = i + 1 < MAX_USIDS ? usids[i + 1] : 0;
	packet->rework |= REWORK_USIDS;
	u32 next = bpf_ntohs(usids[0]), port = next == packet->to ? 0 : next_hops(node, next)->ports[0];

	for (int i = 0; !port && i < MAX_USIDS; i++)
		usids[i] = i ? 0 : bpf_htons(packet->to);
	return port;
}

/* Returns the port by which the packet leaves the node, or 0 if there is no route. */
INLINE u32 route(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	u32 pinned = 0;

	if (packet->framing & FRAMED_SRV6)
		pinned = usid_route(node, number);
	else if (packet->send_state && packet->hops < MAX_HOPS)
		pinned = *AT(SEND_STATE(packet->send_state)->pinned, packet->hops);
	struct group *group = next_hops(node, packet->to);

	/* RoCE v1 has no IP header to route by. It reaches only the hosts that its switch bridges. */
	if (packet->framing & FRAMED_V1 && PORT(PORT(group->ports[0])->set.peer)->set.node != packet->to)
		return 0;
	if (pinned || group->size <= 1)
		return pinned ?: group->ports[0];
	u64 hash = hash_at(node, packet->hash);
	u8 routing = packet->flags & ROCE ? NODE(node)->routing : ROUTING_ecmp;

	if (routing == ROUTING_adaptive)
		return least_loaded(node, number);
	if (routing == ROUTING_flowlet)
		return flowlet_route(node, number, hash);
	return *AT(group->ports, (routing == ROUTING_spray ? draw(&NODE(node)->random) : hash) % group->size);
}
