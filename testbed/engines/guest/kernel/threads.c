// SPDX-License-Identifier: MIT OR GPL-2.0
/* Which threads are users' programs, and the kernel's hooks that tell what they do. thread.h has the whole picture. */
#include <linux/hashtable.h>
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

#include "cpu.h"
#include "thread.h"

/* Or a shell that starts a program again and again, until something happens, would hardly let time pass. */
enum { CALLS_PER_PROCESS = 256 };

static DEFINE_HASHTABLE(threads, 8);
static struct thread *running; /* NULL unless the current task is metered */

static struct thread *thread_of(struct task_struct *task)
{
	struct thread *thread;

	hash_for_each_possible(threads, thread, in_table, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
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
		cpu_interrupt_after(thread->turn = next_turn(thread));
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

void threads_timer_fired(void)
{
	if (!running)
		return;
	running->ran_out |= !running->needs_new_turn;
	await_return(running);
}

static void count_empty_call(struct thread *thread)
{
	thread->empty_calls++;
	thread->empty_call_at = event_time;
}

void threads_clock_was_read(void)
{
	if (!running)
		return;
	count_empty_call(running);
	await_return(running);
}

static bool is_empty_call(long number, long result)
{
	switch (number) {
#ifdef __NR_time /* arm64 has only the newer forms of some calls */
	case __NR_time:
#endif
	case __NR_clock_gettime:
	case __NR_gettimeofday:
	case __NR_times:
	case __NR_getrusage:
	case __NR_sched_yield:
		return true;
#ifdef __NR_poll
	case __NR_poll:
	case __NR_select:
	case __NR_epoll_wait:
#endif
	case __NR_ppoll:
	case __NR_pselect6:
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
	if (is_empty_call(syscall_get_nr(current, registers), result)) {
		count_empty_call(thread);
	} else {
		begin_wait(thread);
		end_turn(thread);
		thread->relays = 0;
	}
	await_return(thread);
}

/* A thread that touches new memory is not spinning. */
void threads_page_fault(void)
{
	if (!running)
		return;
	end_turn(running);
	await_return(running);
}

static void on_switch(void *unused, bool preempted, struct task_struct *last, struct task_struct *next, unsigned state)
{
	if (running && state != TASK_RUNNING)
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

/* This also sees the threads that io_uring makes, which may spin inside the kernel. */
static void on_new_task(void *unused, struct task_struct *child, u64 flags)
{
	guard(irqsave)();
	if (thread_of(current))
		WARN_ON(add_thread(child, true));
	if (running && !(flags & CLONE_THREAD))
		running->calls += CALLS_PER_PROCESS;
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
int threads_meter_children(void)
{
	guard(irqsave)();
	return thread_of(current) ? 0 : add_thread(current, false);
}

int threads_start(void)
{
	return hook_tracepoint("sched_process_free", on_free) ?: hook_tracepoint("task_newtask", on_new_task) ?:
	       hook_tracepoint("sched_switch", on_switch) ?: hook_tracepoint("sys_exit", on_system_call) ?:
	       cpu_hook_page_faults();
}
