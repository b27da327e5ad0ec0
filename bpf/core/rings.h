/* The two ring buffers through which the data path streams to the agent. One has the records of samples.h, and the
 * other has captured frames. */
#pragma once
#include "core/engine.h"

enum { MAX_CAPTURE = 4400 };

struct capture {
	u64 time;
	u32 port, length;
	u8 bytes[MAX_CAPTURE];
};

MAP(samples, RINGBUF, 4 << 20);
MAP(captures, RINGBUF, 16 << 20);

MAP(capture_scratch, PERCPU_ARRAY, 1, __type(key, u32); __type(value, struct capture));

/* Waking the agent costs, so it is woken only when a ring fills up. Returns whether the record was lost. */
INLINE bool record(void *ring, void *data, u64 size)
{
	bool filling = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > 1 << 20;

	return bpf_ringbuf_output(ring, data, size, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

INLINE void capture_frame(struct __sk_buff *skb, u32 port, u64 time)
{
	u32 zero = 0;
	struct capture *capture = bpf_map_lookup_elem(&capture_scratch, &zero);
	u64 length = skb->len;

	barrier_var(length);
	if (!capture || length < 1 || length > MAX_CAPTURE || bpf_skb_load_bytes(skb, 0, capture->bytes, length))
		return;
	capture->time = time;
	capture->port = port;
	capture->length = length;
	if (record(&captures, capture, sizeof(*capture) - MAX_CAPTURE + length))
		__sync_fetch_and_add(&engine.captures_lost, 1);
}
