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

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size);

	if (!memory)
		fail("allocating memory");
	return memory;
}

void nic_open(struct nic *nic, int network, int mounts, const char *device, int gid_index, int most_completions)
{
	if (setns(network, CLONE_NEWNET) || setns(mounts, CLONE_NEWNS))
		fail("entering a host");
	struct ibv_device **devices = ibv_get_device_list(NULL), **found = devices;

	while (found && *found && strcmp(ibv_get_device_name(*found), device))
		found++;
	if (!found || !*found)
		fail("finding a host's RDMA device");
	if (!(nic->context = ibv_open_device(*found)) || !(nic->domain = ibv_alloc_pd(nic->context)) ||
	    !(nic->channel = ibv_create_comp_channel(nic->context)) ||
	    !(nic->completions = ibv_create_cq(nic->context, most_completions, nic, nic->channel, 0)) ||
	    ibv_req_notify_cq(nic->completions, 0) || ibv_query_gid(nic->context, 1, gid_index, &nic->gid))
		fail("opening a host's RDMA device");
	nic->gid_index = gid_index;
	ibv_free_device_list(devices);
}

struct ibv_mr *nic_register(struct nic *nic, void *memory, size_t size)
{
	struct ibv_mr *region = ibv_reg_mr(nic->domain, memory, size, ACCESS);

	if (!region)
		fail("registering memory");
	return region;
}

static struct ibv_qp *create(struct nic *nic, unsigned depth, bool requests)
{
	struct ibv_qp_init_attr wanted = {
		.send_cq = nic->completions,
		.recv_cq = nic->completions,
		.cap = {
			.max_send_wr = requests ? depth : 1,
			.max_recv_wr = requests ? 1 : depth,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct ibv_qp *qp = ibv_create_qp(nic->domain, &wanted);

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

static void aim(struct ibv_qp *qp, struct nic *own, struct nic *peer, uint32_t peer_qpn,
		const struct connection_settings *settings)
{
	/* rxe sets memory aside for each READ that may be outstanding. */
	unsigned reads = settings->target_requests ? MOST_READS : 1;
	struct ibv_qp_attr attributes = {
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_256 + __builtin_ctz(settings->mtu / 256),
		.dest_qp_num = peer_qpn,
		.max_rd_atomic = reads,
		/* Twice as many, so that a READ which is asked for again is still remembered. */
		.max_dest_rd_atomic = 2 * reads,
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

void connect_nics(struct nic *source, struct nic *target, const struct connection_settings *settings,
		  struct ibv_qp **at_source, struct ibv_qp **at_target)
{
	*at_source = create(source, settings->depth, !settings->target_requests);
	*at_target = create(target, settings->depth, settings->target_requests);
	aim(*at_source, source, target, (*at_target)->qp_num, settings);
	aim(*at_target, target, source, (*at_source)->qp_num, settings);
}
