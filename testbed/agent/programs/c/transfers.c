/*
 * Moves the sends' data, and checks every byte of it.
 *
 * A send is split evenly over its route's queue pairs, and each part is cut into messages. A message is a slice of one
 * fixed pattern. It lands in a ring of memory that belongs to its connection, and is compared with the pattern there,
 * so memory does not grow with the bytes sent. Where a receive waits, the part's last message is a WRITE with
 * immediate data, which tells the receiver that the part has arrived.
 */
#include "transfers.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "events.h"
#include "schedule.h"

enum { PATTERN_OFFSETS = 8191, RING_ALIGNMENT = 16 };

struct message {
	uint64_t position; /* in the landing ring, counted on past each turn */
	uint32_t length;
	int32_t last_of; /* the send whose part it completes */
};

struct route {
	unsigned flow, from, to, qps;
	enum ibv_wr_opcode opcode;
	uint64_t message_bytes, room;
	struct connection_settings settings;
	struct connection *connections;
	int32_t last_send;
};

struct connection {
	struct route *route;
	struct ibv_qp *at_source, *at_target;
	struct ibv_mr *source, *target;
	struct message *messages; /* those in flight, by their number modulo the depth */
	uint64_t posted, checked, completed, next_position;
	int32_t sending;
	uint64_t sent_of_part;
	bool has_failed;
};

struct send {
	int32_t next_on_route;
	uint8_t arrived_parts, acknowledged_parts;
};

static struct route *routes;
static struct connection *connections;
static struct send *sends; /* by operation */
static unsigned *unsettled_sends; /* by flow */
static uint64_t *pattern;

static uint64_t next_word(uint64_t bits)
{
	return bits * 6364136223846793005 + 1442695040888963407;
}

/* Each message is another slice of the pattern, so a stale or misplaced one does not match. */
static char *source_of(const struct connection *connection, uint64_t number)
{
	return (char *)&pattern[((connection - connections) * 1009 + number * 7) % PATTERN_OFFSETS];
}

static struct message *message_of(const struct connection *connection, uint64_t number)
{
	return &connection->messages[number % connection->route->settings.depth];
}

static char *target_of(const struct connection *connection, uint64_t number)
{
	return (char *)connection->target->addr + message_of(connection, number)->position % connection->route->room;
}

/* Works the pattern out again from its first word. Under emulation that is several times quicker than memcmp. */
static bool differ(const char *source, const char *arrived, size_t length)
{
	typedef uint64_t __attribute__((aligned(1), may_alias)) word;
	size_t words = length / sizeof(word);
	uint64_t difference = 0, bits = *(const word *)source;

#pragma GCC unroll 16
	for (size_t i = 0; i < words; i++, bits = next_word(bits))
		difference |= bits ^ ((const word *)arrived)[i];
	return difference || memcmp(source + words * sizeof(word), arrived + words * sizeof(word), length % sizeof(word));
}

static void post(struct connection *connection, uint64_t number)
{
	const struct message *message = message_of(connection, number);
	char *from = source_of(connection, number), *to = target_of(connection, number);
	struct ibv_sge source = { (uintptr_t)from, message->length, connection->source->lkey };
	struct ibv_sge target = { (uintptr_t)to, message->length, connection->target->lkey };
	bool announces = message->last_of != NONE && schedule.partners[message->last_of] != NONE;
	enum ibv_wr_opcode opcode = announces ? IBV_WR_RDMA_WRITE_WITH_IMM : connection->route->opcode;
	bool reads = opcode == IBV_WR_RDMA_READ;
	struct ibv_recv_wr *bad_receive, receive = {
		.wr_id = connection - connections,
		.sg_list = &target,
		.num_sge = opcode == IBV_WR_SEND,
	};
	struct ibv_send_wr *bad, request = {
		.wr_id = connection - connections,
		.sg_list = reads ? &target : &source,
		.num_sge = message->length > 0,
		.opcode = opcode,
		.imm_data = htonl(number),
		.wr.rdma = { (uintptr_t)(reads ? from : to), (reads ? connection->source : connection->target)->rkey },
	};

	if (message->length)
		*to = ~*from; /* even one byte cannot match by luck */
	if ((announces || opcode == IBV_WR_SEND) && (errno = ibv_post_recv(connection->at_target, &receive, &bad_receive)))
		fail("posting a receive");
	if ((errno = ibv_post_send(reads ? connection->at_target : connection->at_source, &request, &bad)))
		fail("posting a request");
}

