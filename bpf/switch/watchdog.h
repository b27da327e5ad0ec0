/*
 * The PFC watchdog, after SONiC's. A queue that has been paused without a break for `detect` is in a
 * storm, until it has been free of pauses for `restore`. Meanwhile the port drops that priority in both
 * directions, or forwards it in spite of the pauses.
 */
#pragma once
#include "switch/queues.h"

INLINE bool watchdog_drops(struct port *port, u8 priority, bool leaving)
{
	if (!(port->stormed >> priority & 1) || port->set.storm_forwards)
		return false;
	port->count.watchdog_drops++;
	AT(port->egress, priority)->count.storm_tx_drops += leaving;
	AT(port->egress, priority)->count.storm_rx_drops += !leaving;
	return true;
}

STEP int watchdog_check(u32 number, u32 priority)
{
	struct port *port = PORT(number);
	struct egress *queue = AT(port->egress, priority);
	u8 bit = 1 << (priority & 7);
	bool paused = port->paused & bit, stormed = port->stormed & bit;

	if (!port->set.detect || paused == stormed ||
	    engine.now < queue->pause_changed + (paused ? port->set.detect : port->set.restore))
		return 0;
	port->stormed ^= bit;
	queue->count.storms += paused;
	queue->count.restores += !paused;
	if (paused && !port->set.storm_forwards)
		bpf_repeat(MAX_PACKETS) {
			u32 packet = queue_pop(number, priority);

			if (!packet)
				break;
			watchdog_drops(port, priority, true);
			packet_drop(packet);
		}
	return 0;
}
