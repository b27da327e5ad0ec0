/*
 * Moves a scenario's flows over RC queue pairs. One process opens every host's device, so flows start
 * together, and each message is compared with its source when it completes. It sleeps between events.
 *
 * Input                                                      Output
 *   HOSTS STREAMS LARGEST_MESSAGE
 *   NETWORK_FD MOUNT_FD GID_INDEX COMPLETIONS   (each host)
 *   FROM TO VERB BYTES MESSAGE DEPTH START_NS MTU TCLASS
 *     TIMEOUT RETRIES                (each stream, by start)    connected FROM_QPN TO_QPN
 *   ORIGIN_NS                                                   done STREAM END_NS
 *                                                               failed STREAM END_NS REASON
 * A stream is one queue pair's share of a flow. Times are CLOCK_MONOTONIC.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "verbs.h"

enum { PATTERN_OFFSETS = 8191, BATCH = 64 };
enum { TIMER_EVENT = -1, INPUT_EVENT = -2 };

struct stream {
	struct ibv_qp *at_source, *at_target;
	struct ibv_mr *source, *target;
	enum ibv_wr_opcode opcode;
	uint64_t bytes, message, messages, posted, completed, start_ns;
	unsigned depth;
	bool ended;
};

static struct host *hosts;
static struct stream *streams;
static unsigned stream_count;
static uint64_t *pattern;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Each message is another slice of one pattern, so a stale or misplaced one does not match. */
static char *source_of(struct stream *stream, uint64_t message)
{
	return (char *)&pattern[((stream - streams) * 1009 + message * 7) % PATTERN_OFFSETS];
}

static char *target_of(struct stream *stream, uint64_t message)
{
	return (char *)stream->target->addr + message % stream->depth * stream->message;
}

static uint32_t length_of(struct stream *stream, uint64_t message)
{
	uint64_t left = stream->bytes - message * stream->message;

	return left < stream->message ? left : stream->message;
}

static void end(struct stream *stream, uint64_t at_ns, const char *problem)
{
	stream->ended = true;
	printf("%s %td %" PRIu64 " %s\n", problem ? "failed" : "done", stream - streams, at_ns, problem ?: "");
}

static void post(struct stream *stream)
{
	uint64_t number = stream->posted++;
	uint32_t length = length_of(stream, number);
	char *from = source_of(stream, number), *to = target_of(stream, number);
	struct ibv_sge source = { (uintptr_t)from, length, stream->source->lkey };
	struct ibv_sge target = { (uintptr_t)to, length, stream->target->lkey };
	bool reads = stream->opcode == IBV_WR_RDMA_READ;
	struct ibv_recv_wr receive = { .wr_id = stream - streams, .sg_list = &target, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr *bad, request = {
		.wr_id = stream - streams,
		.sg_list = reads ? &target : &source,
		.num_sge = 1,
		.opcode = stream->opcode,
		.wr.rdma = { (uintptr_t)(reads ? from : to), (reads ? stream->source : stream->target)->rkey },
	};

	*to = ~*from; /* even one byte cannot match by luck */
	if (stream->opcode == IBV_WR_SEND && (errno = ibv_post_recv(stream->at_target, &receive, &bad_receive)))
		fail("posting a receive");
	if ((errno = ibv_post_send(reads ? stream->at_target : stream->at_source, &request, &bad)))
		fail("posting a request");
}

static void fill_pipeline(struct stream *stream)
{
	while (stream->posted < stream->messages && stream->posted - stream->completed < stream->depth)
		post(stream);
}

static void complete(const struct ibv_wc *completion, uint64_t at_ns)
{
	struct stream *stream = &streams[completion->wr_id];
	uint64_t number = stream->completed;
	char problem[128];

	if (stream->ended)
		return;
	if (completion->status != IBV_WC_SUCCESS) {
		snprintf(problem, sizeof(problem), "status %d, %s", completion->status,
			 ibv_wc_status_str(completion->status));
		return end(stream, at_ns, problem);
	}
	if (completion->opcode == IBV_WC_RECV)
		return;
	if (memcmp(source_of(stream, number), target_of(stream, number), length_of(stream, number))) {
		snprintf(problem, sizeof(problem), "message %" PRIu64 " arrived with wrong contents", number);
		return end(stream, at_ns, problem);
	}
	if (++stream->completed == stream->messages)
		return end(stream, at_ns, NULL);
	fill_pipeline(stream);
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
			complete(&completions[i], woken_ns);
}

static void start_due_streams(int timer, uint64_t origin_ns)
{
	static unsigned next;
	struct itimerspec when = {};

	while (next < stream_count && origin_ns + streams[next].start_ns <= now_ns())
		fill_pipeline(&streams[next++]);
	if (next < stream_count) {
		when.it_value.tv_sec = (origin_ns + streams[next].start_ns) / 1000000000;
		when.it_value.tv_nsec = (origin_ns + streams[next].start_ns) % 1000000000;
	}
	timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void watch(int poller, int fd, int name)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = name };

	if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event))
		fail("watching a descriptor");
}

