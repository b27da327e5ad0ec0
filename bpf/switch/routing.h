/* Chooses a packet's next hop. The routes give a group of equally good next hops, and ECMP, flowlets, adaptive routing
 * or spraying picks one. A pinned path or an SRv6 header overrides that, and so may a balancer (balancing.h). */
#pragma once
#include "switch/hashing.h"

enum routing { ROUTING_ecmp, ROUTING_flowlet, ROUTING_adaptive, ROUTING_spray, ROUTING_srv6, ROUTING_drill, ROUTING_conweave };
EXPORT(enum, routing);

enum cable_kind { CABLE_SINGLE, CABLE_PARALLEL, CABLE_IN_LAG };
EXPORT(enum, cable_kind);

enum {
	FIRST_LAG = 1 << 15, /* a next hop from here on is a LAG, and the rest of its number is the group of its ports */
	FIRST_PORT_USID = 0xe000, /* plus a port's number: the port's switch, and then that one of parallel cables */
};

/* A NIC's groups hold only ports. */
struct group {
	u16 size, ports[MAX_GROUP_PORTS];
};

struct group groups[MAX_GROUPS];
/* target * engine.route_width + node gives a group. A small fabric touches only the first few bytes. */
u16 routes[MAX_NODES * MAX_NODES];
u8 cable_kinds[MAX_PORTS];

struct flowlet {
	u64 seen_at;
	u16 port;
};

/* As in switches, flows that hash alike share an entry. */
struct flowlet flowlets[1 << 15];

#define ROUTE(node, target) AT(routes, (target) * engine.route_width + (node))

INLINE struct group *next_hops(u32 node, u32 target)
{
	return AT(groups, *ROUTE(node, target));
}

/* A LAG always chooses its port by the hash, and not by the same bits as ECMP. */
INLINE u32 hop_port(struct group *group, u32 index, u64 hash)
{
	u32 hop = *AT(group->ports, index);
	struct group *lag = AT(groups, hop - FIRST_LAG);

	return hop < FIRST_LAG ? hop : *AT(lag->ports, scramble(hash) % lag->size);
}

/* Whether the routes use this port to reach the node at its far end. */
STEP int port_is_routed(u32 port)
{
	struct group *group = next_hops(PORT(port)->set.node, far_node(port));
	int turn;

	if (group->ports[0] >= FIRST_LAG)
		group = AT(groups, group->ports[0] - FIRST_LAG);
	bpf_for(turn, 0, group->size)
		if (*AT(group->ports, turn) == port)
			return true;
	return false;
}

/* One of the live cables to a neighbour, or 0. */
STEP u32 cable_to(u32 node, u32 neighbour, u32 number)
{
	struct group *group = next_hops(node, neighbour);
	u64 hash = switch_hash(node, number);

	return group->size ? hop_port(group, hash % group->size, hash) : 0;
}

/* How long a packet would wait there. A paused port is the last resort. */
STEP u64 port_backlog(u32 number, u32 priority)
{
	struct port *port = PORT(number);
	u64 free_at = MAX(port->busy_until, engine.now) + time_for(port->queued_bytes, port->set.rate);

	return free_at - engine.now + ((u64)(port->paused >> (priority & 7) & 1) << 40);
}

STEP u32 least_loaded(u32 node, u32 number, u64 hash)
{
	struct packet *packet = PACKET(number);
	struct group *group = next_hops(node, packet->to);
	u32 first = draw(&NODE(node)->random), chosen = 0;
	u64 least = NEVER;
	int turn;

	bpf_for(turn, 0, group->size) {
		u32 port = hop_port(group, (first / 2 + turn) % group->size, hash);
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
	struct hashing *hashing = AT(hashings, node);
	/* All switches share this table, so those that hash alike must still use different entries. */
	struct flowlet *flowlet = AT(flowlets, (hash >> 32) + hashing->flowlet_offset);
	struct group *group = next_hops(node, PACKET(number)->to);
	bool goes_on = false;
	int turn;

	if (engine.now - flowlet->seen_at < NODE(node)->flowlet_gap)
		bpf_for(turn, 0, group->size)
			goes_on |= hop_port(group, turn, hash) == flowlet->port;
	flowlet->seen_at = engine.now;
	return flowlet->port = goes_on ? flowlet->port : least_loaded(node, number, hash);
}

INLINE u32 usid_node(u32 usid)
{
	return usid < FIRST_PORT_USID ? usid : PORT(usid - FIRST_PORT_USID)->set.node;
}

/* The uSID of the node that a pinned path reaches by `in` and leaves by `out`, which is 0 at its end. */
STEP u32 usid_between(u32 in, u32 out)
{
	return *AT(cable_kinds, out) == CABLE_PARALLEL ? FIRST_PORT_USID + out : far_node(in);
}

/*
 * A switch shifts its own uSID out, and sends the packet to the neighbour that is then first. If routing has
 * given that link up, only the host's uSID is kept. Returns 0 to go by the routes.
 */
STEP u32 usid_route(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	u16 *usids = packet->usids;
	u32 own = bpf_ntohs(usids[0]), port = own < FIRST_PORT_USID ? 0 : own - FIRST_PORT_USID;

	if (usid_node(own) != node)
		return 0;
	for (int i = 0; i < MAX_USIDS; i++)
		usids[i] = i + 1 < MAX_USIDS ? usids[i + 1] : 0;
	packet->rework |= REWORK_USIDS;
	u32 next = usid_node(bpf_ntohs(usids[0]));

	if (!port || !port_is_routed(port))
		port = next == packet->to ? 0 : cable_to(node, next, number);
	for (int i = 0; !port && i < MAX_USIDS; i++)
		usids[i] = i ? 0 : bpf_htons(packet->to);
	return port;
}

/* A pinned path names a LAG by one of its ports. */
INLINE u32 pinned_port(u32 node, u32 number, u32 port)
{
	if (!port || *AT(cable_kinds, port) != CABLE_IN_LAG)
		return port;
	return cable_to(node, far_node(port), number) ?: port;
}

INLINE u32 balanced_port(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct group *group = next_hops(node, packet->to);

	if (group->size <= 1 && group->ports[0] < FIRST_LAG)
		return group->ports[0];
	u64 hash = switch_hash(node, number);
	u8 routing = packet->flags & ROCE ? NODE(node)->routing : ROUTING_ecmp;

	if (routing == ROUTING_adaptive)
		return least_loaded(node, number, hash);
	if (routing == ROUTING_flowlet)
		return flowlet_route(node, number, hash);
	return hop_port(group, (routing == ROUTING_spray ? draw(&NODE(node)->random) : hash) % group->size, hash);
}

/* Returns the port by which the packet leaves the node, or 0 if there is no route. */
INLINE u32 route(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	u32 port = 0;

	if (packet->framing & FRAMED_SRV6)
		port = usid_route(node, number);
	else if (packet->send_state && packet->hops < MAX_HOPS)
		port = pinned_port(node, number, *AT(SEND_STATE(packet->send_state)->pinned, packet->hops));
	if (!port)
		port = balanced_port(node, number);
	/* RoCE v1 has no IP header to route by. It reaches only the hosts that its switch bridges. */
	return packet->framing & FRAMED_V1 && far_node(port) != packet->to ? 0 : port;
}