/* Where a message of this length can land, or false while earlier ones are in its way. It never wraps round. */
static bool find_room(const struct connection *connection, uint64_t length, uint64_t *position)
{
	uint64_t room = connection->route->room, used_of_turn = connection->next_position % room;

	if (connection->posted == connection->completed) {
		*position = 0;
		return true;
	}
	*position = connection->next_position + (used_of_turn + length > room ? room - used_of_turn : 0);
	return *position + length - message_of(connection, connection->completed)->position <= room;
}

static void fill_pipeline(struct connection *connection)
{
	const struct route *route = connection->route;

	while (connection->sending != NONE && !connection->has_failed &&
	       connection->posted - connection->completed < route->settings.depth) {
		uint64_t bytes = schedule.amounts[connection->sending], place = connection - route->connections;
		uint64_t left = bytes / route->qps + (place < bytes % route->qps) - connection->sent_of_part, position;
		uint64_t length = left < route->message_bytes ? left : route->message_bytes;
		struct message *message = message_of(connection, connection->posted);

		if (!find_room(connection, length, &position))
			return;
		*message = (struct message){ position, length, length == left ? connection->sending : NONE };
		connection->next_position = position + length;
		connection->sent_of_part += length;
		if (length == left) {
			connection->sending = sends[connection->sending].next_on_route;
			connection->sent_of_part = 0;
		}
		post(connection, connection->posted++);
	}
}

void start_send(int32_t send)
{
	struct route *route = &routes[schedule.lanes[send]];

	sends[send].next_on_route = NONE;
	if (route->last_send != NONE)
		sends[route->last_send].next_on_route = send;
	route->last_send = send;
	for (struct connection *each = route->connections; each < route->connections + route->qps; each++) {
		if (each->sending == NONE)
			each->sending = send;
		fill_pipeline(each);
	}
}

static void give_up(struct connection *connection, int64_t now, const char *problem)
{
	connection->has_failed = true;
	report_flow(connection->route->flow, now, problem);
}

/* Checks the messages before this number. They arrive in order, and the receiver may hear of one before the sender. */
static void take_arrivals(struct connection *connection, uint64_t before, int64_t now)
{
	const struct route *route = connection->route;
	char problem[128];

	while (connection->checked < before) {
		uint64_t number = connection->checked++;
		struct message message = *message_of(connection, number);

		if (differ(source_of(connection, number), target_of(connection, number), message.length)) {
			snprintf(problem, sizeof(problem), "message %" PRIu64 " arrived with wrong contents", number);
			return give_up(connection, now, problem);
		}
		if (message.last_of == NONE || ++sends[message.last_of].arrived_parts < route->qps)
			continue;
		if (!--unsettled_sends[route->flow])
			report_flow(route->flow, now, NULL);
		on_arrived(message.last_of, now);
	}
}

static void take_acknowledgement(struct connection *connection, int64_t now)
{
	take_arrivals(connection, connection->completed + 1, now);
	int32_t send = message_of(connection, connection->completed++)->last_of;

	if (connection->has_failed)
		return;
	fill_pipeline(connection);
	if (send != NONE && ++sends[send].acknowledged_parts == connection->route->qps)
		on_acknowledged(send, now);
}

void on_completion(const struct ibv_wc *completion, int64_t now)
{
	struct connection *connection = &connections[completion->wr_id];
	char problem[128];

	if (connection->has_failed)
		return;
	if (completion->status != IBV_WC_SUCCESS) {
		snprintf(problem, sizeof(problem), "status %d, %s", completion->status, ibv_wc_status_str(completion->status));
		give_up(connection, now, problem);
	} else if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
		/* The immediate data is the low half of the message's number. */
		int32_t ahead = ntohl(completion->imm_data) - (uint32_t)connection->checked;

		take_arrivals(connection, connection->checked + ahead + 1, now);
	} else if (completion->opcode != IBV_WC_RECV) {
		take_acknowledgement(connection, now);
	}
}

