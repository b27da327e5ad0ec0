/*
 * The fabric's sizes, its clock, and the state that belongs to no port or node. Python reads every table's layout
 * from the object's BTF, fills in the settings and reads the counters, all through one mapping of .bss. The qdisc
 * writes state under its lock, so it needs no atomics. Times are fabric picoseconds and rates are fabric kb/s.
 * Number 0 of every table means "none".
 */
#pragma once
#include "core/counters.h" /* made from testbed/scenario/counters.py */
#include "core/packet.h"

enum limits {
	MAX_NODES = 2048,
	MAX_PORTS = 8192,
	MAX_GROUPS = 16384,
	MAX_GROUP_PORTS = 64,
	MAX_HOPS = 16,
	MAX_SEND_STATES = 32768,
	USUAL_PACKETS = 1 << 18, /* the agent can make the store of packets larger, */
	MAX_PACKETS = 1 << 21,   /* up to this */
	MAX_FAULTS = 1024,
	MAX_CHANGES = 1 << 17,
	CLOCK_IFINDEX = 100,
	PORT_IFINDEX = 1000, /* plus the port's number */
	ALPHA_ONE = 1 << 16,
};
EXPORT(enum, limits);

struct lateness {
	u64 count, total, worst;
};

struct engine {
	/* Settings */
	u64 epoch_ns;
	u64 lookahead; /* nothing that happens now can reach a host sooner than this */
	u64 origin, stop_at, sample_interval;
	u32 shift; /* log2 of how many times slower than the kernel's clock the fabric runs */
	u32 port_count, change_count, route_width; /* the last is one more than there are nodes */
	u8 changes_amended;
	/* State */
	u64 now; /* of the event in hand */
	u64 crossing_since_ns, sampled_at;
	u32 crossing, free_packets, packets_used, send_states_used, next_change, samples_taken, quiet_samples;
	u32 lowest_free_state, last_serial; /* no send state below the first is free */
	u8 has_token, started, stopped, has_notices, has_stock_rxe;
	/* What the event in hand sends: a packet's frame, or the token. */
	u8 sending;
	u32 send_packet, copy_awaiting_frame;
	union metadata send_metadata;
	struct packet made; /* what the token is to become */
	/* Counters */
	u64 from_hosts, overflows, state_overflows, samples_lost, captures_lost;
	struct lateness delivery, turnaround;
};

struct engine engine;

/* The only two places where the data path meets the kernel's clock. */
INLINE u64 fabric_time(u64 kernel_ns)
{
	return (kernel_ns - engine.epoch_ns) * 1000 >> engine.shift;
}

INLINE u64 kernel_time(u64 time)
{
	return engine.epoch_ns + ((time << engine.shift) + 999) / 1000;
}

INLINE u64 time_for(u64 bytes, u64 rate)
{
	return rate ? bytes * 8000000000 / rate : 0;
}

INLINE u64 wire_bytes(u32 length)
{
	return MAX(length, MIN_FRAME) + FRAME_OVERHEAD;
}

INLINE void record_lateness(struct lateness *lateness, u64 time)
{
	lateness->count++;
	lateness->total += time;
	lateness->worst = MAX(lateness->worst, time);
}
