/* A queue pair's timers run on the kernel's clock. Stretched, they keep their meaning. */
#define _GNU_SOURCE
#include "preload.h"

enum { LONGEST_TIMEOUT = 31, LONGEST_RNR_CODE = 32 /* written as 0 */ };

static unsigned stretched_timeout(unsigned code)
{
	return code + time_shift < LONGEST_TIMEOUT ? code + time_shift : LONGEST_TIMEOUT;
}

/* From code 2 on, the RNR timer doubles every two codes. */
static unsigned stretched_rnr_timer(unsigned code)
{
	code = (code == 1 ? 0 : code) + 2 * time_shift;
	return code < LONGEST_RNR_CODE ? code : 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *wanted, int mask)
{
	struct ibv_qp_attr stretched = *wanted;

	/* 0 is for ever, or already the longest. What is out of range is left for the kernel to refuse. */
	if (mask & IBV_QP_TIMEOUT && wanted->timeout && wanted->timeout <= LONGEST_TIMEOUT)
		stretched.timeout = stretched_timeout(wanted->timeout);
	if (mask & IBV_QP_MIN_RNR_TIMER && time_shift && wanted->min_rnr_timer && wanted->min_rnr_timer < LONGEST_RNR_CODE)
		stretched.min_rnr_timer = stretched_rnr_timer(wanted->min_rnr_timer);
	int error = VERBS(ibv_modify_qp)(qp, &stretched, mask);

	if (!error && mask & IBV_QP_STATE && wanted->qp_state == IBV_QPS_RTS) {
		struct ibv_qp_init_attr unused;

		if (!VERBS(ibv_query_qp)(qp, &stretched, IBV_QP_DEST_QPN, &unused))
			report_connected(qp->qp_num, stretched.dest_qp_num);
	}
	return error;
}
