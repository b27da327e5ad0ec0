#!/bin/sh
# Fits rxe's source, in the current folder, to the event clock and to its NIC. rxe_guest.h and rxe_transport.h say why.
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

echo 'rdma_rxe-y += rxe_guest.o rxe_shortcuts.o rxe_timeouts.o rxe_transport.o' >>Makefile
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
change 's/^\s*err = rxe_add\(rxe, .*/& if (!err) guest_watch_interface(ndev, rxe);/' rxe_net.c
change 's/^\trxe = rxe_get_dev_from_net\(ndev\)/\trxe = guest_device_of(ndev)/' rxe_net.c
change 's/err = rxe_alloc_wq\(\)/err = guest_start() ?: guest_register_reports() ?: rxe_alloc_wq()/' rxe.c

# Packets are made as the NIC sends them, and the window is the NIC's (rxe_transport.h)
change 's/^\s*struct rxe_req_info\s+req;/&\n\tstruct guest_queue_pair guest;/' rxe_verbs.h
change 's/^\s*qp->req.noack_pkts = 0;/& guest_reset_queue_pair(qp);/' rxe_qp.c
change 's/^\tqp->qp_timeout_jiffies = 0;/& guest_forget_queue_pair(qp);/' rxe_qp.c
change '/psn_compare\(qp->req.psn, \(qp->comp.psn \+$/{N;s/psn_compare.*> 0/guest_holds_request(qp)/}' rxe_req.c
change 's/qp->req.noack_pkts\+\+ > /!(qp->guest.card_flags \& CARD_ASKS_FOR_ACKS) \&\& &/' rxe_req.c
change 's/err = rxe_xmit_packet\(/err = guest_send_request(/' rxe_req.c
change 's/^\s*state = COMPST_GET_ACK;/\tguest_catch_up(qp);\n&/' rxe_comp.c
change 's/err = rxe_xmit_packet\(/err = guest_send_response(/' rxe_resp.c
change 's/^\s*skb_queue_tail\(&qp->req_pkts, skb\);/\tguest_request_arrived(qp, SKB_TO_PKT(skb));\n&/' rxe_resp.c
change 's/^\s*\*pkt_p = SKB_TO_PKT\(skb\);/\tif (guest_holds_response(qp))\n\t\treturn RESPST_EXIT;\n&/' rxe_resp.c
change 's/^\s*res->state = rdatm_res_state_next;/&\n\tif (guest_skips_responses(qp, res))\n\t\tgoto skipped;/' rxe_resp.c
change 's/^\s*if \(res->read.resid > 0\) \{/skipped:\n&/' rxe_resp.c
change 's/^\s*skb = skb_dequeue\(&qp->req_pkts\);/& qp->guest.stale_requests -= !!qp->guest.stale_requests;/' rxe_resp.c
change 's/^\s*\/\* WQE does not require an ack \*\//\tif (guest_holds_completion(qp, wqe))\n\t\treturn COMPST_EXIT;\n&/' rxe_comp.c
change 's/if \(unlikely\(qp->need_req_skb &&/if (qp->guest.holds_completion || unlikely(qp->need_req_skb \&\&/' rxe_net.c

# Timeouts and retries as on a card. 7 retries are seven, and posting a request does not put the timeout off.
change 's/(&qp->retrans_timer, )retransmit_timer/\1guest_retransmit_timer/' rxe_qp.c
change 's/if \(qp_type\(qp\) == IB_QPT_RC && qp->qp_timeout_jiffies/& \&\& !exact_timer_pending(\&qp->retrans_timer)/' rxe_comp.c
change 's/if \(qp->comp.retry_cnt != 7\)/if (!guest_retries_for_ever(qp))/' rxe_comp.c
change 's/^\s*qp->comp.retry_cnt--;/&\n\t\t\t\tif (qp->comp.timeout_retry \&\& guest_nic_resends(qp))\n\t\t\t\t\tgoto done;/' rxe_comp.c
# A NAK that acknowledges something gives the retries back, as an ACK does.
change 's/^\s*qp->comp.psn = pkt->psn;/& reset_retry_counters(qp);/' rxe_comp.c
# What follows an RNR NAK is dropped in silence. A sequence NAK for it would use up a retry.
change 's/^\s*rxe_counter_inc\(rxe, RXE_CNT_SND_RNR\);/& qp->resp.sent_psn_nak = 1;/' rxe_resp.c
# A gap within a READ's responses is an implied NAK.
change '/\(diff > 0\) && \(wqe->mask & WR_ATOMIC_OR_READ_MASK\)/{n;s/COMPST_DONE/COMPST_ERROR_RETRY/}' rxe_comp.c

# libfabric's reliable datagrams ask for a completion queue of 262,144 entries, which cards allow.
change 's/(RXE_MAX_LOG_CQE\s*=) 15/\1 19/' rxe_param.h
