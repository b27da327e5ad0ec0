/* A user's program that waits or computes in one of many ways, and prints the microseconds that its clock saw pass. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(words[1], name))

static volatile int flag;

static double clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static void set_flag(int unused)
{
	flag = 1;
}

static void *set_flag_later(void *us)
{
	usleep((long)us);
	flag = 1;
	return NULL;
}

/* Two instructions a round. */
__attribute__((noinline, aligned(64))) static void *compute(void *instructions)
{
#ifdef __aarch64__
	asm volatile("1: subs %0, %0, 2; b.gt 1b" : "+r"(instructions) : : "cc");
#else
	asm volatile("1: sub $2, %0; jg 1b" : "+r"(instructions));
#endif
	return NULL;
}

static unsigned long long cycles(void)
{
#ifdef __aarch64__
	unsigned long long count;

	asm volatile("mrs %0, cntvct_el0" : "=r"(count));
	return count;
#else
	return __builtin_ia32_rdtsc();
#endif
}

int main(int count, char **words)
{
	long amount = atol(words[2]); /* microseconds, or instructions */
	struct timespec span = { amount / 1000000, amount % 1000000 * 1000 };
	struct itimerval timer = { .it_value = { amount / 1000000, amount % 1000000 } };
	double began = clock_us(CLOCK_MONOTONIC);
	pthread_t threads[8];

	signal(SIGALRM, set_flag);
	if (IS("usleep")) {
		usleep(amount);
	} else if (IS("poll")) {
		poll(NULL, 0, amount / 1000);
	} else if (IS("select")) {
		select(0, NULL, NULL, NULL, &timer.it_value);
	} else if (IS("epoll")) {
		epoll_wait(epoll_create1(0), &(struct epoll_event){}, 1, amount / 1000);
	} else if (IS("timerfd")) {
		int fd = timerfd_create(CLOCK_MONOTONIC, 0);

		timerfd_settime(fd, 0, &(struct itimerspec){ .it_value = span }, NULL);
		read(fd, &(long){ 0 }, sizeof(long));
	} else if (IS("alarm")) {
		alarm(amount / 1000000);
		pause();
	} else if (IS("semaphore")) {
		long ns = (long)(clock_us(CLOCK_REALTIME) + amount) * 1000;
		sem_t never;

		sem_init(&never, 0, 0);
		sem_timedwait(&never, &(struct timespec){ ns / 1000000000, ns % 1000000000 });
	} else if (IS("spin-on-clock")) {
		while (clock_us(CLOCK_MONOTONIC) < began + amount)
			;
	} else if (IS("spin-on-cpu-time")) {
		while (clock() < amount)
			;
	} else if (IS("spin-on-cycles")) { /* at 1000 MHz */
		for (unsigned long long end = cycles() + amount * 1000; cycles() < end;)
			;
	} else if (IS("spin-until-signal")) {
		setitimer(ITIMER_REAL, &timer, NULL);
		while (!flag)
			;
	} else if (IS("spin-until-thread")) {
		pthread_create(threads, NULL, set_flag_later, (void *)amount);
		while (!flag)
			;
	} else if (IS("call-until-signal")) {
		setitimer(ITIMER_REAL, &timer, NULL);
		while (!flag)
			getppid();
	} else if (IS("compute-after-spin")) {
		pthread_create(threads, NULL, set_flag_later, (void *)1000);
		while (!flag)
			;
		began = clock_us(CLOCK_MONOTONIC);
		compute((void *)amount);
	} else if (IS("compute")) {
		for (int i = 0; i < atoi(words[3]); i++)
			pthread_create(&threads[i], NULL, compute, (void *)amount);
		for (int i = 0; i < atoi(words[3]); i++)
			pthread_join(threads[i], NULL);
	} else {
		return 2;
	}
	printf("%.1f\n", clock_us(CLOCK_MONOTONIC) - began);
	return 0;
}
