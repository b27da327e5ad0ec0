/*
 * A node's shared buffer.
 *
 * A lossless packet is charged to the port and priority that it came in by, and a lossy one to the queue
 * that it waits in. Each may use its reserve, then the pool up to its threshold. Past that, a lossy packet
 * is dropped, and a lossless one takes headroom and pauses the sender.
 */
#pragma once
#include "link/credits.h"
#include "core/packet_store.h"

enum { SHORTEST_TO_TRIM = 128 };

INLINE u64 dynamic_threshold(struct pool *pool, struct class_settings *class)
{
	return (pool->size - pool->used) * class->alpha / ALPHA_ONE;
}

INLINE u64 xoff_threshold(struct port *port, struct pool *pool, struct class_settings *class)
{
	return class->reserve + (port->set.xoff ?: dynamic_threshold(pool, class));
}

/* Adds `length` to `*bytes` if that stays within the threshold and the pool has room. */
INLINE bool pool_take(struct pool *pool, u64 *bytes, u64 reserve, u64 threshold, u64 length)
{
	u64 more = beyond(*bytes + length, reserve) - beyond(*bytes, reserve);

	if (*bytes + length > threshold || pool->used + more > pool->size)
		return false;
	pool->used += more;
	pool->peak = MAX(pool->peak, pool->used);
	*bytes += length;
	return true;
}

INLINE void watermark_raise(struct watermark *mark, u64 bytes, u64 threshold, u8 priority)
{
	if (bytes >= mark->bytes)
		*mark = (struct watermark){ bytes, threshold, priority };
}

INLINE void pool_return(struct pool *pool, u64 *bytes, u64 reserve, u64 length)
{
	pool->used -= beyond(*bytes, reserve) - beyond(*bytes - length, reserve);
	*bytes -= length;
}

STEP int buffer_consider_resume(u32 number, u32 priority)
{
	struct port *port = PORT(number);
	struct ingress *held = AT(port->ingress, priority);
	struct class_settings *class = AT(port->set.classes, priority);

	if (!(port->pausing >> (priority & 7) & 1) || held->headroom_bytes)
		return 0;
	u64 xon = port->set.xon;

	if (!port->set.xoff)
		xon = beyond(dynamic_threshold(&NODE(port->set.node)->pools[0], class), xon);
	return held->bytes <= class->reserve + xon ? pfc_set_pausing(number, priority, false) : 0;
}

/* A majority vote, over all its pauses, on which queue made this ingress fill up. */
INLINE void blame_deepest_queue(struct ingress *held)
{
	if (!held->blame_votes)
		held->blamed_port = held->deepest_port;
	held->blame_votes += held->blamed_port == held->deepest_port ? 1 : -1;
	held->deepest_bytes = 0;
}

INLINE int buffer_admit_lossless(u32 number)
{
	struct packet *packet = PACKET(number);
	struct port *port = PORT(packet->in_port);
	struct ingress *held = AT(port->ingress, packet->priority);
	struct class_settings *class = AT(port->set.classes, packet->priority);
	struct pool *pool = &NODE(port->set.node)->pools[0];
	u64 threshold = xoff_threshold(port, pool, class);
	u64 ahead = AT(PORT(packet->out_port)->egress, packet->priority)->bytes;

	if (ahead >= held->deepest_bytes && !is_acknowledgement(packet->opcode)) {
		held->deepest_bytes = ahead;
		held->deepest_port = packet->out_port;
	}
	if (!pool_take(pool, &held->bytes, class->reserve, threshold, packet->length)) {
		if (!(port->pausing >> packet->priority & 1)) {
			blame_deepest_queue(held);
			if (!port->set.credits)
				pfc_set_pausing(packet->in_port, packet->priority, true);
		}
		if (held->headroom_bytes + packet->length > port->set.headroom) {
			port->count.buffer_drops++;
			port->count.headroom_drops++;
			held->count.headroom_drops++;
			buffer_consider_resume(packet->in_port, packet->priority); /* it may hold nothing */
			return false;
		}
		held->headroom_bytes += packet->length;
		held->count.peak_headroom_bytes = MAX(held->count.peak_headroom_bytes, held->headroom_bytes);
	}
	if (held->bytes + held->headroom_bytes > held->count.peak_held_bytes) {
		held->count.peak_held_bytes = held->bytes + held->headroom_bytes;
		held->count.threshold_at_peak = threshold;
	}
	watermark_raise(&port->lossless_mark, held->bytes + held->headroom_bytes, threshold, packet->priority);
	packet->flags |= LOSSLESS;
	return true;
}

/* Cuts a packet down to its headers, which hurry on to tell the receiver what it lost. */
INLINE void trim_packet(struct port *port, struct packet *packet)
{
	port->count.trimmed++;
	packet->length = __builtin_offsetof(struct roce_frame, bth) + packet->extra_bytes + TRIMMED_BYTES;
	packet->priority = *AT(port->set.priority_of, CNP_DSCP);
	packet->trailer.marks |= TRIMMED;
	packet->rework |= REWORK_TRIM | REWORK_TRAILER;
}

STEP int buffer_admit_lossy(u32 number)
{
	struct packet *packet = PACKET(number);
	struct port *port = PORT(packet->out_port);

	if (port->set.trim_above && AT(port->egress, packet->priority)->bytes > port->set.trim_above &&
	    packet->trailer.marks & NUMBERED && packet->length > SHORTEST_TO_TRIM)
		trim_packet(port, packet);
	struct egress *queue = AT(port->egress, packet->priority);
	struct class_settings *class = AT(port->set.classes, packet->priority);
	struct node *node = NODE(port->set.node);
	struct pool *pool = AT(node->pools, node->lossy_pool);
	u64 threshold = class->reserve + dynamic_threshold(pool, class);

	watermark_raise(&port->lossy_mark, queue->lossy_bytes, threshold, packet->priority);
	if (pool_take(pool, &queue->lossy_bytes, class->reserve, threshold, packet->length))
		return true;
	if (port->set.is_bus) {
		port = PORT(packet->in_port);
		queue = AT(port->egress, packet->priority);
	}
	port->count.buffer_drops++;
	queue->count.buffer_drops++;
	SEND_STATE(packet->send_state)->totals.count.dropped_packets++;
	return false;
}

INLINE int buffer_release(u32 number)
{
	struct packet *packet = PACKET(number);
	struct port *port = PORT(packet->flags & LOSSLESS ? packet->in_port : packet->out_port);
	struct node *node = NODE(port->set.node);
	u64 reserve = AT(port->set.classes, packet->priority)->reserve;

	if (!(packet->flags & LOSSLESS)) {
		pool_return(AT(node->pools, node->lossy_pool), &AT(port->egress, packet->priority)->lossy_bytes,
			    reserve, packet->length);
		return 0;
	}
	struct ingress *held = AT(port->ingress, packet->priority);
	u64 from_headroom = MIN(held->headroom_bytes, packet->length);

	held->headroom_bytes -= from_headroom;
	pool_return(&node->pools[0], &held->bytes, reserve, packet->length - from_headroom);
	if (port->set.credits)
		return credits_consider(packet->in_port, packet->priority);
	return port->pausing ? buffer_consider_resume(packet->in_port, packet->priority) : 0;
}
