/*
 * DCQCN's reaction point: the sender's rate for one queue pair.
 *
 * Its timers are not real ones. `advance` works out what they would have done, when the rate is next needed.
 */
#pragma once
#include "core/kernel.h"

#define DCQCN_ONE (1ULL << 30) /* alpha and g are fractions of this */

/* The keys of nic.dcqcn. testbed/scenario/devices/dcqcn.py says what each means. */
struct dcqcn_settings {
	u64 g, initial_alpha, alpha_period, increase_period, byte_counter, fast_steps;
	u64 additive_step, hyper_step, min_rate, cnp_interval;
	/* 0 cuts on every CNP, as the paper does. Otherwise a CNP only sets flags, as in NICs. */
	u64 cut_period;
	u8 hyper_grows, cap_target, release, cnp_per_port;
};

struct dcqcn_state {
	u64 rate, alpha, target, line_rate;
	u64 alpha_at, cut_at, increase_at; /* when each timer next expires */
	u64 bytes, timer_steps, byte_steps;
	u8 limited, alpha_flag, cut_flag;
};

INLINE void dcqcn_start(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 line_rate)
{
	qp->rate = qp->target = qp->line_rate = line_rate;
	qp->alpha = set->initial_alpha;
	qp->bytes = qp->timer_steps = qp->byte_steps = 0;
	qp->limited = qp->alpha_flag = qp->cut_flag = 0;
}

STEP u64 dcqcn_power(u64 base, u64 exponent)
{
	u64 result = DCQCN_ONE;

	bpf_repeat(64) {
		if (!exponent)
			break;
		if (exponent & 1)
			result = result * base / DCQCN_ONE;
		base = base * base / DCQCN_ONE;
		exponent >>= 1;
	}
	return result;
}

INLINE void dcqcn_age_alpha(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 now)
{
	if (now < qp->alpha_at)
		return;
	u64 periods = (now - qp->alpha_at) / set->alpha_period + 1, keep = DCQCN_ONE - set->g;

	qp->alpha = qp->alpha * keep / DCQCN_ONE + qp->alpha_flag * set->g;
	qp->alpha = qp->alpha * dcqcn_power(keep, periods - 1) / DCQCN_ONE;
	qp->alpha_flag = 0;
	qp->alpha_at += periods * set->alpha_period;
}

INLINE void dcqcn_cut(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 now)
{
	if (!set->cut_period || qp->timer_steps || qp->byte_steps)
		qp->target = qp->rate;
	qp->rate -= qp->rate * qp->alpha / (2 * DCQCN_ONE);
	qp->rate = MAX(qp->rate, MIN(set->min_rate, qp->line_rate));
	qp->bytes = qp->timer_steps = qp->byte_steps = 0;
	qp->increase_at = now + set->increase_period;
}

/* How far both counts are past fast recovery. With no byte counter the timer stands for both, a step apart. */
INLINE u64 dcqcn_hyper_steps(struct dcqcn_state *qp, struct dcqcn_settings *set)
{
	if (!set->byte_counter)
		return beyond(qp->timer_steps, set->fast_steps + 1);
	return beyond(MIN(qp->timer_steps, qp->byte_steps), set->fast_steps);
}

/* The timer's period, or the byte counter's, in the current phase. */
INLINE u64 dcqcn_period(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 period)
{
	return set->hyper_grows && dcqcn_hyper_steps(qp, set) ? period / 2 : period;
}

INLINE void dcqcn_increase(struct dcqcn_state *qp, struct dcqcn_settings *set)
{
	u64 hyper_steps = dcqcn_hyper_steps(qp, set);

	if (hyper_steps)
		qp->target += set->hyper_step * (set->hyper_grows ? hyper_steps : 1);
	else if (MAX(qp->timer_steps, qp->byte_steps) > set->fast_steps)
		qp->target += set->additive_step;
	if (set->cap_target)
		qp->target = MIN(qp->target, qp->line_rate);
	qp->rate = MIN((qp->rate + qp->target + 1) / 2, qp->line_rate);
	if (qp->rate < qp->line_rate)
		return;
	qp->increase_at = ~0ULL;
	if (set->release && !qp->cut_flag)
		dcqcn_start(qp, set, qp->line_rate);
}

/* Runs the earliest timer that is due, and says whether there was one. */
STEP int dcqcn_step(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 now)
{
	if (!qp || !set)
		return 0;
	if (qp->cut_flag && qp->cut_at <= MIN(now, qp->increase_at)) {
		dcqcn_age_alpha(qp, set, qp->cut_at);
		dcqcn_cut(qp, set, qp->cut_at);
		qp->cut_flag = 0;
		return 1;
	}
	if (qp->increase_at > now)
		return 0;
	qp->increase_at += dcqcn_period(qp, set, set->increase_period);
	qp->timer_steps++;
	dcqcn_increase(qp, set);
	return 1;
}

INLINE void dcqcn_advance(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 now)
{
	if (!qp->limited)
		return;
	if (dcqcn_step(qp, set, now))
		bpf_repeat(1 << 20)
			if (!dcqcn_step(qp, set, now))
				break;
	if (qp->limited)
		dcqcn_age_alpha(qp, set, now);
}

INLINE void dcqcn_notified(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 now)
{
	bool first = !qp->limited;

	qp->limited = 1;
	if (!set->cut_period) {
		dcqcn_cut(qp, set, now);
		qp->alpha = qp->alpha * (DCQCN_ONE - set->g) / DCQCN_ONE + set->g;
		qp->alpha_at = now + set->alpha_period;
		return;
	}
	if (first) {
		qp->alpha_at = now + set->alpha_period;
		qp->cut_at = now;
		qp->increase_at = ~0ULL;
	}
	qp->alpha_flag = !first;
	if (!qp->cut_flag)
		qp->cut_at += ((now - qp->cut_at) / set->cut_period + 1) * set->cut_period;
	qp->cut_flag = 1;
}

INLINE void dcqcn_sent(struct dcqcn_state *qp, struct dcqcn_settings *set, u64 bytes)
{
	if (!set->byte_counter || qp->rate == qp->line_rate)
		return;
	qp->bytes += bytes;
	if (qp->bytes >= dcqcn_period(qp, set, set->byte_counter)) {
		qp->bytes = 0;
		qp->byte_steps++;
		dcqcn_increase(qp, set);
	}
}
