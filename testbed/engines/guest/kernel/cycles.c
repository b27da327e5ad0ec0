// SPDX-License-Identifier: MIT OR GPL-2.0
/* The cycle counter, as programs read it: the instruction traps, and is answered from the event clock at 1 GHz. */
#include <linux/timekeeping.h>

#include "cpu.h"

static int on_trap(struct kprobe *probe, struct pt_regs *call)
{
	if (!cpu_answer_counter(call, ktime_get_mono_fast_ns()))
		return 0;
	threads_clock_was_read();
	return return_instead(call, true);
}

static struct kprobe probe = { .symbol_name = CPU_COUNTER_TRAP, .pre_handler = on_trap };

int cycles_start(void)
{
	return cpu_trap_counter() ?: register_kprobe(&probe);
}
