/* A real NIC is told when a queue pair is reset or destroyed. Ours finds out from these two programs, which run when
 * rxe has done either. They work on the stock module too. */
#pragma once
#include "nic/lifetime.h"

enum { IB_QP_STATE = 1 };

/* The address of each host's ib_device, from its first RoCE packet. Other devices on the machine are ignored. */
u64 rdma_devices[MAX_NODES];

INLINE int tell_qdisc_of_end(struct ib_qp *qp)
{
	struct ended_queue_pair ended = { fabric_time(bpf_ktime_get_ns()), 0, BPF_CORE_READ(qp, qp_num) };
	u64 device = (u64)BPF_CORE_READ(qp, device);
	int host;

	bpf_for(host, 1, MAX_NODES) {
		if (*AT(rdma_devices, host) != device)
			continue;
		ended.host = host;
		if (bpf_map_push_elem(&ended_queue_pairs, &ended, 0))
			__sync_fetch_and_add(&engine.state_overflows, 1);
		engine.has_ended_queue_pairs = true;
		break;
	}
	return 0;
}

/* The arguments are (qp, attributes, mask, udata), and then the error returned. */
SEC("fexit/rxe_modify_qp")
int after_modify(u64 *arguments)
{
	struct ib_qp_attr *attributes = (void *)arguments[1];
	bool resets = arguments[2] & IB_QP_STATE && BPF_CORE_READ(attributes, qp_state) == IB_QPS_RESET;

	return resets && !(int)arguments[4] ? tell_qdisc_of_end((void *)arguments[0]) : 0;
}

/* The arguments are (qp, udata), and then the error returned. */
SEC("fexit/rxe_destroy_qp")
int after_destroy(u64 *arguments)
{
	return (int)arguments[2] ? 0 : tell_qdisc_of_end((void *)arguments[0]);
}
