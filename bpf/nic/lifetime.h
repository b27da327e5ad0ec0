/*
 * The life of a queue pair's send and receive states. Its first packet makes them. When it is reset or destroyed,
 * they end: a later packet under the same QPN makes new ones. They are freed, and their totals go to the
 * orchestrator, once the last of their packets has left the fabric.
 */
#pragma once
#include "link/propagation.h"
#include "nic/reordering.h"

struct send_plan {
	u16 flow;
	u16 pinned[MAX_HOPS]; /* the port to leave by at each hop, or 0 */
};

struct ended_queue_pair {
	u64 at;
	u32 host, qpn;
};

/* Gives the newest send state for a key. Under whole_queue_pair() it gives the first of the siblings. */
MAP(send_state_numbers, HASH, 2 * MAX_SEND_STATES, __type(key, struct send_key); __type(value, u32));
/* The agent writes these before flows start, under the key of the requests, and deletes them afterwards. */
MAP(send_plans, HASH, MAX_SEND_STATES, __type(key, struct send_key); __type(value, struct send_plan));
/* From the hooks in rxe, which do not hold the qdisc's lock, to the qdisc. */
MAP(ended_queue_pairs, QUEUE, 4 * MAX_SEND_STATES, __type(value, struct ended_queue_pair));

#define whole_queue_pair(host, qpn) ((struct send_key){ host, 0, qpn, ANY_DIRECTION })

STEP u32 sender_find(u32 host, u32 peer, u32 qpn, u32 responses)
{
	struct send_key key = { host, peer, qpn, responses };
	u32 *found = bpf_map_lookup_elem(&send_state_numbers, &key);

	return found ? *found : 0;
}

/* Takes the lowest free number: timers that tie go by their numbers, so a repeated run meets the same order. */
INLINE u32 lowest_free_state(void)
{
	int number;

	bpf_for(number, engine.lowest_free_state ?: 1, MAX_SEND_STATES)
		if (!SEND_STATE(number)->totals.serial)
			return engine.lowest_free_state = number;
	engine.state_overflows++;
	return 0;
}

/* Makes the send state for the first packet of its kind. Returns 0 if there is no route, or no room. */
STEP u32 sender_open(u32 host, u32 first)
{
	struct packet *packet = PACKET(first);
	struct nic_settings *nic = &NODE(host)->nic;
	struct send_key key = { host, packet->to, packet->own_qpn, REQUESTS };
	struct send_plan *plan = bpf_map_lookup_elem(&send_plans, &key);
	u32 port = (plan ? plan->pinned[0] : 0) ?: route(host, first), number = port ? lowest_free_state() : 0;
	struct send_state *sender = SEND_STATE(number);

	if (!number)
		return 0;
	if (plan) {
		sender->totals.flow = plan->flow;
		__builtin_memcpy(sender->pinned, plan->pinned, sizeof(plan->pinned));
	}
	key.responses = is_response(packet->opcode);
	engine.send_states_used = MAX(engine.send_states_used, number);
	sender->key = sender->totals.key = key;
	sender->totals.serial = ++engine.last_serial;
	sender->totals.dscp = packet->dscp;
	sender->references = 1;
	sender->port = port;
	sender->priority = *AT(PORT(port)->set.priority_of, packet->dscp);
	sender->answered_at = engine.now;
	sender->peer_qpn = packet->qpn;
	sender->entropy = packet->entropy;
	sender->selective = nic->selective && is_reliable(packet->opcode);
	sender->sent.window.bytes = nic->window.most_bytes;
	sender->congestion.rate = sender->selective && nic->paths ? nic->rate : PORT(port)->set.rate;
	sender_congestion(number, CONGESTION_START, sender->congestion.rate);
	sender->sibling = sender_find(host, 0, key.qpn, ANY_DIRECTION);
	bpf_map_update_elem(&send_state_numbers, &key, &number, BPF_ANY);
	bpf_map_update_elem(&send_state_numbers, &whole_queue_pair(host, key.qpn), &number, BPF_ANY);
	return number;
}

/* Discards what both NICs hold for a send state: the packets that are unsent, kept for resending, or out of order. */
STEP int sender_abandon(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	struct node *peer = NODE(sender->key.peer);

	sender->abandoned = true;
	sender->sent.lost = 0;
	bpf_repeat(MAX_PACKETS) {
		u32 kept = fifo_pop(&sender->sent.kept), held = fifo_pop(&RECEIVE_STATE(number)->reordering.held);

		if (!kept && !held)
			break;
		if (kept)
			resending_let_go(kept);
		if (held) {
			peer->reorder_bytes -= PACKET(held)->length;
			peer->count.stale_discards++;
			packet_drop(held);
		}
	}
	return sender_discard_unsent(number);
}

/*
 * Reliable requests and READs that have not completed never will, and their packets must not be taken for those of
 * the QPN's next use. ACKs and unreliable packets still go out, since rxe has counted them as sent.
 */
STEP int queue_pair_end(u32 host, u32 notice)
{
	u32 qpn = PACKET(notice)->own_qpn, number = sender_find(host, 0, qpn, ANY_DIRECTION);

	bpf_map_delete_elem(&send_state_numbers, &whole_queue_pair(host, qpn));
	bpf_repeat(2 * MAX_NODES) {
		struct send_state *sender = SEND_STATE(number);
		bool is_mid_read = sender->packets.head && !is_acknowledgement(PACKET(sender->packets.head)->opcode);

		if (!number)
			break;
		sender->ended = true;
		if ((sender->key.responses ? is_mid_read : sender->totals.has_data) || sender->sent.probes >= MOST_PROBES)
			sender_abandon(number);
		sender_unrefer(number);
		number = sender->sibling;
	}
	return packet_drop(notice);
}

/* Puts a notice of each reset or destroyed queue pair behind the packets that its host has sent so far. */
STEP int take_ended_queue_pairs(void)
{
	struct ended_queue_pair ended;

	engine.has_ended_queue_pairs = false;
	bpf_repeat(MAX_PACKETS) {
		u32 notice = bpf_map_pop_elem(&ended_queue_pairs, &ended) ? 0 : packet_new();
		struct packet *packet = PACKET(notice);

		if (!notice)
			break;
		packet->flags = QUEUE_PAIR_ENDED;
		packet->arrival = ended.at;
		packet->own_qpn = ended.qpn;
		packet->in_port = NODE(ended.host)->nic.bus;
		wire_push(notice);
	}
	return 0;
}

STEP int sender_free(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	struct send_key *key = &sender->key;

	if (sender->scheduled)
		sender_leave_line(number);
	for (int kind = ON_PACING; kind <= ON_RELEASE; kind++)
		timer_set(EVENTS, queue_pair_timer(number, kind), NEVER);
	sample_sender(number);
	engine.samples_lost += record(&samples, &sender->totals, sizeof(sender->totals));
	if (sender_find(key->host, key->peer, key->qpn, key->responses) == number)
		bpf_map_delete_elem(&send_state_numbers, key);
	__builtin_memset(sender, 0, sizeof(*sender));
	__builtin_memset(RECEIVE_STATE(number), 0, sizeof(struct receive_state));
	engine.lowest_free_state = MIN(engine.lowest_free_state, number);
	return 0;
}
