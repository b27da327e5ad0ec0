/* The clocks that a program reads, and perftest's cycle counter. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "preload.h"

/* perftest's calibration spins on the clock for 0.2 s. The clock jumps ahead instead of making it wait. */
enum { CALIBRATION_STEP_NS = 100000 };
/* Any other thread that does nothing but read the clock is waiting for it. These are kernel times. */
enum { READS_PER_NAP = 64, PAUSE_IN_SPIN_NS = 1000000, NAP_SHARE_OF_SPIN = 16 };
enum { CLOCKS = 16 };

unsigned time_shift;
bool on_fabric_time;
static bool counter_trapped, calibrating;
static uint64_t offsets_ns[CLOCKS], skipped_ns;
static __thread uint64_t reads, last_read_ns, spin_began_ns;

/* The C library's quick way reads the cycle counter. */
uint64_t kernel_clock_ns(clockid_t clock)
{
	struct timespec now;

	if (counter_trapped)
		syscall(SYS_clock_gettime, clock, &now);
	else
		LIBC(clock_gettime)(clock, &now);
	return in_ns(&now);
}

uint64_t kernel_now_ns(void)
{
	return kernel_clock_ns(CLOCK_MONOTONIC);
}

void kernel_sleep_until(uint64_t ns)
{
	struct timespec until = from_ns(ns);

	while (syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) && errno == EINTR)
		;
}

bool is_slowed(clockid_t clock)
{
	return on_fabric_time && clock >= 0 && clock <= CLOCK_BOOTTIME && clock != CLOCK_PROCESS_CPUTIME_ID &&
	       clock != CLOCK_THREAD_CPUTIME_ID;
}

uint64_t fabric_clock_ns(clockid_t clock)
{
	return offsets_ns[clock] + (kernel_now_ns() >> time_shift) + skipped_ns;
}

/* With `continuing` false, the clocks show the time of the boot plus fabric time, the same on every host. */
static void slow_clocks(bool continuing)
{
	uint64_t now = kernel_now_ns(), real = kernel_clock_ns(CLOCK_REALTIME);

	on_fabric_time = true;
	for (clockid_t clock = 0; clock < CLOCKS; clock++) {
		bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;

		if (is_slowed(clock) && continuing)
			offsets_ns[clock] = kernel_clock_ns(clock) - (now >> time_shift);
		else if (is_date)
			offsets_ns[clock] = (real - now) / SECOND * SECOND;
	}
}

void enter_fabric_time(void)
{
	if (!on_fabric_time)
		slow_clocks(true);
}

void note_work(void)
{
	reads = 0;
}

static void notice_spinning(void)
{
	uint64_t now = kernel_now_ns();

	if (!reads || now - last_read_ns > PAUSE_IN_SPIN_NS) {
		reads = 0;
		spin_began_ns = now;
	}
	if (++reads % READS_PER_NAP == 0) {
		uint64_t nap = (now - spin_began_ns) / NAP_SHARE_OF_SPIN;

		kernel_sleep_until(now + (nap < LONGEST_SLEEP_NS ? nap : LONGEST_SLEEP_NS));
		now = kernel_now_ns();
	}
	last_read_ns = now;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!is_slowed(clock))
		return LIBC(clock_gettime)(clock, time);
	notice_spinning();
	*time = from_ns(fabric_clock_ns(clock));
	return 0;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	if (!on_fabric_time)
		return LIBC(gettimeofday)(time, zone);
	if (!counter_trapped)
		notice_spinning();
	skipped_ns += calibrating ? CALIBRATION_STEP_NS : 0;
	calibrating = counter_trapped;
	uint64_t us = fabric_clock_ns(CLOCK_REALTIME) / 1000;

	*time = (struct timeval){ us / 1000000, us % 1000000 };
	return 0;
}

time_t time(time_t *result)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	if (result)
		*result = now.tv_sec;
	return now.tv_sec;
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

	calibrating = false;
	registers[REG_RAX] = (uint32_t)cycles;
	registers[REG_RDX] = cycles >> 32;
	registers[REG_RIP] += 2;
}

/* Only for perftest. The trap would kill a program's children, and any that handles SIGSEGV itself. */
static void trap_cycle_counter(void)
{
	const char *name = program_invocation_short_name;

	if (strncmp(name, "ib_", 3) || !(strstr(name, "_bw") || strstr(name, "_lat")))
		return;
	/* Its duration mode reads the counter in a signal handler. */
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_NODEFER }, NULL);
	counter_trapped = !prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}
#endif

__attribute__((constructor)) static void start(void)
{
	time_shift = atoi(getenv("TESTBED_SHIFT") ?: "0");
	if (!dlsym(RTLD_DEFAULT, "ibv_get_device_list"))
		return;
	slow_clocks(false);
#ifdef __x86_64__
	trap_cycle_counter();
#endif
}
