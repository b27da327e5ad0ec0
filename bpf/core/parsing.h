/* Reads a frame's headers into its packet, as the frame enters the qdisc. IPv6, SRv6 and RoCE v1 are put into the
 * shape of RoCE v2 over IPv4 first, so the rest of the data path knows one format. */
#pragma once
#include "core/addresses.h"
#include "core/icrc.h"
#include "nic/stamps.h"
#include "switch/hashing.h"

/* A frame as a port sees it. Whatever its framing, `headers` has it in the shape of RoCE v2 over IPv4. */
struct view {
	union headers headers;
	struct trailer trailer;
	union {
		u16 usids[MAX_USIDS];
		struct selective_ack sack;
	};
	u8 framing, extra_bytes, stamp_bytes;
};

#define VIEW_READ(to, frame, offset) bpf_dynptr_read(&(to), sizeof(to), frame, offset, 0)

/* For IPv6, SRv6 and RoCE v1. Returns where the BTH is, and sets where the network packet ends. */
INLINE u32 view_translate(struct view *view, struct bpf_dynptr *frame, u32 *end)
{
	struct roce_frame *roce = &view->headers.roce;
	u32 offset = sizeof(struct ethernet);
	struct ipv6 ip = {};

	VIEW_READ(ip, frame, offset);
	u8 tos = bpf_ntohl(ip.first) >> 20, ttl = ip.hop_limit;
	bool inner_v4 = false;

	*end = offset + sizeof(ip) + bpf_ntohs(ip.length);
	if (ip.to[0] == bpf_htonl(USID_BLOCK)) {
		view->framing = FRAMED_SRV6;
		__builtin_memcpy(view->usids, &ip.to[1], sizeof(view->usids));
		inner_v4 = ip.next == PROTOCOL_IPV4;
		offset += sizeof(ip);
		VIEW_READ(ip, frame, offset);
	}
	if (inner_v4) {
		__builtin_memcpy(&roce->ip, &ip, sizeof(roce->ip));
		offset += sizeof(roce->ip);
	} else {
		view->framing |= ip.next == PROTOCOL_BTH ? FRAMED_V1 : FRAMED_IPV6;
		roce->ip = (struct ipv4){ .version_length = 0x45, .protocol = ip.next };
		roce->ip.from = address_as_v4(ip.from);
		roce->ip.to = address_as_v4(ip.to);
		offset += sizeof(ip);
	}
	roce->ethernet.type = bpf_htons(TYPE_IPV4);
	roce->ip.tos = tos;
	roce->ip.ttl = ttl;
	if (view->framing & FRAMED_V1) {
		roce->ip.protocol = PROTOCOL_UDP;
		roce->ip.tos &= ~ECN_MASK; /* switches mark only IP */
		roce->udp = (struct udp){ .to = bpf_htons(ROCE_PORT) };
	} else {
		VIEW_READ(roce->udp, frame, offset);
		offset += sizeof(roce->udp);
	}
	VIEW_READ(roce->bth, frame, offset);
	VIEW_READ(view->headers.syndrome, frame, offset + sizeof(roce->bth));
	view->extra_bytes = offset - __builtin_offsetof(struct roce_frame, bth);
	return offset;
}

/* After the IP packet there may be a trailer, a stamp, or both. Their sizes tell which. */
INLINE void view_read_tail(struct view *view, struct bpf_dynptr *frame, u32 end, u32 bytes)
{
	if (bytes != SHORT_STAMP_BYTES && bytes != sizeof(struct stamp)) {
		VIEW_READ(view->trailer, frame, end);
		view->extra_bytes += sizeof(view->trailer);
		end += sizeof(view->trailer);
		bytes -= sizeof(view->trailer);
	}
	if (bytes == SHORT_STAMP_BYTES)
		bpf_dynptr_read(&arriving_stamp, SHORT_STAMP_BYTES, frame, end, 0);
	else if (bytes == sizeof(struct stamp))
		VIEW_READ(arriving_stamp, frame, end);
	else
		return;
	view->stamp_bytes = bytes;
	view->extra_bytes += bytes;
}

