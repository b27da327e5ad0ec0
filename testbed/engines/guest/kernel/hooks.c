// SPDX-License-Identifier: MIT OR GPL-2.0
/* Ways into the parts of a stock kernel that it does not export to modules. */
#include <linux/kprobes.h>
#include <linux/tracepoint.h>

#include "event_clock.h"

static void *(*look_up)(const char *name);

/* Returns NULL, and logs the name, if this kernel has no such symbol. */
void *kernel_symbol(const char *name)
{
	void *address = look_up(name);

	if (!address)
		pr_err("event_clock: this kernel has no %s\n", name);
	return address;
}

int hooks_start(void)
{
	struct kprobe probe = { .symbol_name = "kallsyms_lookup_name" }; /* a kprobe finds any function by name */
	int error = register_kprobe(&probe);

	if (error)
		return error;
	look_up = (void *)probe.addr;
	unregister_kprobe(&probe);
	return 0;
}

int hook_tracepoint(const char *name, void *handler)
{
	char symbol[64];
	struct tracepoint *point;

	snprintf(symbol, sizeof(symbol), "__tracepoint_%s", name);
	point = kernel_symbol(symbol);
	return point ? tracepoint_probe_register(point, handler, NULL) : -ENOENT;
}

static notrace void just_return(void)
{
}

/* For the handler of a kprobe at a function's entry: skips the function, which then returns `value`. */
int return_instead(struct pt_regs *registers, unsigned long value)
{
	regs_set_return_value(registers, value);
	instruction_pointer_set(registers, (unsigned long)just_return);
	return 1;
}
