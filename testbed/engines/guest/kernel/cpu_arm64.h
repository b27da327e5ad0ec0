/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* cpu.h for arm64. The timer is the CPU's virtual timer, and the cycle counter is its count, CNTVCT_EL0. */
#include <linux/mm.h>
#include <linux/sched_clock.h>
#include <asm/arch_timer.h>
#include <asm/esr.h>

#define CPU_GENERAL_BYTES offsetof(struct pt_regs, sp)
/* (syndrome, registers) */
#define CPU_COUNTER_TRAP "cntvct_read_handler"

static inline int cpu_set_sched_clock(u64 (*read)(void))
{
	sched_clock_register(read, 64, NSEC_PER_SEC);
	return 0;
}

static inline struct clock_event_device *cpu_timer(void)
{
	struct clock_event_device __percpu **timers = kernel_symbol("arch_timer_evt");

	return timers ? per_cpu_ptr(*timers, 0) : NULL;
}

static inline void cpu_take_timer(void)
{
	write_sysreg(0, cntv_ctl_el0);
}

static inline void cpu_interrupt_after(u32 instructions)
{
	write_sysreg(instructions, cntv_tval_el0);
	write_sysreg(ARCH_TIMER_CTRL_ENABLE, cntv_ctl_el0);
}

/* No instruction raises an interrupt, so the timer does. The kernel's driver masks it when it handles that. */
static inline void cpu_interrupt_now(void)
{
	cpu_interrupt_after(0);
	local_irq_enable();
	while (!(read_sysreg(cntv_ctl_el0) & ARCH_TIMER_CTRL_IT_MASK))
		isb();
	local_irq_disable();
}

static inline int cpu_trap_counter(void)
{
	/* Each exec would end the trapping, unless the kernel believes that this CPU's counter has an erratum. */
	static const struct arch_timer_erratum_workaround erratum = { .read_cntvct_el0 = arch_timer_read_cntvct_el0 };

	/* Programs and cpu_interrupt_after() both rely on this rate, which boards.py sets. */
	if (arch_timer_get_cntfrq() != NSEC_PER_SEC)
		return -ERANGE;
	this_cpu_write(timer_unstable_counter_workaround, &erratum);
	arch_timer_set_cntkctl(arch_timer_get_cntkctl() & ~ARCH_TIMER_USR_VCT_ACCESS_EN);
	return 0;
}

static inline bool cpu_answer_counter(struct pt_regs *call, u64 cycles)
{
	struct pt_regs *program = (void *)call->regs[1];

	pt_regs_write_reg(program, ESR_ELx_SYS64_ISS_RT(call->regs[0]), cycles);
	program->pc += AARCH64_INSN_SIZE;
	return true;
}

/* There is no tracepoint for page faults. (area, address, flags, registers) */
static inline int on_memory_fault(struct kprobe *probe, struct pt_regs *call)
{
	if (call->regs[2] & FAULT_FLAG_USER)
		threads_page_fault();
	return 0;
}

static inline int cpu_hook_page_faults(void)
{
	static struct kprobe probe = { .symbol_name = "handle_mm_fault", .pre_handler = on_memory_fault };

	return register_kprobe(&probe);
}

static inline unsigned long cpu_return_address(struct pt_regs *call)
{
	return call->regs[30];
}
