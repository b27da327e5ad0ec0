/* A host's NIC: what it does with packets from rxe, and with packets from the wire. */
#pragma once
#include "nic/lanes.h"

INLINE u32 payload_of(struct packet *packet)
{
	/* The headers after the BTH, in words, as a nibble for each operation from 0 to 15. */
	u64 words = 0x1014541004101000;
	u8 operation = packet->opcode % FIRST_UNRELIABLE;
	u32 extra = operation < 16 ? (words >> operation * 4 & 15) * 4 : 4;

	extra += packet->opcode >= FIRST_DATAGRAM ? DETH_BYTES : 0;
	return beyond(packet->length, sizeof(struct roce_frame) + ICRC_BYTES + extra + packet->extra_bytes);
}

INLINE void nic_count_payload(struct node *host, struct lane *lane, struct packet *packet)
{
	if (!lane->plan.flow && packet->qpn != MANAGEMENT_QPN)
		host->count.command_roce_bytes += payload_of(packet);
}

/* How long rxe takes to answer tells whether the machine keeps up. One request at a time is timed. */
INLINE void nic_time_answer(struct node *host, struct packet *answer)
{
	int distance = psn_distance(answer->psn, host->asked_psn);

	if (!host->asked_at || answer->own_qpn != host->asked_qpn || distance < 0)
		return;
	/* A NAK or a later PSN means that rxe never took the request. */
	if (!distance && !is_refusal(answer))
		note_lateness(&engine.turnaround, engine.now - host->asked_at);
	host->asked_at = 0;
}

/* Queues a packet that belongs to no lane. */
STEP int nic_send_plain(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);

	packet->out_port = packet->out_port ?: route(node, number);
	if (!packet->out_port) {
		PORT(NODE(node)->nic.bus)->count.no_route_drops++;
		return packet_drop(number);
	}
	packet->priority = *AT(PORT(packet->out_port)->set.priority_of, packet->dscp);
	PORT(packet->out_port)->owned += !!(packet->edits & EDIT_DISOWN);
	return queue_push(number);
}

STEP int nic_send(u32 node, u32 number)
{
	struct node *host = NODE(node);
	struct packet *packet = PACKET(number);

	if (!(packet->flags & ROCE))
		return nic_send_plain(node, number);
	bool responds = is_response(packet->opcode);
	u32 lane = lane_find(node, packet->to, packet->own_qpn, responds) ?: lane_open(node, number);

	if (!lane)
		return nic_send_plain(node, number);
	if (responds)
		nic_time_answer(host, packet);
	nic_count_payload(host, LANE(lane), packet);
	if (host->nic.ecn_capable && !(packet->flags & ECN_CAPABLE))
		packet->edits |= EDIT_ECT;
	PORT(LANE(lane)->port)->owned += !!(packet->edits & EDIT_DISOWN);
	return lane_push(lane, number);
}

/* A packet of the NIC's own, which gets its frame only as it leaves. Returns 0 if there is no room. */
STEP u32 nic_make(u32 node, u32 to, u32 opcode, u32 qpn)
{
	u32 number = packet_new();
	struct packet *packet = PACKET(number);
	bool ipv6 = NODE(node)->nic.ipv6;

	if (!number)
		return 0;
	packet->flags |= ROCE;
	packet->opcode = opcode;
	packet->length = sizeof(struct roce_frame) + (opcode == CNP ? CNP_RESERVED_BYTES : sizeof(struct report)) +
			 ICRC_BYTES + ipv6 * (V6_BYTES - V4_BYTES);
	packet->rework = ipv6 ? REWORK_TO_IPV6 : 0;
	packet->dscp = CNP_DSCP;
	packet->from = node;
	packet->to = to;
	packet->qpn = qpn;
	NODE(node)->count.control_sent += opcode != CNP;
	return number;
}

