/* The two ring buffers through which the data path streams to the agent. One has the records of samples.h, and the
 * other has captured frames. */
#pragma once
#include "core/engine.h"

enum { MAX_CAPTURE = 4400 };
enum { TYPE_VLAN = 0x8100, TAG_BYTES = 4, PCP_SHIFT = 13, ADDRESS_BYTES = 12 };

struct capture {
	u64 time;
	u32 port, length;
	u8 bytes[MAX_CAPTURE];
};

MAP(samples, RINGBUF, 16 << 20); /* one round of the largest fabric may take half */
MAP(captures, RINGBUF, 16 << 20);

MAP(capture_scratch, PERCPU_ARRAY, 1, __type(key, u32); __type(value, struct capture));

/* Waking the agent costs, so it is woken only when a ring fills up. Returns whether the record was lost. */
INLINE bool record(void *ring, void *data, u64 size)
{
	bool filling = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > 1 << 20;

	return bpf_ringbuf_output(ring, data, size, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* The kernel keeps a VLAN tag beside its frame, so the tag is put back in its place after the addresses. */
INLINE void capture_frame(struct __sk_buff *skb, u32 port, u64 time)
{
	u32 zero = 0;
	struct capture *capture = bpf_map_lookup_elem(&capture_scratch, &zero);
	u64 length = skb->len, tag_bytes = skb->vlan_present ? TAG_BYTES : 0;
	u16 tag[2] = { bpf_htons(TYPE_VLAN), bpf_htons(skb->vlan_tci) };

	barrier_var(length);
	if (!capture || length < 1 || length > MAX_CAPTURE - TAG_BYTES ||
	    bpf_skb_load_bytes(skb, 0, capture->bytes + tag_bytes, length))
		return;
	if (tag_bytes) {
		bpf_skb_load_bytes(skb, 0, capture->bytes, ADDRESS_BYTES);
		__builtin_memcpy(capture->bytes + ADDRESS_BYTES, tag, sizeof(tag));
	}
	length += tag_bytes;
	capture->time = time;
	capture->port = port;
	capture->length = length;
	if (record(&captures, capture, sizeof(*capture) - MAX_CAPTURE + length))
		__sync_fetch_and_add(&engine.captures_lost, 1);
}
