// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * What a thread's work costs: the rules of docs/time.md. Three things lead to a nap: many instructions in one wait,
 * a run of empty calls, and very many system calls of any kind.
 */
#include <linux/hash.h>
#include <linux/jhash.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "cpu.h"
#include "thread.h"

enum {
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
};

enum { PLACE_BYTES = 64, REPEATS_OF_A_SPIN = 4, WEIGHT_OF_A_CHANGE = 16, RED_ZONE = 128 };

void begin_wait(struct thread *thread)
{
	thread->waiting_since = event_time;
	thread->empty_calls = thread->repeats = thread->free_spent = thread->is_charged = 0;
	thread->wait_number++;
}

void begin_busy(struct thread *thread)
{
	thread->busy_since = event_time;
	thread->calls = 0;
}

/* A spinning thread keeps coming back to the same place in the same state. One that computes does not. */
static bool is_spinning(struct thread *thread)
{
	struct pt_regs *registers = task_pt_regs(current);
	u8 stack[2 * RED_ZONE];
	u32 place = jhash_3words(instruction_pointer(registers), registers->sp, thread->wait_number, 0);
	u32 state = jhash(registers, CPU_GENERAL_BYTES, 0);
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

/* A thread that polls must nap soon, or each wait would be expensive. What it does between its waits is free. */
static void charge_turn(struct thread *thread)
{
	u32 place = hash_64(instruction_pointer(task_pt_regs(current)) / PLACE_BYTES, ilog2(PLACES));
	u64 length = thread->is_charged ? thread->turn : SHORTEST_TURN;
	u64 blind_for = event_time - max(thread->waiting_since, thread->empty_call_at); /* to the clock */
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
		length = clamp_t(u64, blind_for / SPIN_SHARE_OF_WAIT, length, LONGEST_SPIN_NAP_NS);
	nap(thread, length, true);
	if (spins || thread->notified)
		__set_bit(place, thread->waiting_places);
}

void charge(struct thread *thread)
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

u32 next_turn(struct thread *thread)
{
	if (!thread->polls)
		return FREE_INSTRUCTIONS;
	if (thread->repeats >= REPEATS_OF_A_SPIN)
		return SHORTEST_TURN;
	return clamp_t(u64, (event_time - thread->waiting_since) / TURN_SHARE_OF_WAIT, SHORTEST_TURN, LONGEST_TURN);
}
