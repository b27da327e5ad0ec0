/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the guest's rxe does differently from the stock module. adapt-rxe.sh puts in the calls. */
#pragma once
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/workqueue.h>

struct ib_device;
struct net_device;
struct sk_buff;
struct sock;
struct rxe_dev;
struct rxe_pkt_info;
struct rxe_qp;
struct rxe_send_wqe;

/* Stock rxe counts its timeouts in ticks of 4 ms, where an RNR timer may be 10 us. */
struct exact_timer {
	struct hrtimer alarm;
	ktime_t expires; /* 0 unless it is pending */
	void (*function)(struct exact_timer *timer);
};

void exact_timer_setup(struct exact_timer *timer, void (*function)(struct exact_timer *timer), int flags);
void exact_timer_start(struct exact_timer *timer, u64 delay_ns);
#define exact_timer_pending(timer) ((timer)->expires)
#define exact_timer_delete_sync(timer) hrtimer_cancel(&(timer)->alarm)

#include "rxe_transport.h" /* which needs the timer */

/* Stock rxe hands each packet to a thread. Only on-demand paging needs one, and switching to it costs as much as the packet. */
extern bool guest_tasks_may_sleep;
void guest_queue_task(struct work_struct *task);

/* These wake the host's spinning programs, if the packet has changed their memory. */
void guest_notify_host(struct ib_device *device);
void guest_request_ended(struct rxe_qp *qp, struct rxe_pkt_info *packet);
void guest_response_ended(struct rxe_qp *qp, struct rxe_send_wqe *request);

/* rxe_shortcuts.c */
int guest_start(void);
struct sk_buff *guest_alloc_frame(unsigned int size, gfp_t flags);
void guest_choose_way(struct sk_buff *frame, struct rxe_pkt_info *packet);
int guest_send(struct sk_buff *frame);
void guest_watch_interface(struct net_device *interface, struct rxe_dev *device);
struct rxe_dev *guest_device_of(struct net_device *interface);
int rxe_udp_encap_recv(struct sock *socket, struct sk_buff *frame);

/*
 * With one CPU, and no interrupt handler in rxe, a softirq needs no locks. Emulation makes them expensive: each
 * unlock leaves the translated code.
 */
#define NOT_LOCKED ULONG_MAX /* no CPU's saved flags have this value */
#undef spin_lock_irqsave
#define spin_lock_irqsave(lock, flags) \
	((flags) = in_serving_softirq() ? NOT_LOCKED : _raw_spin_lock_irqsave(spinlock_check(lock)))
#define spin_unlock_irqrestore(lock, flags) ((flags) != NOT_LOCKED ? (spin_unlock_irqrestore)(lock, flags) : (void)0)