static void read_stream(struct stream *stream, struct ibv_mr **patterns)
{
	struct connection_settings set;
	unsigned from, to;
	char verb[8];

	if (scanf("%u %u %7s %" SCNu64 " %" SCNu64 " %u %" SCNu64 " %u %u %u %u", &from, &to, verb,
		  &stream->bytes, &stream->message, &set.depth, &stream->start_ns, &set.mtu, &set.traffic_class,
		  &set.timeout, &set.retries) != 11)
		fail("reading a stream");
	size_t size = set.depth * stream->message;

	stream->opcode = !strcmp(verb, "read") ? IBV_WR_RDMA_READ :
			 !strcmp(verb, "send") ? IBV_WR_SEND :
						 IBV_WR_RDMA_WRITE;
	stream->depth = set.depth;
	stream->messages = (stream->bytes + stream->message - 1) / stream->message;
	stream->source = patterns[from];
	stream->target = host_register(&hosts[to], calloc(1, size), size);
	connect_hosts(&hosts[from], &hosts[to], &set, &stream->at_source, &stream->at_target);
	printf("connected %u %u\n", stream->at_source->qp_num, stream->at_target->qp_num);
}

static void set_up(int poller)
{
	unsigned host_count;
	size_t largest;

	if (scanf("%u %u %zu", &host_count, &stream_count, &largest) != 3)
		fail("reading the sizes");
	size_t words = PATTERN_OFFSETS + largest / 8 + 1;
	struct ibv_mr **patterns = calloc(host_count, sizeof(*patterns));
	uint64_t bits = 1;

	hosts = calloc(host_count, sizeof(*hosts));
	streams = calloc(stream_count, sizeof(*streams));
	if (!(pattern = malloc(words * 8)) || !patterns || !hosts || !streams)
		fail("allocating memory");
	for (size_t i = 0; i < words; i++)
		pattern[i] = bits = bits * 6364136223846793005 + 1442695040888963407;
	for (unsigned i = 0; i < host_count; i++) {
		int network, mounts, gid_index, completions;

		if (scanf("%d %d %d %d", &network, &mounts, &gid_index, &completions) != 4)
			fail("reading a host");
		host_open(&hosts[i], network, mounts, gid_index, completions);
		patterns[i] = host_register(&hosts[i], pattern, words * 8);
		watch(poller, hosts[i].channel->fd, i);
	}
	for (unsigned i = 0; i < stream_count; i++)
		read_stream(&streams[i], patterns);
	free(patterns);
	fflush(stdout);
}

int main(void)
{
	int poller = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
	struct epoll_event events[BATCH];
	uint64_t origin_ns;

	set_up(poller);
	if (scanf("%" SCNu64, &origin_ns) != 1)
		return 0;
	watch(poller, timer, TIMER_EVENT);
	watch(poller, STDIN_FILENO, INPUT_EVENT);
	start_due_streams(timer, origin_ns);
	for (;;) {
		int count = epoll_wait(poller, events, BATCH, -1);
		uint64_t woken_ns = now_ns();

		for (int i = 0; i < count; i++) {
			if (events[i].data.fd == INPUT_EVENT)
				return 0; /* closed: the run is over */
			if (events[i].data.fd == TIMER_EVENT)
				start_due_streams(timer, origin_ns);
			else
				drain(&hosts[events[i].data.fd], woken_ns);
		}
		fflush(stdout);
	}
}