static void read_route(struct route *route)
{
	struct connection_settings *set = &route->settings;
	char verb[8];

	if (scanf("%u %u %u %7s %u %" SCNu64 " %u %" SCNu64 " %u %u %u %u", &route->flow, &route->from, &route->to, verb,
		  &route->qps, &route->message_bytes, &set->depth, &route->room, &set->mtu, &set->traffic_class,
		  &set->timeout, &set->retries) != 12)
		fail("reading a route");
	route->opcode = !strcmp(verb, "read") ? IBV_WR_RDMA_READ : !strcmp(verb, "send") ? IBV_WR_SEND : IBV_WR_RDMA_WRITE;
	set->target_requests = route->opcode == IBV_WR_RDMA_READ;
	route->last_send = NONE;
}

/* Returns each NIC's region of it. */
static struct ibv_mr **make_pattern(struct nic *nics, unsigned nic_count, uint64_t largest_message)
{
	size_t words = PATTERN_OFFSETS + largest_message / sizeof(*pattern) + 1;
	struct ibv_mr **regions = allocate(nic_count, sizeof(*regions));
	uint64_t bits = 1;

	pattern = allocate(words, sizeof(*pattern));
	for (size_t i = 0; i < words; i++)
		pattern[i] = bits = next_word(bits);
	for (unsigned i = 0; i < nic_count; i++)
		regions[i] = nic_register(&nics[i], pattern, words * sizeof(*pattern));
	return regions;
}

static uint64_t ring_spacing(const struct route *route)
{
	return (route->room + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
}

/* All landing rings are in one piece of memory, so that the kernel can give it in huge pages. */
static char *make_rings(uint64_t bytes)
{
	char *rings = mmap(NULL, bytes ?: 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (rings == MAP_FAILED)
		fail("allocating memory");
	madvise(rings, bytes, MADV_HUGEPAGE);
	return rings;
}

static void open_connection(struct connection *connection, struct route *route, struct nic *nics, struct ibv_mr *source,
			    char *ring)
{
	*connection = (struct connection){
		.route = route,
		.source = source,
		.target = nic_register(&nics[route->to], ring, route->room),
		.messages = allocate(route->settings.depth, sizeof(struct message)),
		.sending = NONE,
	};
	connect_nics(&nics[route->from], &nics[route->to], &route->settings, &connection->at_source, &connection->at_target);
	printf("connected %u %u\n", connection->at_source->qp_num, connection->at_target->qp_num);
}

void read_routes(struct nic *nics, unsigned nic_count, unsigned flow_count, unsigned route_count)
{
	uint64_t largest_message = 0, ring_bytes = 0;
	unsigned connection_count = 0;

	routes = allocate(route_count, sizeof(*routes));
	for (struct route *route = routes; route < routes + route_count; route++) {
		read_route(route);
		connection_count += route->qps;
		ring_bytes += route->qps * ring_spacing(route);
		if (route->message_bytes > largest_message)
			largest_message = route->message_bytes;
	}
	struct ibv_mr **patterns = make_pattern(nics, nic_count, largest_message);
	struct connection *next = connections = allocate(connection_count, sizeof(*connections));
	char *ring = make_rings(ring_bytes);

	for (struct route *route = routes; route < routes + route_count; route++)
		for (route->connections = next; next < route->connections + route->qps; next++, ring += ring_spacing(route))
			open_connection(next, route, nics, patterns[route->from], ring);
	free(patterns);
	sends = allocate(operation_count, sizeof(*sends));
	unsettled_sends = allocate(flow_count, sizeof(*unsettled_sends));
	for (int32_t each = 0; each < operation_count; each++)
		if (schedule.kinds[each] == SEND)
			unsettled_sends[routes[schedule.lanes[each]].flow]++;
}
