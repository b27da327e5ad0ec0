/*
 * Runs one collective from a list of transfers (testbed/scenario/traffic/collectives.py). A transfer is an RDMA WRITE
 * with immediate data, posted only when those that it depends on have arrived and been added in.
 *
 * Input                                                                   Output as in flows.c
 *   HOSTS STREAMS TRANSFERS WORDS START_NS
 *   NETWORK_FD MOUNT_FD GID_INDEX COMPLETIONS                 (each host)
 *   FROM TO DEPTH MTU TCLASS TIMEOUT RETRIES                  (each stream)
 *   STREAM FIRST WORDS ADDS FIRST_RANK RANKS AWAITS NEXT_COUNT NEXT...  (each transfer)
 * After a transfer with RANKS, the receiver's words must be the sum over that many ranks, from FIRST_RANK on.
 * A stream ends when all its transfers have arrived.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "events.h"

enum { WORD = sizeof(uint32_t) };

struct stream {
	struct ibv_qp *at_source, *at_target;
	unsigned from, to, unfinished;
};

struct transfer {
	struct stream *stream;
	struct ibv_mr *landing; /* where a transfer that adds waits to be added in */
	uint64_t first, words;
	unsigned adds, awaits, ranks, next_count, *next;
	uint32_t factor; /* of the ranks that must be in its result */
};

static struct host *hosts;
static struct ibv_mr **vectors;
static struct stream *streams;
static struct transfer *transfers;
static unsigned host_count, transfer_count;
static uint64_t start_ns;

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size);

	if (!memory)
		fail("allocating memory");
	return memory;
}

/* A rank's word is the product of these two, so any sum over ranks is quick to check. */
static uint32_t rank_factor(unsigned rank)
{
	return (rank + 1) * (rank + 1) * 2654435761U + rank;
}

static uint32_t place_factor(uint64_t place)
{
	return place * 2246822519U | 1;
}

static uint32_t *words_at(unsigned rank, const struct transfer *transfer)
{
	return (uint32_t *)vectors[rank]->addr + transfer->first;
}

static void post(struct transfer *transfer)
{
	struct stream *stream = transfer->stream;
	struct ibv_mr *region = transfer->adds ? transfer->landing : vectors[stream->to];
	struct ibv_sge source = { (uintptr_t)words_at(stream->from, transfer), transfer->words * WORD,
				  vectors[stream->from]->lkey };
	struct ibv_recv_wr receive = { .wr_id = stream - streams }, *bad_receive;
	struct ibv_send_wr *bad, request = {
		.wr_id = stream - streams,
		.sg_list = &source,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
		.imm_data = htonl(transfer - transfers),
		.wr.rdma = { (uintptr_t)(transfer->adds ? region->addr : words_at(stream->to, transfer)), region->rkey },
	};

	if ((errno = ibv_post_recv(stream->at_target, &receive, &bad_receive)) ||
	    (errno = ibv_post_send(stream->at_source, &request, &bad)))
		fail("posting a transfer");
}

uint64_t on_time(uint64_t since_origin_ns)
{
	if (since_origin_ns < start_ns)
		return start_ns;
	for (unsigned i = 0; i < transfer_count; i++)
		if (!transfers[i].awaits)
			post(&transfers[i]);
	return 0;
}

void on_completion(const struct ibv_wc *completion, uint64_t at_ns)
{
	struct stream *stream = &streams[completion->wr_id];
	const char *problem = completion->status ? describe_failure(completion) : NULL;

	if (!stream->unfinished || (!problem && completion->opcode != IBV_WC_RECV_RDMA_WITH_IMM))
		return;
	if (!problem) {
		struct transfer *transfer = &transfers[ntohl(completion->imm_data)];
		uint32_t *own = words_at(stream->to, transfer), wrong = 0;

		for (uint64_t i = 0; transfer->adds && i < transfer->words; i++)
			own[i] += ((uint32_t *)transfer->landing->addr)[i];
		for (unsigned i = 0; i < transfer->next_count; i++)
			if (!--transfers[transfer->next[i]].awaits)
				post(&transfers[transfer->next[i]]);
		for (uint64_t i = 0; transfer->ranks && i < transfer->words; i++)
			wrong |= own[i] ^ transfer->factor * place_factor(transfer->first + i);
		problem = wrong ? "the result is wrong" : NULL;
	}
	stream->unfinished = problem ? 0 : stream->unfinished - 1;
	if (!stream->unfinished)
		report_end(stream - streams, at_ns, problem);
}

static void read_stream(struct stream *stream)
{
	struct connection_settings set;

	if (scanf("%u %u %u %u %u %u %u", &stream->from, &stream->to, &set.depth, &set.mtu, &set.traffic_class,
		  &set.timeout, &set.retries) != 7)
		fail("reading a stream");
	connect_hosts(&hosts[stream->from], &hosts[stream->to], &set, &stream->at_source, &stream->at_target);
	printf("connected %u %u\n", stream->at_source->qp_num, stream->at_target->qp_num);
}

static void read_transfer(struct transfer *transfer)
{
	unsigned stream, first_rank;

	if (scanf("%u %" SCNu64 " %" SCNu64 " %u %u %u %u %u", &stream, &transfer->first, &transfer->words,
		  &transfer->adds, &first_rank, &transfer->ranks, &transfer->awaits, &transfer->next_count) != 8)
		fail("reading a transfer");
	transfer->stream = &streams[stream];
	transfer->stream->unfinished++;
	for (unsigned i = 0; i < transfer->ranks; i++)
		transfer->factor += rank_factor(first_rank + i);
	transfer->next = allocate(transfer->next_count, sizeof(unsigned));
	for (unsigned i = 0; i < transfer->next_count; i++)
		if (scanf("%u", &transfer->next[i]) != 1)
			fail("reading a transfer");
	if (transfer->adds)
		transfer->landing = host_register(&hosts[transfer->stream->to], allocate(transfer->words, WORD),
						  transfer->words * WORD);
}

int main(void)
{
	unsigned stream_count;
	uint64_t words;

	if (scanf("%u %u %u %" SCNu64 " %" SCNu64, &host_count, &stream_count, &transfer_count, &words, &start_ns) != 5)
		fail("reading the sizes");
	hosts = read_hosts(host_count);
	vectors = allocate(host_count, sizeof(*vectors));
	streams = allocate(stream_count, sizeof(*streams));
	transfers = allocate(transfer_count, sizeof(*transfers));
	for (unsigned rank = 0; rank < host_count; rank++) {
		uint32_t *vector = allocate(words, WORD);

		for (uint64_t place = 0; place < words; place++)
			vector[place] = rank_factor(rank) * place_factor(place);
		vectors[rank] = host_register(&hosts[rank], vector, words * WORD);
	}
	for (unsigned i = 0; i < stream_count; i++)
		read_stream(&streams[i]);
	for (unsigned i = 0; i < transfer_count; i++)
		read_transfer(&transfers[i]);
	return run_events(stream_count);
}
