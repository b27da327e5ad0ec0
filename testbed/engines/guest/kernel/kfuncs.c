// SPDX-License-Identifier: MIT OR GPL-2.0
/* How the data path's qdisc asks the idle loop to run it. bpf/core/kernel.h declares these. */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/btf_ids.h>
#include <net/sch_generic.h>

#include "event_clock.h"

__bpf_kfunc_start_defs();

__bpf_kfunc void guest_run_qdisc_in(struct Qdisc *qdisc, u64 delay_ns)
{
	clock_run_qdisc_in(qdisc, delay_ns);
}

__bpf_kfunc void guest_forget_qdisc(void)
{
	clock_forget_qdisc();
}

__bpf_kfunc_end_defs();

BTF_KFUNCS_START(kfuncs)
BTF_ID_FLAGS(func, guest_run_qdisc_in)
BTF_ID_FLAGS(func, guest_forget_qdisc)
BTF_KFUNCS_END(kfuncs)

static const struct btf_kfunc_id_set set = { .owner = THIS_MODULE, .set = &kfuncs };

int kfuncs_start(void)
{
	return register_btf_kfunc_id_set(BPF_PROG_TYPE_STRUCT_OPS, &set);
}
