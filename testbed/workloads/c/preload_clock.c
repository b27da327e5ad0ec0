/* perftest's clocks: the cycle counter, and the time of day that it calibrates that against. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "preload.h"

/* Calibration spins on the clock for 0.2 s. The clock jumps ahead instead of making it wait. */
enum { SPIN_STEP_NS = 100000 };

unsigned time_shift;
static uint64_t skipped_ns;
static bool spinning;

/* The system call, because the C library's quick way reads the cycle counter. */
uint64_t kernel_now_ns(void)
{
	struct timespec now;

	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void kernel_sleep_until(uint64_t ns)
{
	struct timespec until = { ns / 1000000000, ns % 1000000000 };

	while (syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) && errno == EINTR)
		;
}

static uint64_t fabric_now_ns(void)
{
	return (kernel_now_ns() >> time_shift) + skipped_ns;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	(void)zone;
	skipped_ns += spinning ? SPIN_STEP_NS : 0;
	spinning = true;
	uint64_t us = fabric_now_ns() / 1000;

	*time = (struct timeval){ us / 1000000, us % 1000000 };
	return 0;
}

#ifdef __x86_64__
/* Answers the trapped rdtsc, at 10 GHz: perftest would prefer /proc/cpuinfo to a rate that is near it. */
static void on_trap(int number, siginfo_t *details, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (details->si_code != SI_KERNEL || memcmp((void *)registers[REG_RIP], "\x0f\x31", 2)) {
		signal(number, SIG_DFL); /* a real fault, which now repeats and kills */
		return;
	}
	uint64_t cycles = (kernel_now_ns() * 10 >> time_shift) + skipped_ns * 10;

	spinning = false;
	registers[REG_RAX] = (uint32_t)cycles;
	registers[REG_RDX] = cycles >> 32;
	registers[REG_RIP] += 2;
}

static void trap_cycle_counter(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO }, NULL);
	prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}
#endif

__attribute__((constructor)) static void start(void)
{
	time_shift = atoi(getenv("TESTBED_SHIFT") ?: "0");
#ifdef __x86_64__
	trap_cycle_counter();
#endif
}
