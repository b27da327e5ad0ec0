// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The time that users' programs take. The clock stands still while they run, so a thread that computes or spins
 * is made to nap on its way back from the kernel. Any number of threads can nap at once, as if each had a core.
 *
 * Three things lead to a nap: many instructions without a system call, a run of system calls that only look at
 * the clock or find nothing, and very many system calls of any kind. A nap of the first two kinds ends at once
 * when the host's memory changes, so a thread that polls sees a completion at its exact time.
 *
 * QEMU counts instructions, so the APIC's timer counts them too, one to a nanosecond.
 */
#include <linux/hash.h>
#include <linux/hashtable.h>
#include <linux/hrtimer.h>
#include <linux/jhash.h>
#include <linux/nsproxy.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <linux/uaccess.h>
#include <asm/apic.h>
#include <asm/unistd.h>

#include "event_clock.h"

enum {
	/* A turn is the instructions that a thread may run without sleeping, a page fault or a useful system call. */
	FREE_INSTRUCTIONS = 4000000,
	SHORTEST_TURN = 25000, /* a thread that has polled is looked at this often */
	LONGEST_TURN = 1000000,
	TURN_SHARE_OF_WAIT = 64,
	INSTRUCTIONS_PER_EFFORT = 16384,
	/* A thread that is shown to go round in circles naps for longer than its instructions take. */
	SPIN_SHARE_OF_WAIT = 8,
	LONGEST_SPIN_NAP_NS = 10000000,
	/* One that reads the clock is waiting for some time that we do not know, and must not overshoot it by much. */
	EMPTY_CALLS_PER_NAP = 16,
	EMPTY_CALLS_IN_LONG_WAIT = 4,
	LONG_WAIT_NS = 1000000,
	EMPTY_SHARE_OF_WAIT = 64,
	SHORTEST_EMPTY_NAP_NS = 250,
	LONGEST_EMPTY_NAP_NS = 100000,
	CALLS_PER_NAP = 1024,
	SHORTEST_CALLS_NAP_NS = 1000,
	LONGEST_CALLS_NAP_NS = 1000000,
	/* How often news is passed on between spinning threads of a host, which would otherwise never settle. */
	MOST_RELAYS = 2,
};

enum { PLACES = 4096, PLACE_BYTES = 64, SAMPLES = 256, REPEATS_OF_A_SPIN = 4, WEIGHT_OF_A_CHANGE = 16, RED_ZONE = 128 };

struct thread {
	struct task_struct *task;
	struct hlist_node in_table;
	struct list_head in_nappers;
	struct callback_head on_return;
	struct net *host;
	bool is_metered; /* if not, only its children are */
	bool polls, is_charged, ran_out, needs_new_turn, return_awaited, stirred, notified;
	u8 relays;
	u32 turn, free_spent, calls, empty_calls;
	u64 ran_at, waiting_since, busy_since;
	DECLARE_BITMAP(waiting_places, PLACES); /* the code in which it has been seen to wait, hashed */
	/* What its registers held at places in its code, during this wait. */
	u32 wait_number;
	int repeats;
	struct {
		u32 place, state;
	} samples[SAMPLES];
};

static DEFINE_HASHTABLE(threads, 8);
static LIST_HEAD(nappers);
static struct thread *running; /* NULL unless the current task is metered */
static bool any_stirred;

static struct thread *thread_of(struct task_struct *task)
{
	struct thread *thread;

