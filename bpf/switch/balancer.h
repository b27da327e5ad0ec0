/*
 * What a switch's balancer can use. Each is one file in balancers/, with up to three functions, which balancing.h calls:
 *
 *   NAME_route(node, number, port)   returns the port for a RoCE packet that ECMP would send by `port`, or 0 to consume it
 *   NAME_admitted(number)            queues or holds a packet whose tag it took off, once the buffer has accepted that
 *   NAME_timer()                     runs when a time given to balancer_wake() has come
 *
 * A tag is the trailer of wire.h, which only selective repeat has any other use for. Tags and messages are in the frames.
 */
#pragma once
#include "nic/nic.h"
#include "switch/routing.h"

INLINE bool leads_to_host(u32 port)
{
	return NODE(far_node(port))->is_host;
}

/* How many equally good next hops the packet has. */
INLINE u32 choice_count(u32 node, u32 number)
{
	return next_hops(node, PACKET(number)->to)->size;
}

/* The port of one of them. The count wraps round. */
STEP u32 choice_port(u32 node, u32 number, u32 choice)
{
	struct group *group = next_hops(node, PACKET(number)->to);

	return group->size ? hop_port(group, choice % group->size, switch_hash(node, number)) : 0;
}

INLINE u32 random_choice(u32 node, u32 count)
{
	return count ? draw(&NODE(node)->random) % count : 0;
}

INLINE bool has_tag(struct packet *packet)
{
	return packet->trailer.marks & BALANCER_TAG;
}

INLINE void tag_add(struct packet *packet, struct trailer tag)
{
	packet->trailer = tag;
	packet->trailer.marks |= BALANCER_TAG;
	packet->length += sizeof(tag);
	packet->extra_bytes += sizeof(tag);
	packet->rework |= REWORK_TRAILER;
}

/* The packet's `trailer` can still be read until it leaves. */
INLINE void tag_remove(struct packet *packet)
{
	packet->length -= sizeof(packet->trailer);
	packet->extra_bytes -= sizeof(packet->trailer);
	packet->rework |= REWORK_NO_TRAILER;
}

/* Sends a message towards the sender of a packet, in the class of CNPs. It has the packet's queue pair, and a tag. */
STEP int message_send(u32 node, u32 about, u32 marks)
{
	struct packet *data = PACKET(about);
	u32 number = nic_make(data->to, data->from, BALANCER_MESSAGE, data->qpn);
	struct packet *message = PACKET(number);

	if (!number)
		return 0;
	message->sack.about = (struct trailer){ .path = data->trailer.path, .marks = marks };
	message->sack.send_state = data->send_state;
	message->sack.serial = SEND_STATE(data->send_state)->totals.serial;
	message->entropy = data->entropy;
	message->hash = data->hash;
	message->out_port = choice_port(node, number, data->hash);
	if (!message->out_port)
		return packet_drop(number);
	message->priority = *AT(PORT(message->out_port)->set.priority_of, message->dscp);
	PORT(message->out_port)->count.balancer_sent++;
	return buffer_admit_lossy(number) ? queue_push(number) : packet_drop(number);
}

/* Queues all the packets that were held. They have kept their room in the buffer. */
INLINE void release_held(struct fifo *held)
{
	bpf_repeat(MAX_PACKETS) {
		if (!held->head)
			break;
		queue_push(fifo_pop(held));
	}
}

/* All switches share one timer, which keeps the earliest time that it is given. */
STEP int balancer_wake(u64 at)
{
	u32 slot = timer_is_set(EVENTS, BALANCER_TIMER);

	return slot && AT(heaps[EVENTS].slots, slot)->at <= at ? 0 : timer_set(EVENTS, BALANCER_TIMER, MAX(at, engine.now));
}