INLINE void view_read(struct view *view, struct bpf_dynptr *frame, u64 length)
{
	struct roce_frame *roce = &view->headers.roce;
	u64 wanted = MIN(length, sizeof(view->headers));

	bpf_dynptr_read(&view->headers, wanted, frame, 0, 0);
	u32 bth_offset = __builtin_offsetof(struct roce_frame, bth);
	u32 end = sizeof(struct ethernet) + bpf_ntohs(roce->ip.length);

	if (roce->ethernet.type == bpf_htons(TYPE_IPV6) || roce->ethernet.type == bpf_htons(TYPE_ROCE_V1))
		bth_offset = view_translate(view, frame, &end);
	if (!IS_ROCE(roce))
		return;
	if (end < length)
		view_read_tail(view, frame, end, length - end);
	if (is_between_nics(roce->bth.opcode) || roce->bth.opcode == BALANCER_MESSAGE)
		VIEW_READ(view->sack, frame, bth_offset + sizeof(roce->bth));
}

/* Fills in the packet that came in by `port`. */
STEP int packet_parse(u32 number, u32 port, struct view *view)
{
	struct packet *packet = PACKET(number);

	packet->in_port = port;
	if (!view)
		return 0;
	struct roce_frame *frame = &view->headers.roce;
	struct pause_frame *pause = &view->headers.pause;
	u16 type = bpf_ntohs(frame->ethernet.type);

	if ((type == TYPE_PAUSE || type == TYPE_CREDITS) && pause->opcode == bpf_htons(PFC_OPCODE)) {
		packet->flags |= PAUSE;
		packet->framing = type == TYPE_CREDITS ? FRAMED_CREDITS : 0;
		packet->priority = bpf_ntohs(pause->enabled);
		for (int priority = 0; priority < PRIORITIES; priority++)
			packet->quanta[priority] = bpf_ntohs(pause->quanta[priority]);
		return 0;
	}
	if (type != TYPE_IPV4)
		return 0;
	u8 ecn = frame->ip.tos & ECN_MASK, protocol = frame->ip.protocol;
	bool has_ports = protocol == PROTOCOL_UDP || protocol == PROTOCOL_TCP;
	u16 from_port = has_ports ? frame->udp.from : 0, to_port = has_ports ? frame->udp.to : 0;

	packet->from = nic_at(frame->ip.from);
	packet->to = nic_at(frame->ip.to);
	packet->ttl = frame->ip.ttl;
	packet->dscp = frame->ip.tos >> 2;
	packet->priority = *AT(PORT(port)->set.priority_of, packet->dscp);
	packet->flags |= (ecn ? ECN_CAPABLE : 0) | (ecn == ECN_CE ? CONGESTED : 0);
	if (IS_ROCE(frame)) {
		u32 psn = bpf_ntohl(frame->bth.psn);

		packet->flags |= ROCE | (psn & BTH_ACK_REQUEST ? ACK_REQUEST : 0);
		packet->opcode = frame->bth.opcode;
		packet->qpn = bpf_ntohl(frame->bth.qpn) & PSN_MASK;
		packet->psn = psn & PSN_MASK;
		packet->padding = frame->bth.flags >> 4 & 3;
		packet->syndrome = view->headers.syndrome;
		packet->entropy = bpf_ntohs(frame->udp.from);
		packet->framing = view->framing;
		packet->extra_bytes = view->extra_bytes;
		packet->trailer = view->trailer;
		packet->sack = view->sack; /* or the uSIDs */
		packet->stamp_bytes = view->stamp_bytes;
		packet->frame_has_stamp = !!view->stamp_bytes;
		if (view->stamp_bytes)
			*STAMP(number) = arriving_stamp;
	} else {
		packet->other = (struct other_protocol){ from_port, to_port, protocol };
	}
	packet->hash = hash_fields(&hashings[0].fields, packet, from_port, to_port, protocol);
	return 0;
}
