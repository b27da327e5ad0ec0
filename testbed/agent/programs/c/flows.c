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

#include "events.h"

enum { PATTERN_OFFSETS = 8191 };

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

static uint64_t next_word(uint64_t bits)
{
	return bits * 6364136223846793005 + 1442695040888963407;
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
	report_end(stream - streams, at_ns, problem);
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

/* Works the pattern out again from its first word. Under emulation that is several times quicker than memcmp. */
static bool differ(const char *source, const char *arrived, size_t length)
{
	typedef uint64_t __attribute__((aligned(1), may_alias)) word;
	size_t words = length / sizeof(word);
	uint64_t difference = 0, bits = *(const word *)source;

#pragma GCC unroll 16
	for (size_t i = 0; i < words; i++, bits = next_word(bits))
		difference |= bits ^ ((const word *)arrived)[i];
	return difference || memcmp(source + words * sizeof(word), arrived + words * sizeof(word), length % sizeof(word));
}

void on_completion(const struct ibv_wc *completion, uint64_t at_ns)
{
	struct stream *stream = &streams[completion->wr_id];
	uint64_t number = stream->completed;
	char problem[128];

	if (stream->ended)
		return;
	if (completion->status != IBV_WC_SUCCESS)
		return end(stream, at_ns, describe_failure(completion));
	if (completion->opcode == IBV_WC_RECV)
		return;
	if (differ(source_of(stream, number), target_of(stream, number), length_of(stream, number))) {
		snprintf(problem, sizeof(problem), "message %" PRIu64 " arrived with wrong contents", number);
		return end(stream, at_ns, problem);
	}
	if (++stream->completed == stream->messages)
		return end(stream, at_ns, NULL);
	fill_pipeline(stream);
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

static void set_up(void)
{
	unsigned host_count;
	size_t largest;

	if (scanf("%u %u %zu", &host_count, &stream_count, &largest) != 3)
		fail("reading the sizes");
	size_t words = PATTERN_OFFSETS + largest / 8 + 1;
	struct ibv_mr **patterns = calloc(host_count, sizeof(*patterns));
	uint64_t bits = 1;

	hosts = read_hosts(host_count);
	streams = calloc(stream_count, sizeof(*streams));
	if (!(pattern = malloc(words * 8)) || !patterns || !streams)
		fail("allocating memory");
	for (size_t i = 0; i < words; i++)
		pattern[i] = bits = next_word(bits);
	for (unsigned i = 0; i < host_count; i++)
		patterns[i] = host_register(&hosts[i], pattern, words * 8);
	for (unsigned i = 0; i < stream_count; i++)
		read_stream(&streams[i], patterns);
	free(patterns);
}

uint64_t on_time(uint64_t since_origin_ns)
{
	static unsigned next;

	while (next < stream_count && streams[next].start_ns <= since_origin_ns)
		fill_pipeline(&streams[next++]);
	return next < stream_count ? streams[next].start_ns : 0;
}

int main(void)
{
	set_up();
	return run_events(stream_count);
}
