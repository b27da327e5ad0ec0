/* What the two halves of selective repeat say to each other: reports, and probes that ask for one. */
#pragma once
#include "nic/nic.h"
#include "nic/reordering.h"

/* `about` is the packet or probe that calls for it. */
STEP int selective_report(u32 node, u32 number, u32 about)
{
	struct lane *lane = LANE(number);
	struct packet *cause = PACKET(about);
	u32 made = nic_make(node, lane->key.from, NIC_REPORT, lane->key.qpn);
	struct packet *packet = PACKET(made);

	if (!made)
		return 0;
	packet->report = (struct report){
		.arrived = { lane->got.arrived[0], lane->got.arrived[1] },
		.next = bpf_htons(lane->got.next),
		.responses = lane->key.responses,
		.about = cause->opcode == NIC_PROBE ? cause->report.about : cause->trailer,
		.probed_at = cause->opcode == NIC_PROBE ? cause->report.probed_at : 0,
	};
	packet->report.about.marks |= cause->flags & CONGESTED ? MARKED : 0;
	/* Each takes another way, so that a dead path costs only its share of them. */
	packet->entropy = 0xc000 | (NODE(node)->nic.paths ? draw(&NODE(node)->random) : lane->key.qpn);
	packet->hash = packet->entropy;
	return nic_send_plain(node, made);
}

/* It has the addresses, ports and class of the lane's data, so that it follows that. */
STEP int selective_probe(u32 number, u32 retired)
{
	struct lane *lane = LANE(number);
	struct node *host = NODE(lane->key.from);
	u32 made = nic_make(lane->key.from, lane->key.to, NIC_PROBE, lane->peer_qpn);
	u32 path = host->nic.paths ? multipath_to_probe(number, retired) : 0;
	struct packet *packet = PACKET(made);

	if (!made)
		return 0;
	packet->report = (struct report){
		.qpn = bpf_htonl(lane->key.qpn),
		.responses = lane->key.responses,
		.about = { .path = path },
		.probed_at = engine.now,
	};
	packet->dscp = lane->dscp;
	packet->entropy = host->nic.paths ? path_entropy(lane, path) : lane->entropy;
	packet->out_port = host->nic.paths ? path_port(lane, path) : lane->port;
	return nic_send_plain(lane->key.from, made);
}

/* The lane's timer runs while it keeps packets. */
STEP int selective_tick(u32 number)
{
	struct lane *lane = LANE(number);
	struct resending *sent = &lane->sent;

	if (sent->kept.head && !sent->heard) {
		sent->probes++;
		selective_probe(number, false);
	}
	if (sent->kept.head && lane->paths.retired)
		selective_probe(number, true);
	sent->heard = false;
	return resending_arm(number);
}

STEP int selective_talk(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct report *report = &packet->report;
	bool probes = packet->opcode == NIC_PROBE;
	u32 lane = probes ? lane_find(packet->from, node, bpf_ntohl(report->qpn), report->responses) :
			    lane_find(node, packet->from, packet->qpn, report->responses);

	NODE(node)->count.control_received++;
	if (lane && probes)
		selective_report(node, lane, number);
	if (lane && !probes) {
		bool progress = report_has(report, LANE(lane)->sent.reported);

		resending_hear(lane, number);
		/* An answer that leaves the oldest packet open must not stop the probes. */
		LANE(lane)->sent.heard = progress;
		if (!LANE(lane)->sent.kept.head || !*AT(heaps[EVENTS].slot_of, lane_timer(lane, ON_SILENCE)))
			resending_arm(lane);
		if (!LANE(lane)->scheduled)
			lane_schedule(lane);
	}
	return packet_drop(number);
}

/* Takes a numbered packet from the wire. Returns the one that the host should get now, if any. */
STEP u32 selective_receive(u32 node, u32 number)
{
	struct packet *packet = PACKET(number);
	struct reordering *got = &LANE(packet->lane)->got;
	u32 lane = packet->lane;
	u8 marks = packet->trailer.marks;
	bool had_gap = got->arrived[0] | got->arrived[1], useful = false;

	if (marks & TRIMMED)
		NODE(node)->count.trimmed_received++;
	else if (packet->edits & CORRUPTED)
		NODE(node)->count.icrc_drops++;
	else
		useful = reordering_accept(node, number);
	bool new_gap = !had_gap && got->arrived[0] | got->arrived[1] && NODE(node)->nic.keeps_order;
	bool tells_of_mark = packet->flags & CONGESTED && (NODE(node)->nic.window.most_bytes || NODE(node)->nic.paths);

	if (marks & ASKS || !useful || new_gap || tells_of_mark)
		selective_report(node, lane, number);
	if (!useful)
		return packet_drop(number);
	if (marks & UNORDERED || (!got->held.head && places_ahead(got, packet) < 0))
		return number;
	reordering_hold(node, number);
	return reordering_release(lane);
}
