/* The tc programs. They carry frames between the qdisc and the veths. */
#pragma once
#include "frames.h"
#include "records.h"

/* A clone has no owner. Sending that instead lets the frame's socket go on. */
INLINE int redirect_disowned(struct __sk_buff *skb, u32 ifindex)
{
	bpf_clone_redirect(skb, ifindex, 0);
	return TCX_DROP;
}

/* The host that a frame for the side network goes to, or 0. */
INLINE u32 side_destination(struct __sk_buff *skb)
{
	struct roce_frame *frame = frame_start(skb, sizeof(struct ethernet) + sizeof(struct ipv4));

	if (!frame || frame->ethernet.type != bpf_htons(TYPE_IPV4))
		return 0;
	u32 host = bpf_ntohl(frame->ip.to) - SIDE_NETWORK;

	return host < MAX_NODES ? host : 0;
}

/* Frames name only the receiver's queue pair. Hardware knows the sender's, and rxe's socket points to it. */
INLINE u32 sending_qpn(struct __sk_buff *skb)
{
	struct sock *socket = ((struct sk_buff *)bpf_cast_to_kern_ctx(skb))->sk;

	if (!socket)
		return 0;
	struct ib_qp *qp = socket->sk_user_data;

	return BPF_CORE_READ(qp, qp_num);
}

/* Where a host's frames enter its NIC. */
SEC("tc")
int from_host(struct __sk_buff *skb)
{
	struct roce_frame *frame = frame_start(skb, sizeof(*frame));
	/*
	 * A reliable queue pair's window bounds what it can queue, so its frames need no owner, and it can be
	 * destroyed while they are held. For other traffic the owner is the back-pressure.
	 */
	bool roce = frame && IS_ROCE(frame), windowed = roce && is_reliable(frame->bth.opcode);
	u32 side_host = side_destination(skb);
	union note note = {};

	if (side_host)
		return bpf_redirect_peer(PORT_IFINDEX + NODE(side_host)->nic.bus, 0);
	note.port = skb->ifindex - PORT_IFINDEX;
	note.kind = NOTE_FROM_HOST;
	note.own_qpn = roce ? sending_qpn(skb) : 0;
	note.edits = windowed ? 0 : EDIT_DISOWN;
	COPY_NOTE(skb->cb, note.words);
	return windowed ? redirect_disowned(skb, CLOCK_IFINDEX) : bpf_redirect(CLOCK_IFINDEX, 0);
}

INLINE void return_token(struct __sk_buff *skb)
{
	union note token = {};

	token.kind = NOTE_TOKEN;
	COPY_NOTE(skb->cb, token.words);
	bpf_clone_redirect(skb, CLOCK_IFINDEX, 0);
}

/* Skips the notes of any frames that the kernel dropped on the way here. */
INLINE bool take_note(u32 frame, union note *note)
{
	bool found = false;

#pragma nounroll
	for (u32 tries = 0; !found && tries < COUNT(outbox.slots) && outbox.taken != outbox.written; tries++) {
		found = AT(outbox.slots, outbox.taken)->frame == frame;
		*note = AT(outbox.slots, outbox.taken)->note;
		outbox.taken++;
	}
	return found;
}

/* Where frames leave the qdisc, for a link's veth or for a host. */
SEC("tc")
int transmit(struct __sk_buff *skb)
{
	union note note = {};

	if (!take_note(skb->cb[0], &note))
		return TCX_DROP;
	struct port *port = PORT(note.port);
	u32 ifindex = PORT_IFINDEX + note.port;
	u8 edits = note.edits;

	if (note.kind == NOTE_TO_HOST) {
		edit_frame(skb, edits);
		return bpf_redirect_peer(ifindex, 0);
	}
	if (note.kind == NOTE_CROSSING) {
		edit_frame(skb, edits);
		address_link(skb, port);
	} else {
		return_token(skb);
		if (note.kind == NOTE_MAKE_PAUSE) {
			write_pause(skb, port, note.pause.enabled, note.pause.paused);
		} else {
			write_cnp(skb, note.cnp.from, note.cnp.to, note.cnp.qpn);
			address_link(skb, port);
		}
		note.kind = NOTE_CROSSING;
		note.frame.lane = note.frame.hops = 0;
	}
	note.edits &= USER_HIT;
	COPY_NOTE(skb->cb, note.words);
	return edits & EDIT_DISOWN ? redirect_disowned(skb, ifindex) : bpf_redirect(ifindex, 0);
}

/* The far end of every link. */
SEC("tc")
int receive(struct __sk_buff *skb)
{
	union note note;

	COPY_NOTE(note.words, skb->cb);
	note.port = skb->ifindex - PORT_IFINDEX;
	u32 sender = PORT(note.port)->set.peer;

	if (note.kind != NOTE_CROSSING)
		note.kind = NOTE_FOREIGN;
	if (PORT(sender)->set.captured)
		capture_frame(skb, sender, note.kind ? arrival_of(&note) : fabric_time(bpf_ktime_get_ns()));
	if (skb->protocol == bpf_htons(TYPE_LLDP))
		return TCX_PASS; /* to the agent */
	COPY_NOTE(skb->cb, note.words);
	return bpf_redirect(CLOCK_IFINDEX, 0);
}
