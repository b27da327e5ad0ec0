/*
 * `with-dscp` preloads this into a program that has no option for its DSCP. Its queue pairs and address handles then
 * send with the DSCP in TESTBED_DSCP. librdmacm connects its queue pairs by the same call, but the kernel sends
 * rdma_cm's own messages, which keep DSCP 0.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

enum { ECN_BITS = 2 };

/* RTLD_NEXT does not find a libibverbs that came in with a plug-in. */
#define ORIGINAL(function) \
	((__typeof__(&function))(dlsym(RTLD_NEXT, #function) ?: dlsym(dlopen("libibverbs.so.1", RTLD_NOW), #function)))

static int traffic_class(void)
{
	return atoi(getenv("TESTBED_DSCP") ?: "0") << ECN_BITS;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *wanted, int mask)
{
	struct ibv_qp_attr changed = *wanted;

	if (mask & IBV_QP_AV)
		changed.ah_attr.grh.traffic_class = traffic_class();
	return ORIGINAL(ibv_modify_qp)(qp, &changed, mask);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *wanted)
{
	struct ibv_ah_attr changed = *wanted;

	changed.grh.traffic_class = traffic_class();
	return ORIGINAL(ibv_create_ah)(pd, &changed);
}
