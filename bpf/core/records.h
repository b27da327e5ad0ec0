/* What the data path streams to the agent: samples for time series, and captured frames. */
#pragma once
#include "switch/buffer.h"
#include "nic/lanes.h"

enum { SAMPLES_PER_INTERVAL = 1000, QUIET_SAMPLES = 8, MAX_CAPTURE = 4400 };

/* Samples are told apart by their sizes. Each round has those that changed, and ends with its time. */
struct port_sample {
	u64 port, queue_bytes, peak_queue_bytes, held_bytes, xoff_bytes, drop_threshold_bytes;
	u64 tx_bytes, paused_time, pause_tx, buffer_drops, ecn_marked, other_drops;
};

struct lane_sample {
	u64 lane, flow, host, qpn, sent_bytes, arrived_bytes, rate, alpha;
};

struct psn_sample {
	u64 flow, host, qpn, time, psn;
};

_Static_assert(sizeof(struct port_sample) > sizeof(struct lane_sample) &&
		       sizeof(struct lane_sample) > sizeof(struct psn_sample),
	       "samples need different sizes");

struct capture {
	u64 time;
	u32 port, length;
	u8 bytes[MAX_CAPTURE];
};

struct {
	struct port_sample port_sample;
	struct lane_sample lane_sample;
	struct psn_sample psn_sample;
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

/* The next interval begins with what is held now. */
INLINE void restart_watermarks(struct port *port)
{
	struct node *node = NODE(port->set.node);
	struct watermark *lossless = &port->lossless_mark, *lossy = &port->lossy_mark;
	struct ingress *held = AT(port->ingress, lossless->priority);
	struct class_settings *lossy_class = AT(port->set.classes, lossy->priority);

	port->deepest_since_sample = port->queued_bytes;
	lossless->bytes = held->bytes + held->headroom_bytes;
	lossless->threshold = xoff_threshold(port, &node->pools[0], AT(port->set.classes, lossless->priority));
	lossy->bytes = AT(port->egress, lossy->priority)->lossy_bytes;
	lossy->threshold = lossy_class->reserve + dynamic_threshold(AT(node->pools, node->lossy_pool), lossy_class);
}

STEP int sample_port(u32 number)
{
	struct port *port = PORT(number);
	struct port_counters *count = &port->count;
	struct port_sample sample = {
		.port = number,
		.queue_bytes = port->queued_bytes,
		.peak_queue_bytes = port->deepest_since_sample,
		.held_bytes = port->lossless_mark.bytes,
		.xoff_bytes = port->lossless_mark.bytes ? port->lossless_mark.threshold : 0,
		.drop_threshold_bytes = port->lossy_mark.bytes ? port->lossy_mark.threshold : 0,
		.tx_bytes = count->tx_bytes,
		.paused_time = count->paused_time + (port->paused ? engine.now - port->paused_since : 0),
		.pause_tx = count->pause_tx,
		.buffer_drops = count->buffer_drops,
		.ecn_marked = count->ecn_marked,
		.other_drops = count->injected_drops + count->watchdog_drops + count->no_route_drops + count->ttl_drops,
	};

	if (sample.peak_queue_bytes | sample.held_bytes)
		restart_watermarks(port);
	if (port->set.is_bus || !sample_is_news(&port->last_sample, &sample.port, sizeof(sample) / 8))
		return 0;
	engine.quiet_samples = 0;
	engine.samples_lost += record(&samples, &sample, sizeof(sample));
	return 0;
}

STEP int sample_last_psn(u32 number)
{
	struct lane *lane = LANE(number);
	struct psn_sample sample = {
		.flow = lane->plan.flow,
		.host = lane->key.from,
		.qpn = lane->key.qpn,
		.time = beyond(lane->last_psn_at, engine.origin),
		.psn = (lane->last_psn - lane->first_psn) & PSN_MASK,
	};

	if (lane->last_psn_at && !lane->last_psn_recorded)
		engine.samples_lost += record(&samples, &sample, sizeof(sample));
	lane->last_psn_recorded = true;
	return 0;
}

/* Samples alone would miss go-back-N's saw teeth, so both sides of every jump and every long gap are recorded. */
STEP int follow_psn(u32 sent)
{
	struct packet *packet = PACKET(sent);
	struct lane *lane = LANE(packet->lane);

	if (!is_reliable(packet->opcode) || is_acknowledgement(packet->opcode) || packet->opcode == READ_REQUEST)
		return 0;
	bool in_step = packet->psn == ((lane->last_psn + 1) & PSN_MASK) &&
		       engine.now - lane->last_psn_at <= engine.sample_interval;

	if (!in_step)
		sample_last_psn(packet->lane);
	lane->last_psn = packet->psn;
	lane->last_psn_at = engine.now;
	lane->last_psn_recorded = false;
	return in_step ? 0 : sample_last_psn(packet->lane);
}

STEP int sample_lane(u32 number)
{
	struct lane *lane = LANE(number);
	u64 moved = lane->count.sent_bytes + lane->count.arrived_bytes;

	if (moved == lane->last_sample)
		return 0;
	lane->last_sample = moved;
	lane_congestion(number, CONGESTION_ADVANCE, engine.now);
	struct lane_sample sample = {
		.lane = number,
		.flow = lane->plan.flow,
		.host = lane->key.from,
		.qpn = lane->key.qpn,
		.sent_bytes = lane->count.sent_bytes,
		.arrived_bytes = lane->count.arrived_bytes,
		.rate = lane->congestion.rate,
		.alpha = lane->congestion.alpha,
	};

	engine.samples_lost += record(&samples, &sample, sizeof(sample));
	return sample_last_psn(number);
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
