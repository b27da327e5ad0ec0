/* Verbs under a stretched clock: timeouts keep their meaning, and polling an empty queue sleeps. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>

#include "preload.h"

enum { LONGEST_TIMEOUT = 31, MOST_QUEUES = 1024, POLLS_PER_QUEUE = 4 };
/* A nap ends at any completion. It also ends by itself, for programs that watch something else too. */
enum { SHORTEST_NAP_FABRIC_NS = 50, NAP_SHARE_OF_WAIT = 8 };

#define REAL(name) ((__typeof__(&name))dlvsym(dlopen("libibverbs.so.1", RTLD_NOW), #name, "IBVERBS_1.1"))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibv_comp_channel *channel;
static struct queue {
	struct ibv_cq *cq;
	bool armed;
} queues[MOST_QUEUES];
static int queue_count;
static int (*real_poll)(struct ibv_cq *, int, struct ibv_wc *);
static struct ibv_cq_ex *(*real_create_extended)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
static __thread int empty_polls;
static __thread uint64_t waiting_since_ns;

/* Takes the channel's events, and asks for more. Returns whether a completion may have been missed. */
static bool arm_queues(void)
{
	bool news = false;
	struct ibv_cq *cq;
	void *context;

	pthread_mutex_lock(&lock);
	while (!ibv_get_cq_event(channel, &cq, &context)) {
		ibv_ack_cq_events(cq, 1);
		for (int i = 0; i < queue_count; i++)
			queues[i].armed &= queues[i].cq != cq;
	}
	for (int i = 0; i < queue_count; i++)
		if (!queues[i].armed)
			news = queues[i].armed = !ibv_req_notify_cq(queues[i].cq, 0);
	pthread_mutex_unlock(&lock);
	return news;
}

static void after_poll(bool found)
{
	if (found) {
		empty_polls = waiting_since_ns = 0;
		return;
	}
	/* The program may be going round several queues. */
	if (++empty_polls < POLLS_PER_QUEUE * queue_count)
		return;
	empty_polls = 0;
	if (channel && arm_queues())
		return;
	uint64_t now = kernel_now_ns();

	waiting_since_ns = waiting_since_ns ?: now;
	uint64_t nap = ((uint64_t)SHORTEST_NAP_FABRIC_NS << time_shift) + (now - waiting_since_ns) / NAP_SHARE_OF_WAIT;

	ppoll(&(struct pollfd){ .fd = channel ? channel->fd : -1, .events = POLLIN }, 1,
	      &(struct timespec){ nap / 1000000000, nap % 1000000000 }, NULL);
}

static int sleepy_poll(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
	int count = real_poll(cq, most, completions);

	report_completions(completions, count);
	if (cq->channel == channel)
		after_poll(count);
	return count;
}

/* Takes the lock, and returns the channel that a new queue should have. */
static struct ibv_comp_channel *begin_queue(struct ibv_context *context, struct ibv_comp_channel *own)
{
	pthread_mutex_lock(&lock);
	if (!channel && (channel = ibv_create_comp_channel(context)))
		fcntl(channel->fd, F_SETFL, O_NONBLOCK);
	return !own && channel && channel->context == context && queue_count < MOST_QUEUES ? channel : own;
}

static void end_queue(struct ibv_cq *cq)
{
	if (cq && channel && cq->channel == channel)
		queues[queue_count++] = (struct queue){ cq, false };
	pthread_mutex_unlock(&lock);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *user, struct ibv_comp_channel *own,
			     int vector)
{
	struct ibv_cq *cq = REAL(ibv_create_cq)(context, size, user, begin_queue(context, own), vector);

	end_queue(cq);
	return cq;
}

static struct ibv_cq_ex *create_extended(struct ibv_context *context, struct ibv_cq_init_attr_ex *wanted)
{
	struct ibv_cq_init_attr_ex attributes = *wanted;

	attributes.channel = begin_queue(context, wanted->channel);
	struct ibv_cq_ex *cq = real_create_extended(context, &attributes);

	end_queue(ibv_cq_ex_to_cq(cq));
	return cq;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);

	if (context) {
		real_poll = context->ops.poll_cq;
		context->ops.poll_cq = sleepy_poll;
		real_create_extended = verbs_get_ctx(context)->create_cq_ex;
		verbs_get_ctx(context)->create_cq_ex = create_extended;
	}
	return context;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	pthread_mutex_lock(&lock);
	int error = REAL(ibv_destroy_cq)(cq);

	for (int i = 0; !error && i < queue_count; i++)
		if (queues[i].cq == cq)
			queues[i] = queues[--queue_count];
	pthread_mutex_unlock(&lock);
	return error;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *wanted, int mask)
{
	struct ibv_qp_attr stretched = *wanted;

	if (mask & IBV_QP_TIMEOUT && wanted->timeout) {
		unsigned timeout = wanted->timeout + time_shift;

		stretched.timeout = timeout < LONGEST_TIMEOUT ? timeout : LONGEST_TIMEOUT;
	}
	int error = REAL(ibv_modify_qp)(qp, &stretched, mask);

	if (!error && mask & IBV_QP_STATE && wanted->qp_state == IBV_QPS_RTS) {
		struct ibv_qp_init_attr unused;

		if (!ibv_query_qp(qp, &stretched, IBV_QP_DEST_QPN, &unused))
			report_connected(qp->qp_num, stretched.dest_qp_num);
	}
	return error;
}
