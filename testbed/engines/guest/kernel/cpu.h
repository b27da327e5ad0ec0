/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* All that the event clock needs to know about a kind of CPU. Each architecture has one header that defines these. */
#pragma once
#include <linux/clockchips.h>
#include <linux/kprobes.h>

#include "event_clock.h"

/* Makes `read`, which counts nanoseconds, the scheduler's clock. It may sleep. */
static inline int cpu_set_sched_clock(u64 (*read)(void));

/* The CPU's own timer, or NULL. Once the kernel has let go of it, cpu_take_timer() prepares it for the next two. */
static inline struct clock_event_device *cpu_timer(void);
static inline void cpu_take_timer(void);
/* Called with interrupts off. Returns when the timer's interrupt has been handled. */
static inline void cpu_interrupt_now(void);
/* Where QEMU counts instructions, one tick of the timer is one instruction. */
static inline void cpu_interrupt_after(u32 instructions);

/* From now on a program that reads the cycle counter enters the kernel's function CPU_COUNTER_TRAP. */
static inline int cpu_trap_counter(void);
/* For a kprobe on that function. Returns false if the kernel came there for another reason. */
static inline bool cpu_answer_counter(struct pt_regs *call, u64 cycles);

/* Has the kernel call threads_page_fault() whenever a program touches new memory. */
static inline int cpu_hook_page_faults(void);

/* For a kprobe at a function's entry: the address that the function returns to. */
static inline unsigned long cpu_return_address(struct pt_regs *call);

/* CPU_GENERAL_BYTES is the size of the general registers, which come first in a struct pt_regs. */

/* threads.c */
void threads_page_fault(void);

#if defined(CONFIG_X86_64)
#include "cpu_x86_64.h"
#elif defined(CONFIG_ARM64)
#include "cpu_arm64.h"
#else
#error "the event clock runs only on x86-64 and arm64"
#endif
