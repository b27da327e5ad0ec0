// SPDX-License-Identifier: MIT OR GPL-2.0
/* The clock itself: what the kernel reads, the timer that it sets, and the idle loop that moves time on. */
#include <linux/clocksource.h>
#include <linux/cpuidle.h>
#include <linux/netdevice.h>
#include <linux/sched/clock.h>
#include <net/sch_generic.h>

#include "cpu.h"

#define NEVER U64_MAX
#define LONGEST_JUMP_NS (100 * NSEC_PER_SEC) /* the kernel's timekeeping overflows after 880 s without an interrupt */

u64 event_time;
static u64 timer_at = NEVER, qdisc_at = NEVER, sched_clock_offset;
static struct Qdisc *fabric;
static struct clock_event_device *cpus_timer;
static bool raised_by_us, is_started;

static u64 read_clock(struct clocksource *unused)
{
	return event_time;
}

static u64 notrace read_sched_clock(void)
{
	return event_time + sched_clock_offset;
}

static int set_timer(unsigned long delay_ns, struct clock_event_device *unused)
{
	timer_at = event_time + delay_ns;
	return 0;
}

static int stop_timer(struct clock_event_device *unused)
{
	timer_at = NEVER;
	return 0;
}

static struct clock_event_device timer = {
	.name = "event",
	.rating = 499,
	.irq = -1,
	.features = CLOCK_EVT_FEAT_ONESHOT,
	.set_next_event = set_timer,
	.set_state_shutdown = stop_timer,
	.set_state_oneshot_stopped = stop_timer,
	.mult = 1,
	.min_delta_ticks = 1,
	.min_delta_ns = 1,
	.max_delta_ticks = 1000 * NSEC_PER_SEC,
	.max_delta_ns = 1000 * NSEC_PER_SEC,
};

/* The CPU's timer interrupt. The idle loop raises it for the kernel's timers, and the timer itself for threads.c. */
static void on_interrupt(struct clock_event_device *unused)
{
	if (!raised_by_us)
		return threads_timer_fired();
	raised_by_us = false;
	if (timer_at <= event_time) {
		timer_at = NEVER;
		timer.event_handler(&timer);
	}
}

static void interrupt_at(u64 time)
{
	event_time = clamp(time, event_time, event_time + LONGEST_JUMP_NS);
	raised_by_us = true;
	cpu_interrupt_now();
}

/* The qdisc's own timer would cost an interrupt for each packet. The idle loop runs the qdisc directly instead. */
void clock_run_qdisc_in(struct Qdisc *qdisc, u64 delay_ns)
{
	fabric = qdisc;
	qdisc_at = event_time + delay_ns;
}

void clock_forget_qdisc(void)
{
	qdisc_at = NEVER;
}

/* Does what the kernel's transmit softirq and the qdisc's veth would, without queueing the frames in between. */
static void run_qdisc(void)
{
	struct net_device *inlet = qdisc_dev(fabric);
	struct sk_buff_head frames;
	struct sk_buff *frame;

	event_time = max(event_time, qdisc_at);
	qdisc_at = NEVER;
	__skb_queue_head_init(&frames);
	scoped_guard(rcu) {
		struct net_device *outlet = inlet->netdev_ops->ndo_get_peer_dev(inlet);

		/* All of them first: handling one may make the qdisc give out later ones, the usual way. */
		scoped_guard(spinlock, qdisc_lock(fabric))
			while ((frame = fabric->dequeue(fabric)))
				__skb_queue_tail(&frames, frame);
		while ((frame = __skb_dequeue(&frames)))
			if (!__dev_forward_skb(outlet, frame))
				netif_receive_skb_core(frame);
	}
}

static int idle(struct cpuidle_device *device, struct cpuidle_driver *driver, int state)
{
	u64 next_tick = event_time + TICK_NSEC - ktime_get_mono_fast_ns() % TICK_NSEC;

	if (!is_started)
		return state;
	for (bool first = true; !need_resched() && !naps_wake_stirred() && !control_wake_agent(); first = false) {
		effort++;
		if (qdisc_at < min(timer_at, next_tick)) {
			local_bh_disable();
			local_irq_enable();
			run_qdisc();
			local_bh_enable();
			local_irq_disable();
			continue;
		}
		/*
		 * Only an interrupt brings jiffies up to date. And the kernel must first get to restart its tick, in
		 * case the packets so far have set a timer that needs it.
		 */
		if (first)
			interrupt_at(min(timer_at, qdisc_at));
		break;
	}
	return state;
}

static struct cpuidle_driver idle_driver = {
	.name = "event",
	.states = { { .name = "jump", .enter = idle, .flags = CPUIDLE_FLAG_RCU_IDLE } },
	.state_count = 1,
};

/*
 * The kernel calls this as it changes to our clock source, with interrupts off. The timer must change in the same step.
 * A real timer on a clock that stands still would be set for the same delay again and again, and if that delay were
 * short, the CPU would do nothing but handle its interrupts.
 */
static int take_over(struct clocksource *unused)
{
	timer.cpumask = cpumask_of(0);
	clockevents_register_device(&timer);
	cpus_timer->event_handler = on_interrupt;
	cpu_take_timer();
	is_started = true;
	return 0;
}

/* It has no vDSO mode, so the vDSO makes the system call, and static programs read this clock too. */
static struct clocksource source = {
	.name = "event",
	.rating = 499,
	.read = read_clock,
	.enable = take_over,
	.mask = CLOCKSOURCE_MASK(64),
	.flags = CLOCK_SOURCE_IS_CONTINUOUS,
};

int clock_start(void)
{
	int error;

	if (!(cpus_timer = cpu_timer()))
		return -ENOENT;
	if ((error = cpuidle_register(&idle_driver, NULL)))
		return error;
	sched_clock_offset = sched_clock() + NSEC_PER_SEC;
	error = cpu_set_sched_clock(read_sched_clock) ?: clocksource_register_hz(&source, NSEC_PER_SEC);
	return error ?: is_started ? 0 : -EBUSY;
}
