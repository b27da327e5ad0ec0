/* A port of a switch or a NIC, with its settings, its queues and its counters. The headers in link/ and switch/ act
 * on these structs. */
#pragma once
#include "core/engine.h"

/* Random early detection: no packet is picked up to kmin, a share that rises to pmax at kmax, and all beyond. */
struct red {
	u64 pmax;
	u32 kmin, kmax;
	u8 on;
};

struct class_settings {
	u64 reserve;
	u64 rate, limit; /* of its egress queue; 0 is none */
	u64 detect, restore; /* its watchdog's; 0 is none */
	struct red ecn, wred;
	u8 storm_forwards, ignores_empty;
	u32 alpha;
	u32 cost; /* inverse of the ETS weight; 0 for strict priority */
};

/* One priority's queue towards the wire. */
struct egress {
	struct fifo packets;
	struct fifo senders; /* the send states of a NIC that may send now */
	u64 bytes, lossy_bytes, virtual_time;
	u64 paused_until, pause_changed, shaped_until;
	u64 backlog_since; /* kept only for a watchdog */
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
	u64 latency, pause_response;
	u16 cell; /* 0 if the buffer counts bytes */
	u16 vlan;
	u16 node, peer, quanta, first_fault, program_fault;
	u16 mac[3];
	u8 is_bus; /* not a link: the way between a NIC and its host */
	u8 lossless; /* a bit for each priority */
	u8 first_pool; /* of its slice of the node's buffer */
	u8 tag_bytes; /* that its link adds to a frame, and that a packet's length leaves out */
	u8 captured, has_watchdog, limits_queues, shares_headroom, holds_until_sent, has_pipeline;
	u8 peer_cuts_through, reads_pcp;
	u8 priority_of[64];
	struct class_settings classes[PRIORITIES];
};

/* The fullest that any priority has been since the last sample, and what it was allowed then. */
struct watermark {
	u64 bytes, threshold;
	u8 priority;
};

/* Buffer that is charged to a port: to its ingress if lossless, or else to its egress. */
struct charge {
	u16 port, bytes;
	u8 priority, lossless;
};

struct port {
	struct port_settings set;
	struct fifo wire; /* on their way to this port */
	struct fifo pipeline; /* arrived, and not yet queued */
	struct fifo pauses; /* arrived, and not yet obeyed */
	struct charge leaving; /* of the frame on the link, under holds_until_sent */
	u64 busy_until, queued_bytes, virtual_time, refresh_at, paused_since, random, last_sample;
	u64 deepest_since_sample;
	struct watermark lossless_mark, lossy_mark;
	u32 owned; /* queued packets whose socket waits for them to leave */
	/* A bit for each priority. */
	u8 backlog, paused, shaped, stormed, pausing, stuck, flow_control_due;
	u8 halted;
	struct port_counters count;
	struct egress egress[PRIORITIES];
	struct ingress ingress[PRIORITIES];
};

struct port ports[MAX_PORTS];
#define PORT(n) AT(ports, n)

/* The node at the other end of a port's link. */
INLINE u32 far_node(u32 port)
{
	return PORT(PORT(port)->set.peer)->set.node;
}

/* A bit for each priority that may not send now. */
INLINE u8 held_priorities(struct port *port)
{
	return port->halted ? 0xff : (port->paused & ~port->stormed) | port->shaped;
}

/* How long after its arrival the last bit of a frame from this port comes. Only a cut-through switch waits for none. */
INLINE u64 time_left_to_arrive(struct port *sender, u32 length)
{
	return sender->set.peer_cuts_through ? time_for(beyond(length, MIN_FRAME), sender->set.rate) : 0;
}
