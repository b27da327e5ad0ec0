/* The messages between the two halves of selective repeat. The receiving NIC sends selective ACKs (SACKs), and the
 * sending NIC sends a probe when it has had none for a while. */
#pragma once
#include "nic/nic.h"

/* `about` is the packet or probe that calls for it. */
STEP int selective_send_ack(u32 node, u32 number, u32 about)
{
	struct send_state *sender = SEND_STATE(number);
	struct reordering *order = &RECEIVE_STATE(number)->reordering;
	struct packet *cause = PACKET(about);
	u32 made = nic_make(node, sender->key.host, NIC_SACK, sender->key.qpn);
	struct packet *packet = PACKET(made);

	if (!made)
		return 0;
	packet->sack = (struct selective_ack){
		.arrived = { order->arrived[0], order->arrived[1] },
		.next = bpf_htons(order->next),
		.send_state = number,
		.serial = sender->totals.serial,
		.about = cause->opcode == NIC_PROBE ? cause->sack.about : cause->trailer,
		.probed_at = cause->opcode == NIC_PROBE ? cause->sack.probed_at : 0,
	};
	packet->sack.about.marks |= cause->flags & CONGESTED ? MARKED : 0;
	/* Each takes another way, so that a dead path costs only its share of them. */
	packet->entropy = 0xc000 | (NODE(node)->nic.paths ? draw(&NODE(node)->random) : sender->key.qpn);
	packet->hash = packet->entropy;
	return nic_send_plain(node, made);
}

/* It has the addresses, ports and class of the queue pair's data, so that it takes the same path. */
STEP int selective_probe(u32 number, u32 retired)
{
	struct send_state *sender = SEND_STATE(number);
	struct node *host = NODE(sender->key.host);
	u32 made = nic_make(sender->key.host, sender->key.peer, NIC_PROBE, sender->peer_qpn);
	u32 path = host->nic.paths ? multipath_to_probe(number, retired) : 0;
	struct packet *packet = PACKET(made);

	if (!made)
		return 0;
	packet->sack = (struct selective_ack){
		.qpn = bpf_htonl(sender->key.qpn),
		.send_state = number,
		.serial = sender->totals.serial,
		.about = { .path = path },
		.probed_at = engine.now,
	};
	packet->dscp = sender->totals.dscp;
	packet->entropy = host->nic.paths ? path_entropy(sender, path) : sender->entropy;
	packet->out_port = host->nic.paths ? path_port(sender, path) : sender->port;
	return nic_send_plain(sender->key.host, made);
}

/* This timer runs while a send state keeps packets. */
STEP int selective_tick(u32 number)
{
	struct send_state *sender = SEND_STATE(number);
	struct resending *sent = &sender->sent;

	if (sent->kept.head && !sent->made_progress) {
		sent->probes++;
		selective_probe(number, false);
	}
	if (sent->kept.head && sender->paths.retired)
		selective_probe(number, true);
	if (sender->ended && sent->probes >= MOST_PROBES)
		sender_abandon(number);
	sent->made_progress = false;
	return resending_arm(number);
}

STEP int selective_receive_control(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct selective_ack *sack = &packet->sack;
	u32 state = sack->send_state;
	struct send_state *sender = SEND_STATE(state);

	NODE(node)->count.control_received++;
	if (!sack->serial || sack->serial != sender->totals.serial)
		return packet_drop(number);
	if (packet->opcode == NIC_PROBE) {
		selective_send_ack(node, state, number);
		return packet_drop(number);
	}
	/* An answer that leaves the oldest packet open must not stop the probes. */
	sender->sent.made_progress = sack_has(sack, sender->sent.oldest_kept);
	resending_take_sack(state, number);
	if (!sender->sent.kept.head || !timer_is_set(EVENTS, queue_pair_timer(state, ON_PROBE)))
		resending_arm(state);
	if (!sender->scheduled)
		sender_schedule(state);
	return packet_drop(number);
}

/* Takes a numbered packet from the wire. Returns the one that the host should get now, if any. */
STEP u32 selective_receive(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct reordering *order = &RECEIVE_STATE(packet->send_state)->reordering;
	u32 state = packet->send_state;
	u8 marks = packet->trailer.marks;
	bool had_gap = order->arrived[0] | order->arrived[1], useful = false;

	if (marks & TRIMMED)
		NODE(node)->count.trimmed_received++;
	else if (packet->edits & CORRUPTED)
		NODE(node)->count.icrc_drops++;
	else
		useful = reordering_accept(node, number);
	bool new_gap = !had_gap && order->arrived[0] | order->arrived[1] && NODE(node)->nic.keeps_order;
	bool echoes_mark = packet->flags & CONGESTED && (NODE(node)->nic.window.most_bytes || NODE(node)->nic.paths);

	if (marks & SACK_REQUEST || !useful || new_gap || echoes_mark)
		selective_send_ack(node, state, number);
	if (!useful)
		return packet_drop(number);
	if (marks & UNORDERED || (!order->held.head && places_ahead(order, packet) < 0))
		return number;
	if (SEND_STATE(state)->abandoned) { /* the gap before it will never be filled */
		NODE(node)->count.stale_discards++;
		return packet_drop(number);
	}
	reordering_hold(node, number);
	return reordering_release(state);
}
