/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The time that users' programs take. The clock stands still while they run, so a thread that computes or spins
 * is made to nap on its way back from the kernel. Any number of threads can nap at once, as if each had a core.
 *
 * threads.c follows what each thread does, charges.c decides what that costs, and naps.c lets the time pass.
 *
 * A "turn" is the instructions that a thread may run before it is looked at. QEMU counts instructions, so the CPU's
 * timer counts them too. An "empty call" only reads the clock, or polls and finds nothing. A "wait" begins whenever
 * the thread has slept, made any other system call, or been told of news.
 */
#pragma once
#include <linux/sched.h>

#include "event_clock.h"

enum { PLACES = 4096, SAMPLES = 256 };

struct thread {
	/* threads.c */
	struct task_struct *task;
	struct hlist_node in_table;
	struct callback_head on_return;
	bool is_metered; /* if not, only its children are */
	bool return_awaited, ran_out, needs_new_turn;
	u32 turn;
	u64 ran_at;

	/* charges.c */
	bool polls;      /* it has had a nap for its instructions or its empty calls */
	bool is_charged; /* this wait has no free instructions left */
	u32 free_spent, calls, empty_calls;
	u64 waiting_since, busy_since, empty_call_at;
	DECLARE_BITMAP(waiting_places, PLACES); /* the code in which it has been seen to wait, hashed */
	u32 wait_number;
	int repeats;
	struct {
		u32 place, state;
	} samples[SAMPLES]; /* what its registers held at places in its code, during this wait */

	/* naps.c */
	struct list_head in_nappers;
	struct net *host;
	bool stirred;  /* another thread of its host has run, so it will be notified before time moves on */
	bool notified; /* its last nap was ended by news */
	u8 relays;     /* through how many other spinning threads that news came */
};

void begin_wait(struct thread *thread);
void begin_busy(struct thread *thread);
void charge(struct thread *thread);
u32 next_turn(struct thread *thread);

void nap(struct thread *thread, u64 length_ns, bool ends_on_news);
void stir_neighbours(struct thread *writer);
