/*
 * fabric_time.so puts an unmodified program on fabric time. TESTBED_SHIFT holds log2 of the slow-down
 * factor.
 */
#pragma once
#include <infiniband/verbs.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

extern unsigned time_shift;

uint64_t kernel_now_ns(void);
void kernel_sleep_until(uint64_t ns);

/* Tell the kit about a program that runs as one of a scenario's flows. */
void report_connected(uint32_t qpn, uint32_t peer_qpn);
void report_completions(const struct ibv_wc *completions, int count);

#pragma GCC visibility pop
