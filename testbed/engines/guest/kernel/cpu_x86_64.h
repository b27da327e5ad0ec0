/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* cpu.h for x86-64. The timer is the local APIC's, and the cycle counter is read by `rdtsc`. */
#include <linux/uaccess.h>
#include <asm/apic.h>
#include <asm/irq_vectors.h>
#include <asm/trapnr.h>
#include <asm/tsc.h>

#define RDTSC "\x0f\x31"
#define RDTSCP "\x0f\x01\xf9"

#define CPU_GENERAL_BYTES offsetof(struct pt_regs, orig_ax)
/* The kernel offers each fault of a program to this function: (registers, trap, ...) -> handled. */
#define CPU_COUNTER_TRAP "fixup_vdso_exception"

static inline int cpu_set_sched_clock(u64 (*read)(void))
{
	void (*set)(u64 (*read)(void)) = kernel_symbol("paravirt_set_sched_clock");

	if (!set)
		return -ENOENT;
	set(read);
	return 0;
}

static inline struct clock_event_device *cpu_timer(void)
{
	struct clock_event_device __percpu *timers = (void __percpu *)(unsigned long)kernel_symbol("lapic_events");

	return timers ? per_cpu_ptr(timers, 0) : NULL;
}

static inline void cpu_take_timer(void)
{
	native_apic_mem_write(APIC_TMICT, 0);
	native_apic_mem_write(APIC_TDCR, APIC_TDR_DIV_1);
	native_apic_mem_write(APIC_LVTT, LOCAL_TIMER_VECTOR);
}

static inline void cpu_interrupt_now(void)
{
	local_irq_enable(); /* or the kernel would not set its next timer on the way out */
	asm volatile("int %0" : : "i"(LOCAL_TIMER_VECTOR) : "memory");
	local_irq_disable();
}

static inline void cpu_interrupt_after(u32 instructions)
{
	native_apic_mem_write(APIC_TMICT, instructions);
}

static inline int cpu_trap_counter(void)
{
	void (*update_cr4)(unsigned long set, unsigned long clear) = kernel_symbol("cr4_update_irqsoff");

	if (!update_cr4)
		return -ENOENT;
	cpu_khz = USEC_PER_SEC; /* for /proc/cpuinfo */
	guard(irq)();
	update_cr4(X86_CR4_TSD, 0);
	return 0;
}

static __always_inline bool skip_instruction(struct pt_regs *program, const char *expected, size_t length)
{
	u8 code[3];

	if (copy_from_user_nofault(code, (void __user *)program->ip, length) || memcmp(code, expected, length))
		return false;
	program->ip += length;
	return true;
}

/* The CPU has no `rdtscp`, but some programs, such as Intel's MPI, use it without asking. */
static inline bool cpu_answer_counter(struct pt_regs *call, u64 cycles)
{
	struct pt_regs *program = (void *)call->di;
	int trap = call->si;

	if (trap == X86_TRAP_UD && skip_instruction(program, RDTSCP, sizeof(RDTSCP) - 1))
		program->cx = 0; /* the CPU's number */
	else if (trap != X86_TRAP_GP || !skip_instruction(program, RDTSC, sizeof(RDTSC) - 1))
		return false;
	program->ax = lower_32_bits(cycles);
	program->dx = upper_32_bits(cycles);
	return true;
}

static inline int cpu_hook_page_faults(void)
{
	return hook_tracepoint("page_fault_user", threads_page_fault);
}

static inline unsigned long cpu_return_address(struct pt_regs *call)
{
	return *(unsigned long *)call->sp;
}
