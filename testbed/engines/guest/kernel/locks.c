// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A thread that wants a mutex or a semaphore sleeps at once, without spinning for it first.
 *
 * On one CPU, spinning cannot help. And a writer that waits for a reader spins for some microseconds of the scheduler's
 * clock, which stands still meanwhile, so it would never stop.
 */
#include <linux/kprobes.h>

#include "event_clock.h"

/* A spinner must first join the lock's queue of spinners, and sleeps if it cannot. */
static int refuse_to_queue(struct kprobe *probe, struct pt_regs *call)
{
	return return_instead(call, false);
}

int locks_start(void)
{
	static struct kprobe probe = { .symbol_name = "osq_lock", .pre_handler = refuse_to_queue };

	return register_kprobe(&probe);
}
