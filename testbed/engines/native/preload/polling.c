/* Polling an empty completion queue sleeps. Spinning would cost the slow-down factor times more instructions. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "preload.h"

enum { MOST_QUEUES = 1024, POLLS_PER_QUEUE = 4 };
/* A nap ends at any completion. It also ends by itself, for programs that watch something else too. */
enum { SHORTEST_NAP_FABRIC_NS = 50, NAP_SHARE_OF_WAIT = 8 };
/* The events of a queue with its own channel are the program's, so naps on it must end by themselves. */
enum { BLIND_NAP_SHARE_OF_WAIT = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibv_comp_channel *channel;
static struct queue {
	struct ibv_cq *cq;
	bool armed;
} queues[MOST_QUEUES];
static int queue_count;
static int (*real_poll)(struct ibv_cq *, int, struct ibv_wc *);
static struct ibv_cq_ex *(*real_create_extended)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
static int (*real_start_poll)(struct ibv_cq_ex *, struct ibv_poll_cq_attr *);
static int (*real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static int (*real_post_receive)(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **);
static __thread bool blind;
static __thread int empty_polls;
static __thread uint64_t waiting_since_ns, last_wait_ns;
static __thread bool watches_more; /* it has stopped waiting without a completion */

/* Takes the channel's events, and asks for more. Returns whether a completion may have been missed. */
static bool arm_queues(void)
{
	bool news = false;
	struct ibv_cq *cq;
	void *context;

	pthread_mutex_lock(&lock);
	while (channel && !VERBS(ibv_get_cq_event)(channel, &cq, &context)) {
		VERBS(ibv_ack_cq_events)(cq, 1);
		for (int i = 0; i < queue_count; i++)
			queues[i].armed &= queues[i].cq != cq;
	}
	for (int i = 0; i < queue_count; i++)
		if (!queues[i].armed)
			news = queues[i].armed = !ibv_req_notify_cq(queues[i].cq, 0);
	pthread_mutex_unlock(&lock);
	return news;
}

static void stop_waiting(bool found)
{
	if (waiting_since_ns) {
		watches_more |= !found || blind;
		last_wait_ns = watches_more ? 0 : kernel_now_ns() - waiting_since_ns;
	}
	empty_polls = waiting_since_ns = blind = 0;
}

static void after_poll(struct ibv_cq *cq, bool found)
{
	note_work();
	if (found)
		return stop_waiting(true);
	blind |= cq->channel != channel;
	/* The program may be going round several queues. */
	if (++empty_polls < POLLS_PER_QUEUE * (queue_count + blind))
		return;
	empty_polls = 0;
	if (channel && arm_queues())
		return;
	uint64_t now = kernel_now_ns();

	waiting_since_ns = waiting_since_ns ?: now;
	uint64_t nap = ((uint64_t)SHORTEST_NAP_FABRIC_NS << time_shift) +
		       (now - waiting_since_ns) / (blind ? BLIND_NAP_SHARE_OF_WAIT : NAP_SHARE_OF_WAIT);
	/* Each nap costs a timer interrupt. A thread that has only ever waited for completions can take long ones. */
	nap += blind ? 0 : 2 * last_wait_ns;
	struct timespec longest = from_ns(nap < LONGEST_SLEEP_NS ? nap : LONGEST_SLEEP_NS);

	ppoll(&(struct pollfd){ .fd = channel ? channel->fd : -1, .events = POLLIN }, 1, &longest, NULL);
}

static int sleepy_poll(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
	int count = real_poll(cq, most, completions);

	after_poll(cq, count);
	return count;
}

static int sleepy_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attributes)
{
	int error = real_start_poll(cq, attributes);

	after_poll(ibv_cq_ex_to_cq(cq), error != ENOENT);
	return error;
}

/* A program that posts between its polls is not waiting. */
static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
	note_work();
	stop_waiting(false);
	return real_post_send(qp, request, bad);
}

static int post_receive(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
	note_work();
	stop_waiting(false);
	return real_post_receive(qp, request, bad);
}

/* Takes the lock, and returns the channel that a new queue should have. */
static struct ibv_comp_channel *begin_queue(struct ibv_context *context, struct ibv_comp_channel *own)
{
	pthread_mutex_lock(&lock);
	if (!channel && (channel = VERBS(ibv_create_comp_channel)(context)))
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
	struct ibv_cq *cq = VERBS(ibv_create_cq)(context, size, user, begin_queue(context, own), vector);

	end_queue(cq);
	return cq;
}

static struct ibv_cq_ex *create_extended(struct ibv_context *context, struct ibv_cq_init_attr_ex *wanted)
{
	struct ibv_cq_init_attr_ex attributes = *wanted;

	attributes.channel = begin_queue(context, wanted->channel);
	struct ibv_cq_ex *cq = real_create_extended(context, &attributes);

	end_queue(ibv_cq_ex_to_cq(cq));
	if (cq) {
		real_start_poll = cq->start_poll;
		cq->start_poll = sleepy_start_poll;
	}
	return cq;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = VERBS(ibv_open_device)(device);

	if (context) {
		enter_fabric_time();
		real_post_send = context->ops.post_send;
		context->ops.post_send = post_send;
		real_post_receive = context->ops.post_recv;
		context->ops.post_recv = post_receive;
		real_poll = context->ops.poll_cq;
		context->ops.poll_cq = sleepy_poll;
		real_create_extended = verbs_get_ctx(context)->create_cq_ex;
		verbs_get_ctx(context)->create_cq_ex = create_extended;
	}
	return context;
}

/* The next device that the program opens may get the same address. */
int ibv_close_device(struct ibv_context *context)
{
	pthread_mutex_lock(&lock);
	if (channel && channel->context == context) {
		close(channel->fd);
		channel = NULL;
		queue_count = 0;
	}
	pthread_mutex_unlock(&lock);
	return VERBS(ibv_close_device)(context);
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	pthread_mutex_lock(&lock);
	int error = VERBS(ibv_destroy_cq)(cq);

	for (int i = 0; !error && i < queue_count; i++)
		if (queues[i].cq == cq)
			queues[i] = queues[--queue_count];
	pthread_mutex_unlock(&lock);
	return error;
}
