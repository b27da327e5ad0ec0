/* A port of a switch or a NIC, with its settings, its queues and its counters. The headers in link/ and switch/ act
 * on these structs. */
#pragma once
#include "core/engine.h"

struct class_settings {
	u64 reserve;
	u32 alpha;
	u32 cost; /* inverse of the ETS weight; 0 for strict priority */
};

/* One priority's queue towards the wire. */
struct egress {
	struct fifo packets;
	struct fifo senders; /* the send states of a NIC that may send now */
	u64 bytes, lossy_bytes, virtual_time;
	u64 paused_until, pause_changed;
	u32 copy; /* made by a duplicate fault, and next to leave */
	u16 copies_due, credit_limit;
	u8 senders_turn;
	struct egress_counters count;
};

/* The buffer held by lossless packets that came in by one port with one priority. */
struct ingress {
	u64 bytes, headroom_bytes;
	u64 deepest_bytes; /* the longest queue that they joined since the last pause, */
	u16 deepest_port;  /* and where it is */
	u16 blamed_port;   /* the port that was the deepest at most pauses */
	u32 blame_votes;
	u64 arrived_bytes;
	u16 credits_told;
	struct ingress_counters count;
};

struct port_settings {
	u64 rate, delay; /* a rate of 0 takes no time */
	u64 xoff, xon;   /* with an xoff of 0, thresholds are dynamic and xon is the distance below them */
	u64 headroom, credits, trim_above;
	u64 kmin, kmax, pmax;
	u64 detect, restore;
	u16 node, peer, quanta, first_fault, program_fault;
	u16 mac[3];
	u8 is_bus; /* not a link: the way between a NIC and its host */
	u8 lossless; /* a bit for each priority */
	u8 ecn, storm_forwards, captured;
	u8 priority_of[64];
	struct class_settings classes[PRIORITIES];
};

/* The fullest that any priority has been since the last sample, and what it was allowed then. */
struct watermark {
	u64 bytes, threshold;
	u8 priority;
};

struct port {
	struct port_settings set;
	struct fifo wire; /* on their way to this port */
	u64 busy_until, queued_bytes, virtual_time, refresh_at, paused_since, random, last_sample;
	u64 deepest_since_sample;
	struct watermark lossless_mark, lossy_mark;
	u32 owned; /* queued packets whose socket waits for them to leave */
	/* A bit for each priority. */
	u8 backlog, paused, stormed, pausing, stuck, flow_control_due;
	u8 halted;
	struct port_counters count;
	struct egress egress[PRIORITIES];
	struct ingress ingress[PRIORITIES];
};

struct port ports[MAX_PORTS];
#define PORT(n) AT(ports, n)