/* DCQCN's notification point. */
STEP int nic_notify_sender(u32 node, u32 marked)
{
	struct node *host = NODE(node);
	struct packet *packet = PACKET(marked);
	struct lane *lane = LANE(packet->lane);

	host->count.np_ecn_marked_roce_packets++;
	if (!host->nic.congestion_control || engine.now < lane->next_cnp)
		return 0;
	u32 number = nic_make(node, packet->from, CNP, lane->key.qpn);

	if (!number)
		return 0;
	lane->next_cnp = engine.now + host->nic.cnp_interval;
	host->count.np_cnp_sent++;
	return nic_send_plain(node, number);
}

STEP int nic_obey_cnp(u32 node, u32 number)
{
	struct node *host = NODE(node);
	struct packet *cnp = PACKET(number);

	if (!host->nic.congestion_control) {
		host->count.rp_cnp_ignored++;
		return packet_drop(number);
	}
	host->count.rp_cnp_handled++;
	for (int responses = 0; responses < 2; responses++) {
		u32 lane = lane_find(node, cnp->from, cnp->qpn, responses);

		if (!lane || !LANE(lane)->count.sent_packets)
			continue;
		LANE(lane)->count.cnps++;
		lane_congestion(lane, CONGESTION_ADVANCE, engine.now);
		lane_congestion(lane, CONGESTION_NOTIFIED, engine.now);
	}
	return packet_drop(number);
}

INLINE void nic_note_response(struct lane *requests, struct packet *packet)
{
	bool refuses = is_refusal(packet);

	requests->heard_at = engine.now;
	requests->acked_psn = packet->psn - refuses; /* a NAK names the first PSN that is missing */
	requests->told_to_wait = refuses && (packet->syndrome & SYNDROME_KIND) == SYNDROME_RNR_NAK;
	requests->count.naks += refuses && packet->syndrome == SYNDROME_SEQUENCE_NAK;
}

INLINE int nic_watch_delivery(u32 node, u32 number)
{
	struct node *host = NODE(node);
	struct packet *packet = PACKET(number);
	struct lane *lane = LANE(packet->lane);

	if (packet->lane)
		nic_count_payload(host, lane, packet);
	if (!packet->lane || !is_reliable(packet->opcode))
		return 0;
	/* rxe never took a request that comes again unanswered. */
	if (packet->qpn == host->asked_qpn && !lane->key.responses && psn_distance(packet->psn, host->asked_psn) <= 0)
		host->asked_at = 0;
	if (lane->key.responses) {
		if (!lane->request_lane)
			lane->request_lane = lane_find(node, packet->from, packet->qpn, false);
		nic_note_response(LANE(lane->request_lane), packet);
	}
	if (is_acknowledgement(packet->opcode) || packet->edits & CORRUPTED)
		return 0;
	if (packet->psn == lane->expected_psn) {
		lane->expected_psn = (packet->psn + 1) & PSN_MASK;
		lane->count.arrived_bytes += payload_of(packet);
	} else if (packet->opcode != READ_REQUEST) {
		return 0;
	}
	if (packet->flags & ACK_REQUEST && !host->asked_at) {
		host->asked_at = engine.now;
		host->asked_psn = packet->psn;
		host->asked_qpn = packet->qpn;
	}
	return 0;
}

/* Hands a packet to the host. */
STEP int nic_deliver(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);

	nic_watch_delivery(node, number);
	note_lateness(&engine.delivery, fabric_time(bpf_ktime_get_ns()) - engine.now);
	NODE(node)->count.to_host++;
	engine.sending = true;
	engine.send_packet = number;
	engine.send_note.port = NODE(node)->nic.bus;
	engine.send_note.kind = NOTE_TO_HOST;
	engine.send_note.edits = packet->edits;
	engine.send_note.last_sender = PORT(packet->in_port)->set.peer;
	engine.send_note.frame.ttl_spent = packet->framing & FRAMED_SRV6 ? 0 : packet->ttl_spent;
	if (packet->framing & FRAMED_V1)
		packet->rework |= REWORK_FROM_V1;
	if (packet->framing & FRAMED_SRV6) {
		packet->rework |= REWORK_DECAPSULATE;
		engine.send_note.edits |= packet->flags & CONGESTED ? EDIT_CE : 0;
	}
	return 0;
}
