// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The module's start, and /dev/event_clock, through which the agent uses it (inside.py).
 *
 * No span of fabric time says how long it takes to run. So the device becomes readable after a fixed effort, a
 * fraction of a second on the wall, and the agent then reports to the orchestrator.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/uaccess.h>

#include "event_clock.h"

enum { EFFORT_PER_SLICE = 8192 };
enum request { BEGIN_SLICE = 0xec00, METER_CHILDREN, SEED };

u64 effort;
static bool slice_ended;
static DECLARE_WAIT_QUEUE_HEAD(agent);

/* Called before time moves on. Returns whether it may have woken the agent. */
bool control_wake_agent(void)
{
	if (effort < EFFORT_PER_SLICE || slice_ended)
		return false;
	slice_ended = true;
	wake_up(&agent);
	return true;
}

static __poll_t poll_device(struct file *file, poll_table *table)
{
	poll_wait(file, &agent, table);
	return slice_ended ? EPOLLIN : 0;
}

static long control_device(struct file *file, unsigned int request, unsigned long value)
{
	switch (request) {
	case BEGIN_SLICE:
		effort = slice_ended = 0;
		return 0;
	case METER_CHILDREN:
		return threads_meter_children();
	case SEED:
		if (get_user(value, (unsigned long __user *)value))
			return -EFAULT;
		random_seed(value);
		return 0;
	default:
		return -ENOTTY;
	}
}

static const struct file_operations operations = { .poll = poll_device, .unlocked_ioctl = control_device };
static struct miscdevice device = { .minor = MISC_DYNAMIC_MINOR, .name = "event_clock", .fops = &operations };

static int __init start(void)
{
	int error;

	if (num_online_cpus() != 1)
		return -ENODEV;
	error = hooks_start() ?: kfuncs_start() ?: random_start() ?: cycles_start() ?: threads_start() ?:
		locks_start() ?: many_devices_start() ?: misc_register(&device) ?: clock_start();
	/* The hooks cannot be taken out again, and this guest has no other use. */
	if (error)
		panic("event_clock does not fit this kernel: error %d", error);
	return 0;
}
module_init(start);
MODULE_DESCRIPTION("Fabric time as the kernel's own clock");
MODULE_LICENSE("Dual MIT/GPL");
