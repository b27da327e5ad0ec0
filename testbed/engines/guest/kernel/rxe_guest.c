// SPDX-License-Identifier: MIT OR GPL-2.0
/* Linked into the guest's rdma_rxe. rxe_guest.h says what each part is for. */
#include <linux/interrupt.h>

#include "../event_clock.h"
#include "rxe.h"

static enum hrtimer_restart on_alarm(struct hrtimer *alarm)
{
	struct exact_timer *timer = container_of(alarm, struct exact_timer, alarm);

	if (timer->expires > ktime_get()) {
		hrtimer_set_expires(alarm, timer->expires);
		return HRTIMER_RESTART;
	}
	timer->expires = 0;
	timer->function(timer);
	return HRTIMER_NORESTART;
}

void exact_timer_setup(struct exact_timer *timer, void (*function)(struct exact_timer *timer), int flags)
{
	hrtimer_setup(&timer->alarm, on_alarm, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	timer->function = function;
}

/* Every ACK puts the timeout off. The alarm stays as it is, and finds that out when it rings. */
void exact_timer_start(struct exact_timer *timer, u64 delay_ns)
{
	ktime_t before = timer->expires;

	timer->expires = ktime_get() + delay_ns;
	if (!before || timer->expires < before)
		hrtimer_start(&timer->alarm, timer->expires, HRTIMER_MODE_ABS_SOFT);
}

bool guest_tasks_may_sleep;
static LIST_HEAD(tasks);

static void run_tasks(struct tasklet_struct *unused)
{
	while (!list_empty(&tasks)) {
		struct work_struct *task = list_first_entry(&tasks, struct work_struct, entry);

		list_del_init(&task->entry);
		task->func(task);
	}
}

static DECLARE_TASKLET(runner, run_tasks);

/* Called in a softirq, or with interrupts off. */
void guest_queue_task(struct work_struct *task)
{
	if (guest_tasks_may_sleep) {
		queue_work(rxe_wq, task);
		return;
	}
	list_add_tail(&task->entry, &tasks);
	tasklet_schedule(&runner);
}

void guest_notify_host(struct ib_device *device)
{
	event_clock_notify_host(rdma_dev_net(device));
}

void guest_request_ended(struct rxe_qp *qp, struct rxe_pkt_info *packet)
{
	if (packet && packet->mask & RXE_END_MASK && packet->mask & (RXE_WRITE_MASK | RXE_ATOMIC_MASK | RXE_ATOMIC_WRITE_MASK))
		guest_notify_host(qp->ibqp.device);
}

void guest_response_ended(struct rxe_qp *qp, struct rxe_send_wqe *request)
{
	if (request->mask & (WR_READ_MASK | WR_ATOMIC_MASK))
		guest_notify_host(qp->ibqp.device);
}
