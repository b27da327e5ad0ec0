/*
 * The faults that a scenario injects. A new kind needs a value in fault_kind, any fields in struct fault, and a case
 * in fault_loses. A link's faults act at its receiving end, because a sender that saw its own packet dropped would
 * fail the queue pair at once. Every fault of a port sees every packet, so their order does not matter.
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
	u64 severity;           /* the bit error ratio, as a chance */
	u64 rate, block;
	u32 mtu, psn, transmission, seen, first_serial;
	u16 next, port, flow;
	u8 kind, interleave, bad, roce_only, reliable_only;
};

struct fault faults[MAX_FAULTS];
#define FAULT(n) AT(faults, n)

/* What a loop over faults has found so far. The verifier would follow every value of a local variable. */
u64 fault_scratch;

/* Loops over the numbers of the faults that are chained to a port. */
#define for_each_fault(number, port)                                                       \
	u32 number = 0;                                                                    \
	bpf_repeat(MAX_FAULTS)                                                             \
		if (!(number = number ? FAULT(number)->next : PORT(port)->set.first_fault)) \
			break;                                                             \
		else

enum { CODEWORD_BITS = 5140 }; /* the data in one RS(544,514) codeword */

INLINE bool fault_is_active(struct fault *fault, u64 time)
{
	u64 since = time - engine.origin;

	if (time < engine.origin || since < fault->start || since >= fault->end)
		return false;
	return !fault->period || (since - fault->start) % fault->period < fault->down_time;
}

STEP int port_has_fault(u32 port, u32 kind)
{
	for_each_fault(number, port)
		if (FAULT(number)->kind == kind && fault_is_active(FAULT(number), engine.now))
			return true;
	return false;
}

/* A link has one bit error ratio at a time: the worst among its faults that are on. */
STEP int fec_is_outdone(u32 asking)
{
	struct fault *fault = FAULT(asking);

	for_each_fault(number, fault->port) {
		struct fault *other = FAULT(number);

		if (other->kind == FAULT_FEC && fault_is_active(other, engine.now) &&
		    (other->severity > fault->severity || (other->severity == fault->severity && number < asking)))
			return true;
	}
	return false;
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

/* The packet goes on, and the NIC that gets it will find its ICRC wrong. */
INLINE void count_damage(u32 sender, u32 send_state)
{
	PORT(sender)->count.damaged++;
	SEND_STATE(send_state)->totals.lost_at = sender;
}

/* Applies one fault to an arriving packet, and says whether it would lose that. */
STEP int fault_loses(u32 number, u32 arriving)
{
	struct fault *fault = FAULT(number);
	struct packet *packet = PACKET(arriving);
	bool lost = false;

	if (!fault_is_active(fault, engine.now))
		return false;
	if (fault->roce_only && !(packet->flags & ROCE))
		return false;
	if (fault->reliable_only && !is_reliable(packet->opcode) && !is_between_nics(packet->opcode))
		return false;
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
		if (!fault_picks(fault, packet))
			break;
		fault->hits++;
		if (!(packet->edits & CORRUPTED)) {
			packet->edits |= EDIT_CORRUPT | CORRUPTED;
			count_damage(fault->port, packet->send_state);
		}
		break;
	case FAULT_FEC:
		lost = !fec_is_outdone(number) && fec_loses(number, packet->length);
		break;
	case FAULT_DOWN:
		lost = true;
		break;
	case FAULT_MTU:
		lost = packet->length > fault->mtu + sizeof(struct ethernet);
		break;
	case FAULT_PROGRAM:
		lost = packet->edits & USER_DROP;
		fault->hits += !lost && packet->edits & USER_HIT;
		break;
	}
	fault->hits += lost;
	return lost;
}

/*
 * A link that is down loses pause frames, but lets credit updates through. That stands for what real ports do: they
 * discard what waits for a dead link, and start with fresh credit when it is back.
 */
INLINE bool faults_lose_flow_control(u32 sender, struct packet *frame)
{
	bool lost = !(frame->framing & FRAMED_CREDITS) && port_has_fault(sender, FAULT_DOWN);

	PORT(sender)->count.pause_lost += lost;
	return lost;
}

/* Applies the faults of the port that sent the packet. If several lose it, the port still counts one loss. */
STEP int faults_lose(u32 sender, u32 arriving)
{
	struct port *port = PORT(sender);
	struct packet *packet = PACKET(arriving);

	if (packet->flags & PAUSE)
		return faults_lose_flow_control(sender, packet);
	fault_scratch = 0; /* a bit for each kind that loses it */
	for_each_fault(number, sender)
		if (fault_loses(number, arriving))
			fault_scratch |= 1ULL << FAULT(number)->kind;
	if (!fault_scratch)
		return false;
	port->count.injected_drops++;
	if (fault_scratch >> FAULT_DOWN & 1)
		port->count.link_down_drops++;
	else if (fault_scratch >> FAULT_MTU & 1)
		port->count.mtu_drops++;
	SEND_STATE(packet->send_state)->totals.count.injected_drops++;
	SEND_STATE(packet->send_state)->totals.lost_at = sender;
	return true;
}
