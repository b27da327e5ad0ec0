// SPDX-License-Identifier: MIT OR GPL-2.0
/* The cycle counter, as programs read it: `rdtsc` traps, and is answered from the event clock at 1 GHz. */
#include <linux/kprobes.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>
#include <asm/trapnr.h>
#include <asm/tsc.h>

#include "event_clock.h"

/* The kernel offers each protection fault of a program to this function: (registers, trap, ...) -> handled. */
static int on_fault(struct kprobe *probe, struct pt_regs *call)
{
	struct pt_regs *program = (void *)call->di;
	u64 cycles = ktime_get_mono_fast_ns();
	u8 code[2];

	if ((int)call->si != X86_TRAP_GP || copy_from_user_nofault(code, (void __user *)program->ip, sizeof(code)) ||
	    memcmp(code, "\x0f\x31", sizeof(code)))
		return 0;
	program->ax = lower_32_bits(cycles);
	program->dx = upper_32_bits(cycles);
	program->ip += sizeof(code);
	threads_clock_was_read();
	return return_instead(call, true);
}

static struct kprobe probe = { .symbol_name = "fixup_vdso_exception", .pre_handler = on_fault };

int cycles_start(void)
{
	void (*update_cr4)(unsigned long set, unsigned long clear) = kernel_symbol("cr4_update_irqsoff");

	if (!update_cr4)
		return -ENOENT;
	cpu_khz = USEC_PER_SEC; /* for /proc/cpuinfo */
	scoped_guard(irq)
		update_cr4(X86_CR4_TSD, 0);
	return register_kprobe(&probe);
}
