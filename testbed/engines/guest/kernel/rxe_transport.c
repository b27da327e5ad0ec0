// SPDX-License-Identifier: MIT OR GPL-2.0
/* Linked into the guest's rdma_rxe. rxe_transport.h says what it is for. */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/btf_ids.h>
#include <linux/hashtable.h>

#include "rxe.h"

/* Both as in bpf/nic/fetching.h. rxe asks for an ACK every 66 packets, so FETCH_AHEAD works without a NIC too. */
enum { FETCH_AHEAD = 80 };
enum report_flag {
	OF_RESPONSES = 1,
	HAS_UNSENT = 2,
	IS_REPAIRING = 4,
	IS_PAUSED = 8,
	RETRIES_FOR_EVER = 16,
	AWAITS_PSN = 32,
	AWAITS_ALL = 64,
	HEARD_PEER = 128,
	ONLY_HEARD = 256,
	NIC_RESENDS = 512,
	IS_LEAVING = 1024,
};

static DEFINE_HASHTABLE(queue_pairs, 15);

static void list_queue_pair(struct rxe_qp *qp)
{
	if (!hlist_unhashed(&qp->guest.listed))
		return;
	local_bh_disable();
	hash_add(queue_pairs, &qp->guest.listed, (u64)qp->ibqp.device + qp_num(qp));
	local_bh_enable();
}

static struct rxe_qp *find_queue_pair(u64 device, u32 qpn)
{
	struct rxe_qp *qp;

	hash_for_each_possible(queue_pairs, qp, guest.listed, device + qpn)
		if ((u64)qp->ibqp.device == device && qp_num(qp) == qpn)
			return qp;
	return NULL;
}

void guest_reset_queue_pair(struct rxe_qp *qp)
{
	memset(&qp->guest.until_reset, 0, sizeof(qp->guest.until_reset));
	qp->comp.started_retry = 0;
}

void guest_forget_queue_pair(struct rxe_qp *qp)
{
	local_bh_disable();
	hash_del(&qp->guest.listed);
	local_bh_enable();
	if (qp->guest.leaving.function)
		exact_timer_delete_sync(&qp->guest.leaving);
}

static int unanswered(struct rxe_qp *qp)
{
	return psn_compare(qp->req.psn, qp->comp.psn) >> 8;
}

/* Whether something has left the NIC that the peer must answer. */
static bool awaits_answer(struct rxe_qp *qp)
{
	qp->guest.awaits &= psn_compare(qp->guest.awaited_psn, qp->comp.psn) >= 0;
	return qp->guest.awaits || qp->guest.nic_state & IS_REPAIRING;
}

bool guest_holds_request(struct rxe_qp *qp)
{
	struct guest_direction *requests = &qp->guest.requests;

	if (qp->guest.catches_up)
		return false;
	if (qp->req.wait_for_rnr_timer)
		return true;
	/* It starts afresh, or has gone back, and then the NIC discards what it has. */
	if (unanswered(qp) <= 0) {
		requests->backlog = 0;
		qp->guest.awaits = false;
		if (!(qp->guest.nic_state & IS_REPAIRING))
			qp->guest.silent_since = ktime_get();
	}
	requests->is_held_back = (requests->has_nic ? (int)requests->backlog : unanswered(qp)) >= FETCH_AHEAD;
	return requests->is_held_back;
}

int guest_send_request(struct rxe_qp *qp, struct rxe_pkt_info *packet, struct sk_buff *frame)
{
	struct guest_queue_pair *own = &qp->guest;

	list_queue_pair(qp);
	if (qp_type(qp) != IB_QPT_RC)
		return rxe_xmit_packet(qp, packet, frame);
	if (own->catches_up && packet->mask & RXE_WRITE_OR_SEND_MASK && psn_compare(packet->psn, own->arrived_psn) < 0) {
		rxe_put_skb(frame);
		return 0;
	}
	if (!own->has_sent || psn_compare(packet->psn, own->unsent_psn) >= 0)
		own->unsent_psn = (packet->psn + 1) & BTH_PSN_MASK;
	own->has_sent = true;
	own->requests.backlog++;
	return rxe_xmit_packet(qp, packet, frame);
}

static void on_packet_left(struct exact_timer *timer)
{
	struct rxe_qp *qp = container_of(timer, struct rxe_qp, guest.leaving);

	if (!rxe_get(qp))
		return;
	rxe_sched_task(&qp->send_task);
	rxe_put(qp);
}

