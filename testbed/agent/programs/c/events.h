/* What the flow and collective programs share: their hosts, their reports to the agent, and their event loop. */
#pragma once
#include "verbs.h"

/* Reads a line for each, "NETWORK_FD MOUNT_FD GID_INDEX COMPLETIONS", and opens its device. */
struct host *read_hosts(unsigned count);
/* Reads the origin, and then sleeps between events until standard input closes. Some reports come only then. */
int run_events(unsigned stream_count);
void report_end(unsigned stream, uint64_t at_ns, const char *problem);
const char *describe_failure(const struct ibv_wc *completion);

/* Each program has its own. `on_time` is first called at the origin, and returns its next time, or 0. */
uint64_t on_time(uint64_t since_origin_ns);
void on_completion(const struct ibv_wc *completion, uint64_t at_ns);
