/*
 * `with-dscp` preloads this into a program that has no option for its DSCP. Its connected queue pairs then send with
 * the DSCP in TESTBED_DSCP. librdmacm connects its queue pairs by the same call, but the kernel sends rdma_cm's own
 * messages, which keep DSCP 0.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

enum { ECN_BITS = 2 };

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *wanted, int mask)
{
	/* RTLD_NEXT does not find a libibverbs that came in with a plug-in. */
	__typeof__(&ibv_modify_qp) next = dlsym(RTLD_NEXT, "ibv_modify_qp") ?:
						  dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_modify_qp");
	struct ibv_qp_attr changed = *wanted;

	if (mask & IBV_QP_AV)
		changed.ah_attr.grh.traffic_class = atoi(getenv("TESTBED_DSCP") ?: "0") << ECN_BITS;
	return next(qp, &changed, mask);
}