/*
 * rxe completes an unreliable request as soon as it has made the packets. A card does so when it has sent them.
 * `skb_out` counts those that have not begun to leave.
 */
bool guest_holds_completion(struct rxe_qp *qp, struct rxe_send_wqe *request)
{
	struct guest_queue_pair *own = &qp->guest;

	if (qp_type(qp) != IB_QPT_UC && qp_type(qp) != IB_QPT_UD)
		return false;
	own->holds_completion = false;
	if (request->state != wqe_state_done || request->mask & WR_LOCAL_OP_MASK)
		return false;
	/* A datagram is one packet, but rxe works out its `last_psn` as if the MTU were 256. */
	u32 last_psn = qp_type(qp) == IB_QPT_UD ? request->first_psn : request->last_psn;
	u32 later_packets = (qp->req.psn - 1 - last_psn) & BTH_PSN_MASK, waiting = atomic_read(&qp->skb_out);
	s64 time_to_leave = own->left_at - ktime_get();
	bool is_leaving = later_packets == waiting && time_to_leave > 0;

	if (is_leaving && !own->leaving.function)
		exact_timer_setup(&own->leaving, on_packet_left, 0);
	if (is_leaving)
		exact_timer_start(&own->leaving, time_to_leave);
	own->holds_completion = later_packets < waiting || is_leaving;
	return own->holds_completion;
}

/*
 * Runs before the completer takes a response. After a needless timeout, the response may be for a request that has
 * not been sent again yet, which the completer cannot handle. So the requester first moves past it, without sending.
 */
void guest_catch_up(struct rxe_qp *qp)
{
	struct sk_buff *frame = skb_peek(&qp->resp_pkts);
	struct guest_queue_pair *own = &qp->guest;

	if (!frame)
		return;
	struct rxe_pkt_info *response = SKB_TO_PKT(frame);
	bool is_ack = response->opcode == IB_OPCODE_RC_ACKNOWLEDGE && (aeth_syn(response) & AETH_TYPE_MASK) == AETH_ACK;

	/* To a card's timer, a second answer to the same request is no sign of progress. */
	if (!own->timeouts.is_on) {
		own->silent_since = ktime_get();
	} else if (psn_compare(response->psn, qp->comp.psn) >= 0) {
		own->silent_since = ktime_get();
		guest_timeouts_answered(qp);
	}
	own->arrived_psn = (response->psn + is_ack) & BTH_PSN_MASK;
	own->catches_up = true;
	while (psn_compare(qp->req.psn, response->psn) <= 0 && psn_compare(qp->req.psn, own->unsent_psn) < 0)
		if (rxe_requester(qp))
			break;
	own->catches_up = false;
}

/* Calls rxe's own handler only when the peer has owed an answer for a whole timeout. */
void guest_retransmit_timer(struct exact_timer *timer)
{
	struct rxe_qp *qp = container_of(timer, struct rxe_qp, retrans_timer);
	struct guest_queue_pair *own = &qp->guest;
	ktime_t now = ktime_get();

	if (!qp->valid || qp_state(qp) < IB_QPS_RTS || qp_state(qp) == IB_QPS_ERR || !qp->qp_timeout_jiffies ||
	    unanswered(qp) <= 0 || qp->req.wait_for_rnr_timer)
		return;
	if (own->nic_state & IS_REPAIRING ? own->nic_state & IS_PAUSED : own->nic_state & HAS_UNSENT && !awaits_answer(qp))
		own->silent_since = now;
	if (now < own->silent_since + qp->qp_timeout_jiffies)
		return exact_timer_start(timer, own->silent_since + qp->qp_timeout_jiffies - now);
	own->silent_since = now;
	if (own->timeouts.is_on)
		guest_timeouts_expired(qp);
	retransmit_timer(timer);
}

bool guest_retries_for_ever(struct rxe_qp *qp)
{
	return qp->guest.nic_state & RETRIES_FOR_EVER;
}

/* Under selective repeat a timeout uses up a retry, but what either NIC still has need not be made again. */
bool guest_nic_resends(struct rxe_qp *qp)
{
	return qp->guest.nic_state & NIC_RESENDS;
}

