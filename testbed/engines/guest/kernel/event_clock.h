/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The event clock: a module that makes the guest kernel's own clock the fabric's time. It needs a machine with
 * one CPU, and cannot be unloaded. docs/time.md says what programs see.
 *
 * The clock moves only while the CPU is idle, and then jumps to the next timer or the next event of the fabric.
 * So all work takes no time. A program that computes or spins is charged by putting it to sleep.
 */
#pragma once
#include <linux/types.h>

struct net;
struct Qdisc;

/* clock.c. Nanoseconds since the module was loaded. */
extern u64 event_time;
int clock_start(void);
void clock_run_qdisc_in(struct Qdisc *qdisc, u64 delay_ns);
void clock_forget_qdisc(void);

/* threads.c and naps.c */
int threads_start(void);
int threads_meter_children(void);
void threads_timer_fired(void);
void threads_clock_was_read(void);
bool naps_wake_stirred(void);
/* For rxe: wakes the spinning programs of a host, as a completion or data has reached its memory. */
void event_clock_notify_host(struct net *host);

/* cycles.c, random.c, kfuncs.c, locks.c and many_devices.c */
int cycles_start(void);
int random_start(void);
void random_seed(u64 seed);
int kfuncs_start(void);
int locks_start(void);
int many_devices_start(void);

/* control.c. A unit of effort is about what one packet costs. */
extern u64 effort;
bool control_wake_agent(void);

/* hooks.c */
struct pt_regs;
int hooks_start(void);
void *kernel_symbol(const char *name);
int hook_tracepoint(const char *name, void *handler);
int return_instead(struct pt_regs *registers, unsigned long value);
