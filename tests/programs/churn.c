/*
 * Connects a pair of queue pairs, writes BYTES over it, and ends both, ROUNDS times. Each round starts at a lower PSN.
 * Usage: churn serve|SERVER destroy|reset ROUNDS BYTES GIVE_UP_US
 * With a GIVE_UP_US other than 0, every round but the last is ended after that long, and not when its write completes.
 */
#include <assert.h>
#include <infiniband/verbs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE };

struct end {
	union ibv_gid gid;
	uint64_t address;
	uint32_t qpn, key;
};

static int meet(const char *server)
{
	struct addrinfo *found, hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert(!getaddrinfo(server, "7001", &hints, &found));
	if (server) {
		assert(!connect(fd, found->ai_addr, found->ai_addrlen));
		return fd;
	}
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	assert(!bind(fd, found->ai_addr, found->ai_addrlen) && !listen(fd, 1));
	return accept(fd, NULL, NULL);
}

static void move(struct ibv_qp *qp, struct ibv_qp_attr *attributes, enum ibv_qp_state state, int mask)
{
	attributes->qp_state = state;
	assert(!ibv_modify_qp(qp, attributes, IBV_QP_STATE | mask));
}

static void aim(struct ibv_qp *qp, struct end *peer, int gid_index, uint32_t psn, int sends)
{
	struct ibv_qp_attr attributes = {
		.port_num = 1, .qp_access_flags = ACCESS, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer->qpn,
		.rq_psn = psn, .sq_psn = psn, .timeout = 8, .retry_cnt = 7,
		.ah_attr = { .is_global = 1, .port_num = 1,
			     .grh = { .dgid = peer->gid, .sgid_index = gid_index, .hop_limit = 64, .traffic_class = 104 } },
	};

	move(qp, &attributes, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move(qp, &attributes, IBV_QPS_RTR,
	     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	if (sends)
		move(qp, &attributes, IBV_QPS_RTS,
		     IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

static void await_completion(struct ibv_cq *cq)
{
	struct ibv_wc completion;
	void *unused;

	assert(!ibv_get_cq_event(cq->channel, &cq, &unused));
	ibv_ack_cq_events(cq, 1);
	assert(ibv_poll_cq(cq, 1, &completion) == 1 && completion.status == IBV_WC_SUCCESS);
}

int main(int count, char **words)
{
	assert(count == 6);
	int sends = strcmp(words[1], "serve"), resets = !strcmp(words[2], "reset"), rounds = atoi(words[3]);
	int bytes = atoi(words[4]), give_up_us = atoi(words[5]), gid_index = atoi(getenv("TESTBED_GID_INDEX"));
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct ibv_pd *domain = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, ibv_create_comp_channel(context), 0);
	struct ibv_mr *region = ibv_reg_mr(domain, calloc(1, bytes), bytes, ACCESS);
	struct ibv_qp_init_attr wanted = { .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct end own = { .address = (uintptr_t)region->addr, .key = region->rkey }, peer;
	struct ibv_qp *qp = NULL;
	int fd = meet(sends ? words[1] : NULL);

	assert(!ibv_query_gid(context, 1, gid_index, &own.gid));
	for (int round = 1; round <= rounds; round++) {
		/* The server's last queue pair must answer until the client has moved on. */
		assert(sends || read(fd, &peer, sizeof(peer)) == sizeof(peer));
		/* After one reset with a request outstanding, rxe has lost its place in the send queue. */
		for (int times = 0; times < 1 + !!give_up_us && qp && resets; times++)
			move(qp, &(struct ibv_qp_attr){}, IBV_QPS_RESET, 0);
		if (!qp || !resets)
			assert((!qp || !ibv_destroy_qp(qp)) && (qp = ibv_create_qp(domain, &wanted)));
		own.qpn = qp->qp_num;
		if (sends)
			assert(write(fd, &own, sizeof(own)) > 0 && read(fd, &peer, sizeof(peer)) == sizeof(peer));
		aim(qp, &peer, gid_index, -1000 * round & 0xffffff, sends);
		if (!sends) {
			assert(write(fd, &own, sizeof(own)) > 0);
			continue;
		}
		int waits = !give_up_us || round == rounds;
		struct ibv_sge source = { own.address, bytes, region->lkey };
		struct ibv_send_wr *bad, request = {
			.sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE,
			.send_flags = waits ? IBV_SEND_SIGNALED : 0, .wr.rdma = { peer.address, peer.key },
		};

		memset(region->addr, round, bytes);
		assert(!ibv_req_notify_cq(cq, 0) && !ibv_post_send(qp, &request, &bad));
		waits ? await_completion(cq) : (void)usleep(give_up_us);
	}
	assert(sends || !read(fd, &peer, 1));
	for (int at = 0; at < bytes; at++)
		assert(((char *)region->addr)[at] == (char)rounds);
	return 0;
}
