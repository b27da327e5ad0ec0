#define _GNU_SOURCE
#include "verbs.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_READS = 64, HOP_LIMIT = 64, RETRY_FOR_EVER = 7 };
static const int ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

void fail(const char *what)
{
	printf("error %s: %s\n", what, strerror(errno));
	exit(1);
}

void host_open(struct host *host, int network, int mounts, int gid_index, int most_completions)
{
	int count = 0;

	if (setns(network, CLONE_NEWNET) || setns(mounts, CLONE_NEWNS))
		fail("entering a host");
	struct ibv_device **devices = ibv_get_device_list(&count);

	/* Any other device would bypass this host's NIC. */
	if (count != 1)
		fail("finding exactly one RDMA device on a host");
	if (!(host->context = ibv_open_device(devices[0])) || !(host->domain = ibv_alloc_pd(host->context)) ||
	    !(host->channel = ibv_create_comp_channel(host->context)) ||
	    !(host->completions = ibv_create_cq(host->context, most_completions, host, host->channel, 0)) ||
	    ibv_req_notify_cq(host->completions, 0) || ibv_query_gid(host->context, 1, gid_index, &host->gid))
		fail("opening a host's RDMA device");
	host->gid_index = gid_index;
	ibv_free_device_list(devices);
}

struct ibv_mr *host_register(struct host *host, void *memory, size_t size)
{
	struct ibv_mr *region = memory ? ibv_reg_mr(host->domain, memory, size, ACCESS) : NULL;

	if (!region)
		fail("registering memory");
	return region;
}

static struct ibv_qp *create(struct host *host, unsigned depth)
{
	struct ibv_qp_init_attr wanted = {
		.send_cq = host->completions,
		.recv_cq = host->completions,
		.cap = { .max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct ibv_qp *qp = ibv_create_qp(host->domain, &wanted);

	if (!qp)
		fail("creating a queue pair");
	return qp;
}

static void move(struct ibv_qp *qp, struct ibv_qp_attr *attributes, enum ibv_qp_state state, int mask)
{
	attributes->qp_state = state;
	if ((errno = ibv_modify_qp(qp, attributes, IBV_QP_STATE | mask)))
		fail("connecting a queue pair");
}

static void aim(struct ibv_qp *qp, struct host *own, struct host *peer, uint32_t peer_qpn,
		const struct connection_settings *settings)
{
	struct ibv_qp_attr attributes = {
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_256 + __builtin_ctz(settings->mtu / 256),
		.dest_qp_num = peer_qpn,
		.max_rd_atomic = MOST_READS,
		/* Twice as many, so that a READ which is asked for again is still remembered. */
		.max_dest_rd_atomic = 2 * MOST_READS,
		.min_rnr_timer = 1,
		.timeout = settings->timeout,
		.retry_cnt = settings->retries,
		.rnr_retry = RETRY_FOR_EVER,
		.ah_attr = {
			.is_global = 1,
			.port_num = 1,
			.grh = {
				.dgid = peer->gid,
				.sgid_index = own->gid_index,
				.hop_limit = HOP_LIMIT,
				.traffic_class = settings->traffic_class,
			},
		},
	};

	move(qp, &attributes, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move(qp, &attributes, IBV_QPS_RTR,
	     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
		     IBV_QP_MIN_RNR_TIMER);
	move(qp, &attributes, IBV_QPS_RTS,
	     IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

void connect_hosts(struct host *a, struct host *b, const struct connection_settings *settings,
		   struct ibv_qp **at_a, struct ibv_qp **at_b)
{
	*at_a = create(a, settings->depth);
	*at_b = create(b, settings->depth);
	aim(*at_a, a, b, (*at_b)->qp_num, settings);
	aim(*at_b, b, a, (*at_a)->qp_num, settings);
}
