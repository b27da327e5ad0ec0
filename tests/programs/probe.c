/* A user's program, for the troubles that users report. It knows nothing of the kit. */
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) ((call) ? (perror(#call), exit(2)) : (void)0)

static char message[1000];

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static struct rdma_cm_id *endpoint(const char *host)
{
	struct rdma_addrinfo *address, hints = { .ai_port_space = RDMA_PS_TCP, .ai_flags = host ? 0 : RAI_PASSIVE };
	struct ibv_qp_init_attr sizes = { .cap = { 4, 4, 1, 1, 0 }, .sq_sig_all = 1 };
	struct rdma_cm_id *id;

	CHECK(rdma_getaddrinfo(host, "7000", &hints, &address) || rdma_create_ep(&id, address, NULL, &sizes));
	return id;
}

/* Takes one message on each connection, and posts its receive that many microseconds late. With rdma_cm, the
 * receiver says how often the sender may retry after an RNR NAK. */
static int serve(int rounds, int late_us, int rnr_timer, int rnr_retries)
{
	struct rdma_cm_id *listener = endpoint(NULL), *id;
	struct ibv_wc done;

	CHECK(rdma_listen(listener, 4));
	for (int round = 0; round < rounds; round++) {
		CHECK(rdma_get_request(listener, &id));
		struct ibv_mr *region = rdma_reg_msgs(id, message, sizeof(message));

		CHECK(!late_us && rdma_post_recv(id, NULL, message, sizeof(message), region));
		CHECK(rdma_accept(id, &(struct rdma_conn_param){ .rnr_retry_count = rnr_retries }));
		CHECK(ibv_modify_qp(id->qp, &(struct ibv_qp_attr){ .min_rnr_timer = rnr_timer }, IBV_QP_MIN_RNR_TIMER));
		usleep(late_us);
		CHECK(late_us && rdma_post_recv(id, NULL, message, sizeof(message), region));
		CHECK(rdma_get_recv_comp(id, &done) < 1 || done.status);
		rdma_disconnect(id);
		rdma_dereg_mr(region);
		rdma_destroy_ep(id);
	}
	return 0;
}

/* It waits `pause_us` between connecting and sending, and polls. */
static int send_to(const char *host, int rounds, int retries, int pause_us, char timeout)
{
	struct ibv_wc done;

	for (int round = 0; round < rounds; round++) {
		struct rdma_cm_id *id = endpoint(host);
		struct ibv_mr *region = rdma_reg_msgs(id, message, sizeof(message));

		CHECK(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
		CHECK(rdma_connect(id, &(struct rdma_conn_param){ .retry_count = retries, .rnr_retry_count = 7 }));
		puts("connected");
		fflush(stdout);
		usleep(pause_us);
		double began = now_us();

		CHECK(rdma_post_send(id, NULL, message, sizeof(message), region, 0));
		while (!ibv_poll_cq(id->send_cq, 1, &done))
			;
		printf("status %d after %.1f us\n", done.status, now_us() - began);
		if (done.status)
			return 1;
		rdma_disconnect(id);
		rdma_dereg_mr(region);
		rdma_destroy_ep(id);
	}
	return 0;
}

static int register_memory(size_t size)
{
	int count;
	struct ibv_device **devices = ibv_get_device_list(&count);

	CHECK(!devices || !count);
	CHECK(!ibv_reg_mr(ibv_alloc_pd(ibv_open_device(devices[0])), malloc(size), size, IBV_ACCESS_LOCAL_WRITE));
	printf("uid %d registered %zu bytes on its %d device\n", getuid(), size, count);
	return 0;
}

int main(int count, char **words)
{
	if (!strcmp(words[1], "serve"))
		return serve(atoi(words[2]), atoi(words[3]), atoi(words[4]), atoi(words[5]));
	if (!strcmp(words[1], "send"))
		return send_to(words[2], atoi(words[3]), atoi(words[4]), atoi(words[5]), atoi(words[6]));
	return register_memory(atol(words[2]));
}
