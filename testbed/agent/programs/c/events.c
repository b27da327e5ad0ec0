#define _GNU_SOURCE
#include "events.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 64, REPORTS_PER_FLUSH = 64, TIMER_EVENT = -1, INPUT_EVENT = -2 };

static struct host *hosts;
static int poller;
static unsigned unended, unflushed;
static bool has_failed;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void watch(int fd, int name)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = name };

	if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event))
		fail("watching a descriptor");
}

struct host *read_hosts(unsigned count)
{
	poller = epoll_create1(0);
	if (!(hosts = calloc(count, sizeof(*hosts))))
		fail("allocating memory");
	for (unsigned i = 0; i < count; i++) {
		int network, mounts, gid_index, completions;

		if (scanf("%d %d %d %d", &network, &mounts, &gid_index, &completions) != 4)
			fail("reading a host");
		host_open(&hosts[i], network, mounts, gid_index, completions);
		watch(hosts[i].channel->fd, i);
	}
	return hosts;
}

void report_end(unsigned stream, uint64_t at_ns, const char *problem)
{
	printf("%s %u %" PRIu64 " %s\n", problem ? "failed" : "done", stream, at_ns, problem ?: "");
	has_failed |= !!problem;
	/* Waking the agent is expensive. It needs to know at once only when the run may be over. */
	if (!--unended || has_failed || ++unflushed % REPORTS_PER_FLUSH == 0)
		fflush(stdout);
}

const char *describe_failure(const struct ibv_wc *completion)
{
	static char text[128];

	snprintf(text, sizeof(text), "status %d, %s", completion->status, ibv_wc_status_str(completion->status));
	return text;
}

static void drain(struct host *host, uint64_t woken_ns)
{
	struct ibv_wc completions[BATCH];
	struct ibv_cq *queue;
	void *context;
	int count;

	if (ibv_get_cq_event(host->channel, &queue, &context) || ibv_req_notify_cq(queue, 0))
		fail("waiting for completions");
	ibv_ack_cq_events(queue, 1);
	for (; (count = ibv_poll_cq(queue, BATCH, completions)) > 0; woken_ns = now_ns())
		for (int i = 0; i < count; i++)
			on_completion(&completions[i], woken_ns);
}

/* 0 cancels it. */
static void set_timer(int timer, uint64_t at_ns)
{
	struct itimerspec when = { .it_value = { at_ns / 1000000000, at_ns % 1000000000 } };

	timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

int run_events(unsigned stream_count)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	struct epoll_event events[BATCH];
	uint64_t origin_ns, next_ns;

	unended = stream_count;
	fflush(stdout);
	if (scanf("%" SCNu64, &origin_ns) != 1)
		return 0;
	watch(timer, TIMER_EVENT);
	watch(STDIN_FILENO, INPUT_EVENT);
	set_timer(timer, origin_ns);
	for (;;) {
		int count = epoll_wait(poller, events, BATCH, -1);
		uint64_t woken_ns = now_ns();

		for (int i = 0; i < count; i++) {
			if (events[i].data.fd == INPUT_EVENT)
				return 0; /* closed: the run is over */
			if (events[i].data.fd != TIMER_EVENT) {
				drain(&hosts[events[i].data.fd], woken_ns);
				continue;
			}
			next_ns = on_time(now_ns() - origin_ns);
			set_timer(timer, next_ns ? origin_ns + next_ns : 0);
		}
	}
}
