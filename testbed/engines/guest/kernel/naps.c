// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Naps, and what ends them early. A thread that polls must see its news at the exact time, so it is woken when rxe
 * writes to its host's memory, and when another thread of its host has run.
 */
#include <linux/hrtimer.h>

#include "thread.h"

/* How often news is passed on between the spinning threads of a host, which would otherwise never settle. */
enum { MOST_RELAYS = 2 };

static LIST_HEAD(nappers);
static bool any_stirred;

void nap(struct thread *thread, u64 length_ns, bool ends_on_news)
{
	ktime_t length = length_ns;
	u64 began = event_time;

	thread->needs_new_turn = true;
	thread->notified = thread->stirred = false;
	scoped_guard(irq) {
		if (ends_on_news)
			list_add_tail(&thread->in_nappers, &nappers);
		set_current_state(TASK_INTERRUPTIBLE);
	}
	schedule_hrtimeout(&length, HRTIMER_MODE_REL);
	scoped_guard(irq)
		list_del_init(&thread->in_nappers);
	/* To the program this was time on the CPU. */
	current->se.sum_exec_runtime += event_time - began;
	current->se.prev_sum_exec_runtime += event_time - began;
	if (!thread->notified) {
		thread->relays = MOST_RELAYS;
		return;
	}
	begin_wait(thread);
	if (event_time != began)
		begin_busy(thread);
}

static void notify(struct thread *thread)
{
	thread->notified = true;
	list_del_init(&thread->in_nappers);
	wake_up_process(thread->task);
}

void event_clock_notify_host(struct net *host)
{
	struct thread *thread, *next;

	if (list_empty(&nappers))
		return;
	guard(irqsave)();
	list_for_each_entry_safe(thread, next, &nappers, in_nappers) {
		if (thread->host == host) {
			thread->relays = 0;
			notify(thread);
		}
	}
}
EXPORT_SYMBOL_GPL(event_clock_notify_host);

/* The thread may have written to memory that others of its host spin on. The scheduler cannot wake them from here. */
void stir_neighbours(struct thread *writer)
{
	struct thread *thread;

	if (writer->relays >= MOST_RELAYS)
		return;
	list_for_each_entry(thread, &nappers, in_nappers) {
		if (thread != writer && thread->host == writer->host && !thread->stirred) {
			thread->stirred = any_stirred = true;
			thread->relays = writer->relays + 1;
		}
	}
}

/* Called with interrupts off, before time moves on. Returns whether it may have woken a thread. */
bool naps_wake_stirred(void)
{
	struct thread *thread, *next;

	if (!any_stirred)
		return false;
	any_stirred = false;
	list_for_each_entry_safe(thread, next, &nappers, in_nappers)
		if (thread->stirred)
			notify(thread);
	return true;
}