/* A READ that is asked for again replaces the responses that are still to be sent. */
void guest_request_arrived(struct rxe_qp *qp, struct rxe_pkt_info *packet)
{
	struct guest_queue_pair *own = &qp->guest;

	if (!(packet->mask & RXE_READ_MASK))
		return;
	bool is_repeated = own->has_been_read && psn_compare(packet->psn, own->last_read_psn) <= 0;
	bool is_in_hand = qp->resp.res && psn_compare(packet->psn, qp->resp.res->cur_psn) < 0;

	if (is_repeated || is_in_hand) {
		own->stale_requests = skb_queue_len(&qp->req_pkts);
		own->responses.backlog = 0;
	}
	own->last_read_psn = packet->psn;
	own->has_been_read = true;
}

bool guest_holds_response(struct rxe_qp *qp)
{
	struct guest_direction *responses = &qp->guest.responses;
	bool reads = SKB_TO_PKT(skb_peek(&qp->req_pkts))->mask & RXE_READ_MASK;

	responses->is_held_back = reads && responses->has_nic && responses->backlog >= FETCH_AHEAD;
	return responses->is_held_back;
}

bool guest_skips_responses(struct rxe_qp *qp, struct resp_res *read)
{
	if (!qp->guest.stale_requests)
		return false;
	read->cur_psn = (read->last_psn + 1) & BTH_PSN_MASK;
	read->read.resid = 0;
	return true;
}

int guest_send_response(struct rxe_qp *qp, struct rxe_pkt_info *packet, struct sk_buff *frame)
{
	qp->guest.responses.backlog += packet->opcode != IB_OPCODE_RC_ACKNOWLEDGE &&
				       packet->opcode != IB_OPCODE_RC_ATOMIC_ACKNOWLEDGE;
	list_queue_pair(qp);
	return rxe_xmit_packet(qp, packet, frame);
}

static void fetch_more(struct rxe_qp *qp, struct guest_direction *direction, struct rxe_task *task, u32 sent)
{
	direction->has_nic = true;
	direction->backlog -= min(sent, direction->backlog);
	if (!direction->is_held_back || direction->backlog > FETCH_AHEAD / 2 || !rxe_get(qp))
		return;
	direction->is_held_back = false;
	rxe_sched_task(task);
	rxe_put(qp);
}

__bpf_kfunc_start_defs();

/* `sent` packets have left the NIC since its last report. The report is of how things stood at `at_ns`. */
__bpf_kfunc void guest_report(u64 device, u32 qpn, u32 flags, u64 psn_and_sent, u64 at_ns)
{
	struct rxe_qp *qp = find_queue_pair(device, qpn);

	if (!qp)
		return;
	struct guest_queue_pair *own = &qp->guest;
	bool was_waiting = awaits_answer(qp);

	if (flags & IS_LEAVING) {
		own->left_at = at_ns;
		return;
	}
	if (flags & OF_RESPONSES)
		return fetch_more(qp, &own->responses, &qp->recv_task, psn_and_sent);
	if (flags & (AWAITS_PSN | AWAITS_ALL)) {
		own->awaited_psn = flags & AWAITS_ALL ? qp->req.psn - 1 : psn_and_sent >> 32;
		own->awaits = true;
	}
	if (!(flags & ONLY_HEARD)) {
		own->nic_state = flags;
		fetch_more(qp, &own->requests, &qp->send_task, psn_and_sent);
	}
	if (flags & HEARD_PEER || (!was_waiting && awaits_answer(qp)))
		own->silent_since = max_t(ktime_t, own->silent_since, at_ns);
}

/* A NIC that is not ideal says so when it sees a queue pair's first request (bpf/nic/card.h). */
__bpf_kfunc void guest_configure(u64 device, u32 qpn, u32 flags, u64 least_timeout_ns, u64 early_resend_ns)
{
	struct rxe_qp *qp = find_queue_pair(device, qpn);

	if (!qp)
		return;
	qp->guest.card_flags = flags;
	guest_timeouts_start(qp, least_timeout_ns, early_resend_ns);
}

__bpf_kfunc_end_defs();

BTF_KFUNCS_START(reports)
BTF_ID_FLAGS(func, guest_report)
BTF_ID_FLAGS(func, guest_configure)
BTF_KFUNCS_END(reports)

int guest_register_reports(void)
{
	static const struct btf_kfunc_id_set set = { .owner = THIS_MODULE, .set = &reports };

	return register_btf_kfunc_id_set(BPF_PROG_TYPE_STRUCT_OPS, &set);
}
