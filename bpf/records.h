/* What the data path streams to the agent: samples for time series, and captured frames. */
#pragma once
#include "lanes.h"

enum { SAMPLES_PER_INTERVAL = 1000, QUIET_SAMPLES = 8, MAX_CAPTURE = 4400 };

/* Samples are told apart by their sizes. Each round has those that changed, and ends with its time. */
struct port_sample {
	u64 port, queue_bytes, tx_bytes, paused_time, pause_tx, buffer_drops, ecn_marked;
};

struct lane_sample {
	u32 lane, flow;
	u64 host, sent_bytes, arrived_bytes, rate, alpha;
};

_Static_assert(sizeof(struct port_sample) != sizeof(struct lane_sample), "samples need different sizes");

struct capture {
	u64 time;
	u32 port, length;
	u8 bytes[MAX_CAPTURE];
};

struct {
	struct port_sample port_sample;
	struct lane_sample lane_sample;
} exported_records;

#define RING(name, size)                            \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
		__uint(max_entries, size);          \
	} name SEC(".maps")

RING(samples, 4 << 20);
RING(captures, 16 << 20);

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct capture);
} capture_scratch SEC(".maps");

/* Waking the agent costs, so it is woken only when a ring fills up. Returns whether the record was lost. */
INLINE bool record(void *ring, void *data, u64 size)
{
	bool filling = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > 1 << 20;

	return bpf_ringbuf_output(ring, data, size, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Says whether the fields after the first differ from the last ones seen. */
INLINE bool sample_is_news(u64 *last, const u64 *fields, int count)
{
	u64 digest = 0;

	for (int i = 1; i < count; i++)
		digest = digest * 0x100000001b3 + fields[i];
	if (digest == *last)
		return false;
	*last = digest;
	return true;
}

STEP int sample_port(u32 number)
{
	struct port *port = PORT(number);
	struct port_sample sample = {
		.port = number,
		.queue_bytes = port->queued_bytes,
		.tx_bytes = port->count.tx_bytes,
		.paused_time = port->count.paused_time + (port->paused ? engine.now - port->paused_since : 0),
		.pause_tx = port->count.pause_tx,
		.buffer_drops = port->count.buffer_drops,
		.ecn_marked = port->count.ecn_marked,
	};

	if (port->set.is_bus || !sample_is_news(&port->last_sample, &sample.port, sizeof(sample) / 8))
		return 0;
	engine.quiet_samples = 0;
	engine.samples_lost += record(&samples, &sample, sizeof(sample));
	return 0;
}

STEP int sample_lane(u32 number)
{
	struct lane *lane = LANE(number);
	u64 moved = lane->count.sent_bytes + lane->count.arrived_bytes;

	if (!lane->plan.flow || moved == lane->last_sample)
		return 0;
	lane->last_sample = moved;
	lane_congestion(number, CONGESTION_ADVANCE, engine.now);
	struct lane_sample sample = {
		.lane = number,
		.flow = lane->plan.flow,
		.host = lane->key.from,
		.sent_bytes = lane->count.sent_bytes,
		.arrived_bytes = lane->count.arrived_bytes,
		.rate = lane->congestion.rate,
		.alpha = lane->congestion.alpha,
	};

	engine.samples_lost += record(&samples, &sample, sizeof(sample));
	return 0;
}

INLINE void sample_end_round(u64 time)
{
	u64 since = time - engine.origin;

	engine.sampled_at = time;
	engine.samples_lost += record(&samples, &since, sizeof(since));
}

/* An idle fabric is not sampled. This goes on, in step with the rounds before, when a frame comes. */
STEP int sample_resume(u64 time)
{
	u64 idle = beyond(time, engine.sampled_at);

	engine.quiet_samples = 0;
	sample_end_round(engine.sampled_at + idle - idle % engine.sample_interval);
	return timer_set(EVENTS, SAMPLE_TIMER, engine.sampled_at + engine.sample_interval);
}

STEP int sample_all(void)
{
	int number;

	engine.quiet_samples++;
	bpf_for(number, 1, engine.port_count + 1)
		sample_port(number);
	bpf_for(number, 1, engine.lanes_used + 1)
		sample_lane(number);
	sample_end_round(engine.now);
	if (engine.quiet_samples >= QUIET_SAMPLES)
		return timer_set(EVENTS, SAMPLE_TIMER, NEVER);
	/* A run that lasts far longer than expected must not drown in samples. */
	if (++engine.samples_taken % SAMPLES_PER_INTERVAL == 0)
		engine.sample_interval *= 2;
	return timer_set(EVENTS, SAMPLE_TIMER, engine.now + engine.sample_interval);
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
