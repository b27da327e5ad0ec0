/*
 * doorbell serve              on one host
 * doorbell send HOST [fixed]  on another
 *
 * The sender WRITEs records, and announces each with a SEND on a second queue pair, so that announcements
 * never wait behind data. That is the bug: only messages of one queue pair arrive in order. On a quiet
 * fabric the WRITE always wins the race. When it is lost, the receiver reads a record that is not there yet.
 * With `fixed`, both use one queue pair.
 */
#include <rdma/rdma_verbs.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDS = 200, WORDS = 512, LOSSLESS_TOS = 26 << 2 };
#define CHECK(call) ((call) ? (perror(#call), exit(2)) : (void)0)

static struct {
	uint64_t records[RECORDS][WORDS];
	struct place {
		uint64_t address, key;
	} place;
	uint64_t announced[2][RECORDS];
} memory;

static struct rdma_cm_id *endpoint(const char *host)
{
	struct rdma_addrinfo *address, hints = { .ai_port_space = RDMA_PS_TCP, .ai_flags = host ? 0 : RAI_PASSIVE };
	struct ibv_qp_init_attr sizes = { .cap = { 4, RECORDS, 1, 1, 16 }, .qp_type = IBV_QPT_RC, .sq_sig_all = 1 };
	struct rdma_cm_id *id;

	CHECK(rdma_getaddrinfo(host, "7471", &hints, &address));
	if (!host) {
		CHECK(rdma_create_ep(&id, address, NULL, &sizes));
		return id;
	}
	CHECK(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	CHECK(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(uint8_t){ LOSSLESS_TOS }, 1));
	CHECK(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &(uint8_t){ 8 }, 1)); /* 1 ms */
	CHECK(rdma_resolve_addr(id, NULL, address->ai_dst_addr, 10000) || rdma_resolve_route(id, 10000));
	CHECK(rdma_create_qp(id, NULL, &sizes));
	return id;
}

static int serve(void)
{
	struct rdma_cm_id *listener = endpoint(NULL), *ids[2];
	struct ibv_mr *region = NULL;
	struct ibv_wc done;
	int stale = 0;

	CHECK(rdma_listen(listener, 2));
	for (int n = 0; n < 2; n++) {
		CHECK(rdma_get_request(listener, &ids[n]));
		CHECK(!region && !(region = rdma_reg_write(ids[n], &memory, sizeof(memory))));
		for (int i = 0; i < RECORDS; i++)
			CHECK(rdma_post_recv(ids[n], &memory.announced[n][i], &memory.announced[n][i], 8, region));
		struct place place = { (uintptr_t)memory.records, region->rkey };

		CHECK(rdma_accept(ids[n], &(struct rdma_conn_param){ &place, sizeof(place), .rnr_retry_count = 7 }));
	}
	for (int seen = 0, n = 0; seen < RECORDS; n ^= 1) {
		if (ibv_poll_cq(ids[n]->recv_cq, 1, &done) < 1)
			continue;
		CHECK(done.status);
		uint64_t record = *(uint64_t *)done.wr_id;

		if (memory.records[record][WORDS - 1] != record + 1) {
			fprintf(stderr, "record %lu was announced before it arrived\n", record);
			stale++;
		}
		seen++;
	}
	printf("%d records, %d stale\n", RECORDS, stale);
	rdma_disconnect(ids[0]);
	return stale > 0;
}

static int send_to(const char *host, int fixed)
{
	struct rdma_cm_id *ids[2];
	struct ibv_wc done;

	for (int n = 0; n < 2; n++) {
		ids[n] = endpoint(host);
		CHECK(rdma_connect(ids[n], &(struct rdma_conn_param){ .retry_count = 7, .rnr_retry_count = 7 }));
		memcpy(&memory.place, ids[n]->event->param.conn.private_data, sizeof(memory.place));
	}
	struct rdma_cm_id *data = ids[0], *bell = ids[!fixed];
	struct ibv_mr *region = rdma_reg_msgs(data, &memory, sizeof(memory));

	CHECK(!region);
	for (uint64_t record = 0; record < RECORDS; record++) {
		uint64_t *words = memory.records[record], size = sizeof(memory.records[0]);

		words[WORDS - 1] = record + 1;
		CHECK(rdma_post_write(data, NULL, words, size, region, 0, memory.place.address + record * size,
				      memory.place.key));
		CHECK(rdma_post_send(bell, NULL, &record, sizeof(record), NULL, IBV_SEND_INLINE));
		CHECK(rdma_get_send_comp(data, &done) < 1 || done.status);
		CHECK(rdma_get_send_comp(bell, &done) < 1 || done.status);
	}
	return 0;
}

int main(int count, char **arguments)
{
	if (count == 2 && !strcmp(arguments[1], "serve"))
		return serve();
	if (count >= 3 && !strcmp(arguments[1], "send"))
		return send_to(arguments[2], count > 3);
	fprintf(stderr, "usage: doorbell serve | doorbell send HOST [fixed]\n");
	return 2;
}
