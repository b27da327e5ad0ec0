/*
 * Everything that the fabric knows. Python reads these layouts from the object's BTF, fills in the
 * settings and reads the counters, all through one mapping of .bss.
 *
 * The qdisc writes state under its lock, so it needs no atomics. Times are fabric picoseconds and rates
 * are fabric kb/s. Number 0 of every table means "none".
 */
#pragma once
#include "congestion/congestion.h"
#include "core/counters.h" /* made from testbed/scenario/counters.py */
#include "core/note.h"
#include "congestion/window.h"
#include "core/wire.h"

#define NEVER (~0ULL)

enum limits {
	PRIORITIES = 8,
	MAX_NODES = 512,
	MAX_PORTS = 4096,
	MAX_GROUPS = 4096,
	MAX_GROUP_PORTS = 64,
	MAX_HOPS = 16,
	MAX_LANES = 16384,
	MAX_PACKETS = 1 << 18,
	MAX_FAULTS = 1024,
	MAX_CHANGES = 1 << 15,
	CLOCK_IFINDEX = 100,
	PORT_IFINDEX = 1000, /* plus the port's number */
	ALPHA_ONE = 1 << 16,
};

enum packet_flag {
	IN_USE = 1,
	ROCE = 2,
	ECN_CAPABLE = 4,
	CONGESTED = 8,
	ACK_REQUEST = 16,
	LOSSLESS = 32,
	PAUSE = 64,
};

enum framing { FRAMED_IPV6 = 1, FRAMED_SRV6 = 2, FRAMED_V1 = 4, FRAMED_CREDITS = 8 };
/* Why selective repeat has a packet. */
enum keeping { KEPT = 1, LOST = 2, RESENT = 4, FRAME_AWAY = 8, HELD = 16 };
enum routing { ROUTING_ecmp, ROUTING_flowlet, ROUTING_adaptive, ROUTING_spray, ROUTING_srv6 };

/* What one node has read from a frame's headers. The frame itself is under the same number in `frames`. */
struct packet {
	u64 arrival; /* or, of a kept packet, when it was last sent */
	u32 next;
	u32 hash, qpn, own_qpn, psn;
	u16 length, from, to;
	u16 in_port, out_port, lane;
	u8 flags, edits, dscp, priority, ttl, hops, opcode, syndrome;
	u16 rework, entropy;
	u8 framing, keeping, extra_bytes; /* beyond those of RoCE v2 over IPv4 */
	u8 ttl_spent; /* like the edits, this is not in the frame yet */
	struct trailer trailer;
	union {
		u16 quanta[PRIORITIES], usids[MAX_USIDS];
		struct report report;
	};
};

struct fifo {
	u32 head, tail;
};

struct class_settings {
	u64 reserve;
	u32 alpha;
	u32 cost; /* inverse of the ETS weight; 0 for strict priority */
};

/* One priority's queue towards the wire. */
struct egress {
	struct fifo packets;
	struct fifo lanes; /* those of a NIC that may send now */
	u64 bytes, lossy_bytes, virtual_time;
	u64 paused_until, pause_changed;
	u16 credit_limit;
	u8 lanes_turn;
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
	u16 node, peer, quanta, first_fault, program_fault, duplicate_fault;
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
	u8 backlog, paused, stormed, pausing, stuck, pause_news;
	u8 halted;
	struct port_counters count;
	struct egress egress[PRIORITIES];
	struct ingress ingress[PRIORITIES];
};

struct nic_settings {
	u64 cnp_interval, ack_interval, timeout;
	u32 ack_every;
	u16 bus;
	u8 ecn_capable, congestion_control, srv6, roce_v1, ipv6;
	u8 selective, keeps_order, paths;
	u64 rate; /* of all its ports */
	u64 reorder_buffer, reorder_window, probe_interval;
	struct window_settings window;
	union congestion_settings congestion;
};

struct pool {
	u64 size, used, peak;
};

/* Hosts come first, so that host n is node n. */
struct node {
	struct pool pools[2];
	u8 lossy_pool; /* 0 when all classes share one */
	u8 is_host, routing;
	u64 flowlet_gap, random, reorder_bytes;
	u16 slow_fault;
	struct nic_settings nic;
	struct nic_counters count;
	/* The one request that rxe is being timed on. */
	u64 asked_at;
	u32 asked_qpn, asked_psn;
};

struct group {
	u16 size, ports[MAX_GROUP_PORTS];
};

/* A queue pair has two lanes, for its requests and its responses, as they have separate PSNs. */
struct lane_key {
	u16 from, to;
	u32 qpn; /* the sender's */
	u32 responses;
};

struct lane_plan {
	u16 flow;
	u16 pinned[MAX_HOPS]; /* the port to leave by at each hop, or 0 */
};

struct resending {
	struct fifo kept;
	struct window_state window;
	u64 flying_bytes, newest_arrived; /* when the latest packet that is known to have arrived was sent */
	u16 next, reported, lost, since_asked;
	u8 probes, heard;
};

