#!/bin/sh
# Fits rxe's source, in the current folder, to the event clock. Each change calls into rxe_guest.h, which says why.
set -eu

# Usage: change SED_COMMAND FILE... It fails if the source has moved on, so that no change is silently lost.
change() {
    command=$1
    shift
    for file; do
        sed -E "$command" "$file" >changed
        ! cmp -s changed "$file" || { echo "rxe has changed: $command finds nothing in $file" >&2 && exit 1; }
        mv changed "$file"
    done
}

echo 'rdma_rxe-y += rxe_guest.o rxe_shortcuts.o' >>Makefile
change 's|^#include "rxe_verbs.h"|#include "rxe_guest.h"\n&|' rxe.h

# Exact timers, in nanoseconds
change 's/struct timer_list/struct exact_timer/' rxe_verbs.h rxe_loc.h rxe_comp.c rxe_req.c
change 's/\b(timer_setup|timer_delete_sync)\(/exact_\1(/' rxe_qp.c
change 's/int j = nsecs_to_jiffies\(/u64 j = (/' rxe_qp.c
change 's/\bmod_timer\(/exact_timer_start(/; s/\bjiffies \+ //' rxe_comp.c rxe_req.c
change 's/\btimer_pending\(/exact_timer_pending(/' rxe_req.c
change 's/usecs_to_jiffies\(/NSEC_PER_USEC * (/' rxe_comp.c

# Tasks in a softirq
change 's/queue_work\(rxe_wq, /guest_queue_task(/' rxe_task.c
change 's/cond_resched\(\)/usleep_range(1, 1)/' rxe_task.c
change 's/\brxe_odp_mr_init_user\(/(guest_tasks_may_sleep = true, rxe_odp_mr_init_user)(/' rxe_verbs.c

# News for programs that spin
change 's/^\s*queue_advance_producer\(cq->queue.*/&\n\tguest_notify_host(cq->ibcq.device);/' rxe_cq.c
change 's/^\s*case RESPST_CLEANUP:/& guest_request_ended(qp, pkt);/' rxe_resp.c
change 's/^\s*case COMPST_COMP_ACK:/& guest_response_ended(qp, wqe);/' rxe_comp.c

# Short cuts past the network stack, and no ICRC until something can see it
change 's/^\s*rxe_icrc_generate\(skb, pkt\);/\tguest_choose_way(skb, pkt);/' rxe_net.c
change 's/skb = alloc_skb\(/skb = guest_alloc_frame(/' rxe_net.c
change 's/err = ip_local_out\(/err = skb->no_fcs ? guest_send(skb) : ip_local_out(/' rxe_net.c
change 's/err = rxe_icrc_check\(/err = skb->no_fcs ? 0 : rxe_icrc_check(/' rxe_recv.c
change 's/^static (int rxe_udp_encap_recv\()/\1/' rxe_net.c
change 's/^\s*err = rxe_add\(rxe, .*/& guest_watch_interface(ndev);/' rxe_net.c
change 's/err = rxe_alloc_wq\(\)/err = guest_start() ?: rxe_alloc_wq()/' rxe.c
