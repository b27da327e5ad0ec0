/*
 * The faults that a scenario injects. A new kind needs a value in fault_kind, any fields in struct fault, and a case
 * in fault_loses. A link's faults act at its receiving end, because a sender that saw its own packet dropped would
 * fail the queue pair at once.
 */
#pragma once
#include "link/pfc.h"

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
EXPORT(enum, fault_kind);

struct fault {
	u64 start, end; /* since the origin */
	u64 random, hits;
	u64 chance;             /* of a loss, the start of a burst, or an uncorrectable codeword */
	u64 second_chance;      /* of the end of a burst, or a corrected codeword */
	u64 period, down_time;  /* of a flapping link */
	u64 rate, block;
	u32 mtu, psn, transmission, seen, first_serial;
	u16 next, port, flow;
	u8 kind, interleave, bad, roce_only;
};

struct fault faults[MAX_FAULTS];
#define FAULT(n) AT(faults, n)

enum { CODEWORD_BITS = 5140 }; /* the data in one RS(544,514) codeword */

INLINE bool fault_is_active(struct fault *fault, u64 time)
{
	u64 since = time - engine.origin;

	if (time < engine.origin || since < fault->start || since >= fault->end)
		return false;
	return !fault->period || (since - fault->start) % fault->period < fault->down_time;
}

/* Codewords are interleaved in blocks, and one that is beyond repair costs every frame in its block. */
STEP int fec_loses(u32 number, u32 length)
{
	struct fault *fault = FAULT(number);
	struct port *sender = PORT(fault->port);
	u64 block_time = time_for(CODEWORD_BITS * fault->interleave, sender->set.rate) / 8;
	u64 last = engine.now / block_time;
	u64 first = (engine.now - time_for(length + 4, sender->set.rate)) / block_time;
	bool lost = first == fault->block && fault->bad;

	fault->block = MAX(fault->block, first - 1);
	bpf_repeat(64) {
		if (fault->block >= last)
			break;
		fault->block++;
		fault->bad = false;
		bpf_repeat(fault->interleave) {
			u64 luck = draw(&fault->random);

			if (luck < fault->chance) {
				sender->count.fec_uncorrected++;
				fault->bad = true;
			} else if (luck < fault->chance + fault->second_chance) {
				sender->count.fec_corrected++;
				fault->hits++;
			}
		}
		lost |= fault->bad;
	}
	return lost;
}

/* PSNs count from the first of the first queue pair to come this way: of the flow, if one is named. */
INLINE bool fault_picks(struct fault *fault, struct packet *packet)
{
	struct send_state *sender = SEND_STATE(packet->send_state);

	if (!packet->send_state || !sender->totals.has_data || is_acknowledgement(packet->opcode))
		return false;
	if (fault->flow && sender->totals.flow != fault->flow)
		return false;
	fault->first_serial = fault->first_serial ?: sender->totals.serial;
	return sender->totals.serial == fault->first_serial &&
	       ((packet->psn - sender->first_psn) & PSN_MASK) == fault->psn && ++fault->seen == fault->transmission;
}

/* Applies one fault to an arriving packet, and says whether that is lost. */
STEP int fault_loses(u32 number, u32 arriving)
{
	struct fault *fault = FAULT(number);
	struct packet *packet = PACKET(arriving);
	struct port_counters *count = &PORT(fault->port)->count;
	bool lost = false;

	if (!fault_is_active(fault, engine.now))
		return false;
	if (fault->roce_only && !(packet->flags & ROCE))
		return false;
	if (packet->flags & PAUSE)
		return fault->kind == FAULT_DOWN;
	switch (fault->kind) {
	case FAULT_LOSS:
		lost = draw(&fault->random) < fault->chance;
		break;
	case FAULT_BURST:
		if (draw(&fault->random) < (fault->bad ? fault->second_chance : fault->chance))
			fault->bad = !fault->bad;
		lost = fault->bad;
		break;
	case FAULT_DROP:
		lost = fault_picks(fault, packet);
		break;
	case FAULT_MARK:
		if (fault_picks(fault, packet) && packet->flags & ECN_CAPABLE) {
			packet->flags |= CONGESTED;
			packet->edits |= EDIT_CE;
			fault->hits++;
		}
		break;
	case FAULT_CORRUPT:
		if (fault_picks(fault, packet)) {
			packet->edits |= packet->edits & CORRUPTED ? 0 : EDIT_CORRUPT | CORRUPTED;
			fault->hits++;
		}
		break;
	case FAULT_FEC:
		lost = fec_loses(number, packet->length);
		break;
	case FAULT_DOWN:
		lost = true;
		count->link_down_drops++;
		break;
	case FAULT_MTU:
		lost = packet->length > fault->mtu + sizeof(struct ethernet);
		count->mtu_drops += lost;
		break;
	case FAULT_PROGRAM:
		lost = packet->edits & USER_DROP;
		fault->hits += !lost && packet->edits & USER_HIT;
		break;
	}
	fault->hits += lost;
	count->injected_drops += lost;
	if (lost) {
		SEND_STATE(packet->send_state)->totals.count.injected_drops++;
		SEND_STATE(packet->send_state)->totals.lost_at = fault->port;
	}
	return lost;
}

/* Only the sending end can make a second frame. */
STEP int fault_consider_duplicating(u32 sender, u32 number)
{
	struct fault *fault = FAULT(PORT(sender)->set.duplicate_fault);
	bool twice = fault_is_active(fault, engine.now) && draw(&fault->random) < fault->chance;

	PACKET(number)->rework |= twice ? REWORK_DUPLICATE : 0;
	PORT(sender)->count.duplicated += twice;
	fault->hits += twice;
	return 0;
}

/* Applies the faults of the port that sent the packet. */
STEP int faults_lose(u32 sender, u32 arriving)
{
	u32 number = PORT(sender)->set.first_fault;

	bpf_repeat(MAX_FAULTS) {
		if (!number)
			break;
		if (fault_loses(number, arriving))
			return true;
		number = FAULT(number)->next;
	}
	return false;
}

/* Turns a fault of a NIC on or off. It names one of the host's ports. */
STEP int fault_switch(u32 number, u32 on)
{
	struct fault *fault = FAULT(number);
	struct port *port = PORT(fault->port);
	struct node *host = NODE(port->set.node);
	struct port *bus = PORT(host->nic.bus);

	if (fault->kind == FAULT_SLOW) {
		bus->set.rate = on ? fault->rate : 0;
		host->slow_fault = on ? number : 0;
		return 0;
	}
	fault->hits += on;
	bus->halted = on;
	port->stuck = on && !port->set.credits ? port->set.lossless : 0;
	port->flow_control_due |= port->set.lossless;
	port_wake(host->nic.bus);
	return port_wake(fault->port);
}