struct reordering {
	struct fifo held;
	u64 arrived[REPORT_SPAN / 64];
	u16 next;
};

struct paths {
	u64 skipped, retired; /* a bit for each */
	u8 turn, probed;
};

struct lane {
	struct lane_key key;
	struct lane_plan plan;
	u16 route[MAX_HOPS]; /* the ports that its last packets left by */
	struct fifo packets;
	u32 next;
	u16 port, request_lane, lost_at; /* the last link to lose one of its packets */
	u8 priority, dscp, scheduled, ask_next, has_data;
	u8 told_to_wait; /* the last response was an RNR NAK */
	u32 first_psn, queued_psn, highest_psn, acked_psn, since_asked;
	u64 sent_at, sent_wire_bytes, asked_at, heard_at, last_sample, last_psn_at;
	u32 peer_qpn, last_psn;
	u16 entropy;
	u8 selective, last_psn_recorded;
	union congestion_state congestion;
	struct resending sent;
	struct paths paths;
	/* At the receiving NIC. */
	struct reordering got;
	u32 expected_psn;
	u64 next_cnp;
	struct queue_pair_counters count;
};

enum fault_kind {
	FAULT_LOSS = 1,
	FAULT_BURST,
	FAULT_DROP,
	FAULT_MARK,
	FAULT_CORRUPT,
	FAULT_FEC,
	FAULT_DOWN,
	FAULT_MTU,
	FAULT_PROGRAM,
	FAULT_SLOW,
	FAULT_STUCK,
	FAULT_DUPLICATE,
};

struct fault {
	u64 start, end; /* since the origin */
	u64 random, hits;
	u64 chance;             /* of a loss, the start of a burst, or an uncorrectable codeword */
	u64 second_chance;      /* of the end of a burst, or a corrected codeword */
	u64 period, down_time;  /* of a flapping link */
	u64 rate, block;
	u32 mtu, psn, transmission, seen;
	u16 next, port, flow, first_lane;
	u8 kind, interleave, bad, roce_only;
};

enum change_kind { CHANGE_ROUTE = 1, CHANGE_FAULT_ON, CHANGE_FAULT_OFF };

struct change {
	u64 at; /* since the origin */
	u16 kind, node, host, value;
};

struct lateness {
	u64 count, total, worst;
};

struct engine {
	/* Settings */
	u64 epoch_ns, seed;
	u64 unhashed; /* the bits of the 5-tuple that ECMP leaves out */
	u64 lookahead; /* nothing that happens now can reach a host sooner than this */
	u64 origin, stop_at, sample_interval;
	u32 shift; /* log2 of how many times slower than the kernel's clock the fabric runs */
	u32 port_count, change_count;
	u8 changes_amended, hashes_qpn;
	/* State */
	u64 now; /* of the event in hand */
	u64 crossing_since_ns, sampled_at;
	u32 crossing, free_packets, packets_used, lanes_used, next_change, samples_taken, quiet_samples;
	u8 has_token, started, stopped;
	/* What the event in hand sends: a packet's frame, or the token. */
	u8 sending;
	u32 send_packet;
	union note send_note;
	struct packet made; /* what the token is to become */
	/* Counters */
	u64 from_hosts, overflows, samples_lost, captures_lost;
	struct lateness delivery, turnaround;
};

/*
 * The kernel does not let a qdisc write to a frame that it takes out of a map, so the notes of frames that
 * leave it go through this ring, in the same order, to `transmit`.
 */
struct outbox {
	volatile u32 written, taken;
	struct {
		u32 frame;
		union note note;
		struct packet packet; /* only for the token, or for rework */
		u8 has_packet;
	} slots[256]; /* well inside the kernel's backlog of 1000 */
};

struct engine engine;
struct outbox outbox;
struct node nodes[MAX_NODES];
struct port ports[MAX_PORTS];
struct packet packets[MAX_PACKETS];
struct lane lanes[MAX_LANES];
struct fault faults[MAX_FAULTS];
struct change changes[MAX_CHANGES];
struct group groups[MAX_GROUPS];
u16 routes[MAX_NODES * MAX_NODES]; /* node * MAX_NODES + host gives a group */

/* Unused types would be left out of the BTF that Python reads. */
struct {
	enum limits limits;
	enum packet_flag packet_flag;
	enum fault_kind fault_kind;
	enum change_kind change_kind;
	enum congestion_control congestion_control;
	enum edit edit;
	enum keeping keeping;
	enum routing routing;
} exported_enums;

#define NODE(n) AT(nodes, n)
#define PORT(n) AT(ports, n)
#define PACKET(n) AT(packets, n)
#define LANE(n) AT(lanes, n)
#define FAULT(n) AT(faults, n)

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

INLINE void note_lateness(struct lateness *lateness, u64 time)
{
	lateness->count++;
	lateness->total += time;
	lateness->worst = MAX(lateness->worst, time);
}
