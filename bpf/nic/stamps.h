/*
 * Stamps: what a data packet carries for a congestion control, at the very end of its frame (struct stamp in wire.h).
 * Each switch adds a record to it, and the receiving NIC sends it back. Like an ECN mark, it is written into the
 * frame only when the frame next leaves the qdisc.
 */
#pragma once
#include "core/packet_store.h"

struct stamp stamps[USUAL_PACKETS] SEC(".bss.stamps");
#define STAMP(n) BY_PACKET(stamps, n)

/* Frames enter the qdisc one at a time, and only one at a time is on a link's veth. */
struct stamp arriving_stamp, leaving_stamp;

INLINE void stamp_make_room(struct packet *packet, u32 bytes)
{
	packet->stamp_bytes = bytes;
	packet->length += bytes;
	packet->extra_bytes += bytes;
}

/* A stamped packet has left its queue, and is starting onto this port's link. */
STEP int stamp_record_hop(u32 number, u32 port_number)
{
	struct packet *packet = PACKET(number);
	struct stamp *stamp = STAMP(number);
	struct port *port = PORT(port_number);
	u64 count = stamp->hop_count;

	barrier_var(count);
	if (packet->stamp_bytes != sizeof(*stamp) || stamp->flags & STAMP_ECHOED || NODE(port->set.node)->is_host ||
	    count >= COUNT(stamp->hops))
		return 0;
	u64 queue_bytes = AT(port->egress, packet->priority)->bytes;

	stamp->hops[count] = (struct hop_record){
		.time = bpf_htonl(engine.now / 1000),
		.sent_bytes = bpf_htonl(port->count.tx_bytes + port->count.tx_packets * FRAME_OVERHEAD - wire_bytes(packet->length)),
		.queue = bpf_htons(MIN((queue_bytes + HOP_QUEUE_UNIT / 2) / HOP_QUEUE_UNIT, 0xffff)),
		.rate = bpf_htons(MAX(port->set.rate / HOP_RATE_UNIT, 1)),
	};
	stamp->hop_count++;
	stamp->route = scramble(stamp->route << 16 | port_number);
	return 0;
}

/* Puts the stamp of a data packet on the NIC's answer to it. */
STEP int stamp_echo(u32 answer, u32 about)
{
	*STAMP(answer) = *STAMP(about);
	STAMP(answer)->flags = STAMP_ECHOED;
	stamp_make_room(PACKET(answer), PACKET(about)->stamp_bytes);
	return 0;
}

/* The packet's frame is about to cross a link's veth. */
INLINE void stamp_leave(u32 number)
{
	if (!PACKET(number)->stamp_bytes)
		return;
	leaving_stamp = *STAMP(number);
	PACKET(number)->rework |= REWORK_STAMP;
}
