/* The choice of the next hop. */
#pragma once
#include "state.h"

/* Returns the port by which the packet leaves the node, or 0 if there is no route. */
STEP u32 route(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);

	if (packet->lane && packet->hops < MAX_HOPS) {
		u32 pinned = *AT(LANE(packet->lane)->plan.pinned, packet->hops);

		if (pinned)
			return pinned;
	}
	struct group *group = AT(groups, *AT(routes, node * MAX_NODES + packet->to));

	if (group->size <= 1)
		return group->ports[0];
	/* Each node hashes differently, or later tiers would repeat the first one's choice. */
	return *AT(group->ports, scramble(engine.seed + ((u64)node << 32 | packet->hash)) % group->size);
}
