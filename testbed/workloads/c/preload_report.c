/*
 * Lets an unmodified program be one of a scenario's flows, by speaking for it as flows.c would.
 * TESTBED_FLOW holds "OUTPUT_FD QUEUE_PAIRS MESSAGES START_NS". The origin comes on standard input.
 */
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "preload.h"

static int output = -1;
static uint64_t unconnected, incomplete, start_ns;

__attribute__((constructor)) static void start(void)
{
	sscanf(getenv("TESTBED_FLOW") ?: "", "%d %" SCNu64 " %" SCNu64 " %" SCNu64, &output, &unconnected,
	       &incomplete, &start_ns);
}

void report_connected(uint32_t qpn, uint32_t peer_qpn)
{
	uint64_t origin_ns;

	if (!unconnected)
		return;
	dprintf(output, "connected %u %u\n", qpn, peer_qpn);
	if (!--unconnected && scanf("%" SCNu64, &origin_ns) == 1)
		kernel_sleep_until(origin_ns + start_ns);
}

void report_completions(const struct ibv_wc *completions, int count)
{
	for (int i = 0; i < count && incomplete; i++) {
		int status = completions[i].status;

		if (status) {
			incomplete = 0;
			dprintf(output, "failed 0 %" PRIu64 " status %d, %s\n", kernel_now_ns(), status,
				VERBS(ibv_wc_status_str)(status));
		} else if (!--incomplete) {
			dprintf(output, "done 0 %" PRIu64 "\n", kernel_now_ns());
		}
	}
}
