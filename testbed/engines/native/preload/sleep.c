/*
 * Sleeps and timed waits of a program on fabric time. They are stretched, but only up to LONGEST_SLEEP_NS:
 * a `sleep(1)` that lets a peer start must not cost a second of traffic. The clock shows the true time after.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "preload.h"

static uint64_t stretched(uint64_t ns)
{
	note_work();
	if (!on_fabric_time || ns >= LONGEST_SLEEP_NS)
		return ns;
	return ns << time_shift < LONGEST_SLEEP_NS ? ns << time_shift : LONGEST_SLEEP_NS;
}

static struct timespec kernel_deadline(clockid_t clock, const struct timespec *deadline)
{
	if (!is_slowed(clock) || deadline->tv_sec < 0 || deadline->tv_sec > UINT32_MAX)
		return *deadline;
	uint64_t now = fabric_clock_ns(clock), left = in_ns(deadline) > now ? in_ns(deadline) - now : 0;

	return from_ns(kernel_clock_ns(clock) + stretched(left));
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *wanted, struct timespec *left)
{
	if (!is_slowed(clock) || wanted->tv_sec < 0 || wanted->tv_sec > UINT32_MAX)
		return LIBC(clock_nanosleep)(clock, flags, wanted, left);
	bool absolute = flags & TIMER_ABSTIME;
	uint64_t asked = in_ns(wanted), given = stretched(asked);
	struct timespec real = absolute ? kernel_deadline(clock, wanted) : from_ns(given), real_left;
	int error = LIBC(clock_nanosleep)(clock, flags, &real, &real_left);

	if (error == EINTR && left && !absolute)
		*left = from_ns((double)in_ns(&real_left) / (given ?: 1) * asked);
	return error;
}

int nanosleep(const struct timespec *wanted, struct timespec *left)
{
	int error = clock_nanosleep(CLOCK_MONOTONIC, 0, wanted, left);

	errno = error ?: errno;
	return error ? -1 : 0;
}

int usleep(useconds_t us)
{
	struct timespec wanted = from_ns(us * 1000ULL);

	return nanosleep(&wanted, NULL);
}

unsigned sleep(unsigned seconds)
{
	struct timespec left = { seconds, 0 };

	return nanosleep(&left, &left) ? left.tv_sec : 0;
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
			   const struct timespec *deadline)
{
	struct timespec real = kernel_deadline(clock, deadline);

	return LIBC(pthread_cond_clockwait)(condition, mutex, clock, &real);
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline)
{
	/* No call gives a condition's clock. A date is decades, and the time since the boot is not. */
	clockid_t clock = deadline->tv_sec > 1000000000 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
	struct timespec real = kernel_deadline(clock, deadline);

	return LIBC(pthread_cond_timedwait)(condition, mutex, &real);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
	struct timespec real = kernel_deadline(clock, deadline);

	return LIBC(sem_clockwait)(semaphore, clock, &real);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
	return sem_clockwait(semaphore, CLOCK_REALTIME, deadline);
}
