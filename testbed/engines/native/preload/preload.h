/*
 * On the native engine, fabric_time.so puts an unmodified program on fabric time. TESTBED_SHIFT holds log2 of the
 * slow-down factor. Programs that do not use verbs, such as shells and ping, stay on the kernel's clock.
 */
#pragma once
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SECOND 1000000000ULL
/* Naps and stretched sleeps end by then, in kernel time, which on the native engine a person has to wait. */
#define LONGEST_SLEEP_NS (2 * SECOND)

#define LOOKED_UP(name, lookup)                  \
	({                                       \
		static __typeof__(&name) found;  \
		found = found ?: (lookup);       \
	})
#define LIBC(name) LOOKED_UP(name, dlsym(RTLD_NEXT, #name))
/* Not linked, so that the many programs without verbs do not load it. */
#define VERBS(name) LOOKED_UP(name, dlsym(dlopen("libibverbs.so.1", RTLD_NOW), #name))

#pragma GCC visibility push(hidden)

extern unsigned time_shift;
extern bool on_fabric_time;

static inline uint64_t in_ns(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

static inline struct timespec from_ns(uint64_t ns)
{
	return (struct timespec){ ns / SECOND, ns % SECOND };
}

uint64_t kernel_clock_ns(clockid_t clock);
uint64_t kernel_now_ns(void);
void kernel_sleep_until(uint64_t ns);
/* Whether the program sees this clock slowed, and what it reads there. */
bool is_slowed(clockid_t clock);
uint64_t fabric_clock_ns(clockid_t clock);
/* For programs that load verbs late. Their clocks go on from where they are. */
void enter_fabric_time(void);
/* The thread has done something other than read the clock. */
void note_work(void);

#pragma GCC visibility pop