	hash_for_each_possible(threads, thread, in_table, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

/* The thread has done or learnt something, so whatever it waits for next is a new wait. */
static void begin_wait(struct thread *thread)
{
	thread->waiting_since = event_time;
	thread->empty_calls = thread->repeats = thread->free_spent = thread->is_charged = 0;
	thread->wait_number++;
}

static void begin_busy(struct thread *thread)
{
	thread->busy_since = event_time;
	thread->calls = 0;
}

/* A spinning thread keeps coming back to the same place in the same state. One that computes does not. */
static bool is_spinning(struct thread *thread)
{
	struct pt_regs *registers = task_pt_regs(current);
	u8 stack[2 * RED_ZONE];
	u32 place = jhash_3words(registers->ip, registers->sp, thread->wait_number, 0);
	u32 state = jhash(registers, offsetof(struct pt_regs, orig_ax), 0);
	typeof(thread->samples[0]) *sample = &thread->samples[place % SAMPLES];

	if (!copy_from_user(stack, (void __user *)registers->sp - RED_ZONE, sizeof(stack)))
		state = jhash(stack, sizeof(stack), state);
	if (sample->place == place)
		thread->repeats += sample->state == state ? 1 : -WEIGHT_OF_A_CHANGE;
	thread->repeats = clamp(thread->repeats, -4 * WEIGHT_OF_A_CHANGE, 2 * REPEATS_OF_A_SPIN);
	sample->place = place;
	sample->state = state;
	return thread->repeats >= REPEATS_OF_A_SPIN;
}

static void nap(struct thread *thread, u64 length_ns, bool ends_on_news)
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

/* A thread that polls must nap soon, or each wait would be expensive. What it does between its waits is free. */
static void charge_turn(struct thread *thread)
{
	u32 place = hash_64(task_pt_regs(current)->ip / PLACE_BYTES, ilog2(PLACES));
	u64 length = thread->is_charged ? thread->turn : SHORTEST_TURN;
	bool spins = is_spinning(thread);

	effort += thread->turn / INSTRUCTIONS_PER_EFFORT;
	thread->ran_out = false;
	thread->polls = thread->needs_new_turn = true;
	if (!thread->is_charged) {
		thread->free_spent += thread->turn;
		if (thread->free_spent < FREE_INSTRUCTIONS && !spins && !test_bit(place, thread->waiting_places))
			return;
		thread->is_charged = true;
	}
	if (spins)
		length = clamp_t(u64, (event_time - thread->waiting_since) / SPIN_SHARE_OF_WAIT, length, LONGEST_SPIN_NAP_NS);
	nap(thread, length, true);
	if (spins || thread->notified)
		__set_bit(place, thread->waiting_places);
}

static void charge(struct thread *thread)
{
	u64 waited = event_time - thread->waiting_since;

	if (thread->ran_out) {
		charge_turn(thread);
	} else if (thread->calls >= CALLS_PER_NAP) {
		thread->calls = 0;
		nap(thread, clamp_t(u64, event_time - thread->busy_since, SHORTEST_CALLS_NAP_NS, LONGEST_CALLS_NAP_NS), false);
	} else if (thread->empty_calls >= (waited < LONG_WAIT_NS ? EMPTY_CALLS_PER_NAP : EMPTY_CALLS_IN_LONG_WAIT)) {
		thread->empty_calls = 0;
		thread->polls = true;
		nap(thread, clamp_t(u64, waited / EMPTY_SHARE_OF_WAIT, SHORTEST_EMPTY_NAP_NS, LONGEST_EMPTY_NAP_NS), true);
		if (event_time != thread->ran_at) /* the calls so far are paid for */
			thread->calls = 0;
	}
}

static u32 next_turn(struct thread *thread)
{
	if (!thread->polls)
		return FREE_INSTRUCTIONS;
	if (thread->repeats >= REPEATS_OF_A_SPIN)
		return SHORTEST_TURN;
	return clamp_t(u64, (event_time - thread->waiting_since) / TURN_SHARE_OF_WAIT, SHORTEST_TURN, LONGEST_TURN);
}

/* Runs in the thread, just before it goes back to its own code. */
static void on_return(struct callback_head *work)
{
	struct thread *thread = container_of(work, struct thread, on_return);

	if (current->flags & PF_EXITING)
		return;
	effort++;
	thread->host = current->nsproxy->net_ns;
	if (event_time != thread->ran_at) { /* it has slept of its own accord */
		thread->ran_at = event_time;
		thread->ran_out = false;
		begin_wait(thread);
		begin_busy(thread);
	}
	charge(thread);
	thread->ran_at = event_time;
	guard(irq)();
	thread->needs_new_turn |= thread->ran_out; /* just now, and so it is let off */
	thread->ran_out = thread->return_awaited = false;
	if (thread->needs_new_turn)
		native_apic_mem_write(APIC_TMICT, thread->turn = next_turn(thread));
	thread->needs_new_turn = false;
}

static void await_return(struct thread *thread)
{
	if (!xchg(&thread->return_awaited, true))
		task_work_add(thread->task, &thread->on_return, TWA_RESUME);
}

/* The kernel's work for the thread does not count as its own. */
static void end_turn(struct thread *thread)
{
	thread->needs_new_turn = true;
	thread->ran_out = false;
}

void programs_timer_fired(void)
{
	if (!running)
		return;
	running->ran_out |= !running->needs_new_turn;
	await_return(running);
}

void programs_clock_was_read(void)
{
	if (!running)
		return;
	running->empty_calls++;
	await_return(running);
}

static bool is_empty_call(long number, long result)
{
	switch (number) {
	case __NR_clock_gettime:
	case __NR_gettimeofday:
	case __NR_time:
	case __NR_times:
	case __NR_getrusage:
	case __NR_sched_yield:
		return true;
	case __NR_poll:
	case __NR_ppoll:
	case __NR_select:
	case __NR_pselect6:
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
	case __NR_wait4:
	case __NR_io_getevents:
		return !result;
	default:
		return result == -EAGAIN;
	}
}

static void on_system_call(void *unused, struct pt_regs *registers, long result)
{
	struct thread *thread = running;

	if (!thread)
		return;
	thread->calls++;
	if (is_empty_call(registers->orig_ax, result)) {
		thread->empty_calls++;
	} else {
		begin_wait(thread);
		end_turn(thread);
		thread->relays = 0;
	}
	await_return(thread);
}

/* A thread that touches new memory is not spinning. */
static void on_page_fault(void *unused, unsigned long address, struct pt_regs *registers, unsigned long code)
{
	if (!running)
		return;
	end_turn(running);
	await_return(running);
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
static void stir_neighbours(struct thread *writer)
{
	struct thread *thread;

	list_for_each_entry(thread, &nappers, in_nappers) {
		if (thread != writer && thread->host == writer->host && !thread->stirred) {
			thread->stirred = any_stirred = true;
			thread->relays = writer->relays + 1;
		}
	}
}

/* Called with interrupts off, before time moves on. Returns whether it may have woken a thread. */
bool programs_wake_stirred(void)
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

static void on_switch(void *unused, bool preempted, struct task_struct *last, struct task_struct *next, unsigned state)
{
	if (running && state != TASK_RUNNING && running->relays < MOST_RELAYS)
		stir_neighbours(running);
	running = next->mm ? thread_of(next) : NULL;
	if (running && !running->is_metered)
		running = NULL;
	if (!running)
		return;
	running->needs_new_turn = true; /* the timer is another thread's */
	await_return(running);
}

static int add_thread(struct task_struct *task, bool is_metered)
{
	struct thread *thread = kzalloc(sizeof(*thread), GFP_ATOMIC);

	if (!thread)
		return -ENOMEM;
	thread->task = task;
	thread->is_metered = is_metered;
	thread->ran_at = thread->waiting_since = thread->busy_since = event_time;
	INIT_LIST_HEAD(&thread->in_nappers);
	init_task_work(&thread->on_return, on_return);
	guard(irqsave)();
	hash_add(threads, &thread->in_table, (unsigned long)task);
	return 0;
}

static void on_fork(void *unused, struct task_struct *parent, struct task_struct *child)
{
	guard(irqsave)();
	if (thread_of(parent))
		WARN_ON(add_thread(child, true));
}

static void on_free(void *unused, struct task_struct *task)
{
	guard(irqsave)();
	struct thread *thread = thread_of(task);

	if (thread)
		hash_del(&thread->in_table);
	kfree(thread);
}

/* Whatever the calling thread starts from now on is a user's program. The kit's own take no time at all. */
int programs_meter_children(void)
{
	guard(irqsave)();
	return thread_of(current) ? 0 : add_thread(current, false);
}

int programs_start(void)
{
	return hook_tracepoint("sched_process_free", on_free) ?: hook_tracepoint("sched_process_fork", on_fork) ?:
	       hook_tracepoint("sched_switch", on_switch) ?: hook_tracepoint("sys_exit", on_system_call) ?:
	       hook_tracepoint("page_fault_user", on_page_fault);
}
