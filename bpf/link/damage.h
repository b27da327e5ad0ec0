/* Whether a user's program has damaged a frame. It has if the frame is RoCE, and its ICRC no longer holds. */
#pragma once
#include "core/reframing.h"
#include "link/faults.h"

/* In memory, so that the verifier need not follow each value through the loop. */
u32 icrc_so_far;

STEP int icrc_add_word(u32 word)
{
	for (int byte = 0; byte < 4; byte++)
		icrc_so_far = crc_step(icrc_so_far, word >> 8 * byte);
	return 0;
}

STEP int icrc_is_wrong(struct __sk_buff *skb)
{
	union network_headers headers = { .bytes = {} };
	u32 offset = ETHERNET_BYTES, word = 0;
	int turn;

	bpf_skb_load_bytes(skb, offset, &headers, sizeof(headers));
	if (headers.bytes[0] >> 4 == 6 && headers.v6.ip.to[0] == bpf_htonl(USID_BLOCK)) {
		offset += sizeof(struct ipv6);
		bpf_skb_load_bytes(skb, offset, &headers, sizeof(headers));
	}
	bool v4 = headers.bytes[0] >> 4 == 4;
	u32 length = v4 ? V4_BYTES : V6_BYTES, words = MIN(transport_bytes(&headers, length), MAX_FRAME) / 4;

	if ((v4 ? headers.v4.ip.protocol : headers.v6.ip.next) != PROTOCOL_UDP ||
	    (v4 ? headers.v4.udp.to : headers.v6.udp.to) != bpf_htons(ROCE_PORT))
		return false;
	icrc_so_far = icrc_after(&headers, length);
	bpf_for(turn, 0, words) {
		if (bpf_skb_load_bytes(skb, offset + length + 4 * turn, &word, sizeof(word)))
			return true;
		if (turn + 1 < words) /* the byte with FECN and BECN counts as all ones */
			icrc_add_word(turn == 1 ? word | 0xff : word);
	}
	return word != ~icrc_so_far;
}

/* For a frame that has just crossed the link of `sender`, and passed its program. */
INLINE void damage_check(struct __sk_buff *skb, union metadata *metadata, u32 sender)
{
	if ((metadata->edits & (USER_HIT | CORRUPTED)) != USER_HIT || !icrc_is_wrong(skb))
		return;
	metadata->edits |= CORRUPTED;
	count_damage(sender, metadata->frame.send_state);
}
