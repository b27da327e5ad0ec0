// SPDX-License-Identifier: MIT OR GPL-2.0
/* The clock itself: what the kernel reads, the timer that it sets, and the idle loop that moves time on. */
#include <linux/clockchips.h>
#include <linux/clocksource.h>
#include <linux/cpuidle.h>
#include <linux/netdevice.h>
#include <linux/sched/clock.h>
#include <net/sch_generic.h>
#include <asm/apic.h>
#include <asm/irq_vectors.h>

#include "event_clock.h"

#define NEVER U64_MAX
#define LONGEST_JUMP_NS (100 * NSEC_PER_SEC) /* the kernel's timekeeping overflows after 880 s without an interrupt */

u64 event_time;
static u64 timer_at = NEVER, qdisc_at = NEVER, sched_clock_offset;
static struct Qdisc *fabric;
static bool raised_by_us, is_started;

static u64 read_clock(struct clocksource *unused)
{
	return event_time;
}

static u64 notrace read_sched_clock(void)
{
	return event_time + sched_clock_offset;
}

/* It has no vDSO mode, so the vDSO makes the system call, and static programs read this clock too. */
static struct clocksource source = {
	.name = "event",
	.rating = 499,
	.read = read_clock,
	.mask = CLOCKSOURCE_MASK(64),
	.flags = CLOCK_SOURCE_IS_CONTINUOUS,
};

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

/* The local APIC's timer interrupt. The idle loop raises it for the kernel's timers, and the APIC for threads.c. */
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
	local_irq_enable(); /* or the kernel would not set its next timer on the way out */
	asm volatile("int %0" : : "i"(LOCAL_TIMER_VECTOR) : "memory");
	local_irq_disable();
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

int clock_start(void)
{
	struct clock_event_device __percpu *apic_timer = (void __percpu *)(unsigned long)kernel_symbol("lapic_events");
	void (*set_sched_clock)(u64 (*read)(void)) = kernel_symbol("paravirt_set_sched_clock");
	int error;

	if (!apic_timer || !set_sched_clock)
		return -ENOENT;
	/* This sleeps, so it comes first. From then until `is_started`, time stands still and no timer would wake us. */
	if ((error = cpuidle_register(&idle_driver, NULL)))
		return error;
	sched_clock_offset = sched_clock() + NSEC_PER_SEC;
	set_sched_clock(read_sched_clock);
	if ((error = clocksource_register_hz(&source, NSEC_PER_SEC)))
		return error;
	local_irq_disable();
	timer.cpumask = cpumask_of(0);
	clockevents_register_device(&timer);
	this_cpu_ptr(apic_timer)->event_handler = on_interrupt;
	native_apic_mem_write(APIC_TMICT, 0);
	native_apic_mem_write(APIC_TDCR, APIC_TDR_DIV_1);
	native_apic_mem_write(APIC_LVTT, LOCAL_TIMER_VECTOR);
	is_started = true;
	local_irq_enable();
	return 0;
}
