/* Reliable connections between the fabric's hosts, all made from one process. */
#pragma once
#include <infiniband/verbs.h>
#include <stdint.h>

struct host {
	struct ibv_context *context;
	struct ibv_pd *domain;
	struct ibv_comp_channel *channel;
	struct ibv_cq *completions;
	union ibv_gid gid;
	int gid_index;
};

struct connection_settings {
	unsigned mtu, traffic_class, timeout, retries, depth;
};

_Noreturn void fail(const char *what);

/* Opens the device of the host whose network and mount namespaces are the given descriptors. */
void host_open(struct host *host, int network, int mounts, int gid_index, int most_completions);
struct ibv_mr *host_register(struct host *host, void *memory, size_t size);
/* Both ends start at PSN 0. */
void connect_hosts(struct host *a, struct host *b, const struct connection_settings *settings,
		   struct ibv_qp **at_a, struct ibv_qp **at_b);
