/* A queue pair's timers run on the kernel's clock. Stretched, they keep their meaning. */
#define _GNU_SOURCE
#include "preload.h"

enum { LONGEST_TIMEOUT = 31, LONGEST_RNR_CODE = 32 /* written as 0 */ };

/* What the program asked for, by queue pair, to show it when it asks again. rxe numbers them in turn. */
static struct {
	uint8_t timeout, rnr_timer;
} asked[1 << 16];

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

	if (!error && mask & IBV_QP_TIMEOUT)
		asked[(uint16_t)qp->qp_num].timeout = wanted->timeout;
	if (!error && mask & IBV_QP_MIN_RNR_TIMER)
		asked[(uint16_t)qp->qp_num].rnr_timer = wanted->min_rnr_timer;
	return error;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *found, int mask, struct ibv_qp_init_attr *created)
{
	int error = VERBS(ibv_query_qp)(qp, found, mask, created);

	if (!error && qp->state != IBV_QPS_RESET) {
		found->timeout = asked[(uint16_t)qp->qp_num].timeout;
		found->min_rnr_timer = asked[(uint16_t)qp->qp_num].rnr_timer;
	}
	return error;
}
