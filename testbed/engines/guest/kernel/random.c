// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The kernel's random numbers, drawn from the run's seed. Its own depend on every instruction since the boot,
 * and they choose ports, addresses and whatever programs take from getrandom().
 *
 * Each place that asks has its own stream. So the allocator, which asks whenever it needs a new page, does not
 * change the next TCP port.
 */
#include <crypto/chacha.h>

#include "cpu.h"

static u64 run_seed;
static u32 draws[PAGE_SIZE];

void random_seed(u64 seed)
{
	run_seed = seed;
	memset(draws, 0, sizeof(draws));
}

/* SplitMix64. A caller is known by its place within a page, which does not depend on where a module was loaded. */
static u64 draw(struct pt_regs *call)
{
	u64 caller = cpu_return_address(call) % PAGE_SIZE;
	u64 bits = run_seed + (caller << 32 | ++draws[caller]) * 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static void fill(struct pt_regs *call, void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(u64))
		memcpy(bytes + at, &(u64){ draw(call) }, min(sizeof(u64), size - at));
}

static int give_number(struct kprobe *probe, struct pt_regs *call)
{
	return return_instead(call, draw(call));
}

/* (ceiling), where 0 stands for 2^32 */
static int give_number_below(struct kprobe *probe, struct pt_regs *call)
{
	return return_instead(call, draw(call) % ((u32)regs_get_kernel_argument(call, 0) ?: BIT_ULL(32)));
}

/* (bytes, size) */
static int give_bytes(struct kprobe *probe, struct pt_regs *call)
{
	fill(call, (void *)regs_get_kernel_argument(call, 0), regs_get_kernel_argument(call, 1));
	return return_instead(call, 0);
}

/* (cipher state, bytes, size), behind getrandom() and /dev/urandom */
static int give_cipher_state(struct kprobe *probe, struct pt_regs *call)
{
	fill(call, (void *)regs_get_kernel_argument(call, 0), sizeof(struct chacha_state));
	fill(call, (void *)regs_get_kernel_argument(call, 1), regs_get_kernel_argument(call, 2));
	return return_instead(call, 0);
}

/* A reseed would make the C library fetch a new key, at a time that depends on the boot. */
static int skip(struct kprobe *probe, struct pt_regs *call)
{
	return return_instead(call, 0);
}

static struct kprobe probes[] = {
	{ .symbol_name = "get_random_u8", .pre_handler = give_number },
	{ .symbol_name = "get_random_u16", .pre_handler = give_number },
	{ .symbol_name = "get_random_u32", .pre_handler = give_number },
	{ .symbol_name = "get_random_u64", .pre_handler = give_number },
	{ .symbol_name = "__get_random_u32_below", .pre_handler = give_number_below },
	{ .symbol_name = "get_random_bytes", .pre_handler = give_bytes },
	{ .symbol_name = "crng_make_state", .pre_handler = give_cipher_state },
	{ .symbol_name = "crng_reseed", .pre_handler = skip },
};

int random_start(void)
{
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(probes); i++)
		if ((error = register_kprobe(&probes[i])))
			pr_err("event_clock: cannot hook %s\n", probes[i].symbol_name);
	return error;
}
