// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The kernel's RDMA core expects a few devices, and a fabric has one for each NIC. These two hooks take out work that
 * would grow with the square of their number.
 */
#include <linux/kprobes.h>
#include <linux/netdevice.h>
#include <linux/rtnetlink.h>

#include "event_clock.h"

struct ib_device;
typedef void for_interface(struct ib_device *device, u32 port, struct net_device *own, void *interface);
static for_interface *add_default, *add_addresses;

static void add_own_gids(struct ib_device *device, u32 port, struct net_device *own, void *unused)
{
	rtnl_lock();
	add_default(device, port, own, own);
	add_addresses(device, port, own, own);
	rtnl_unlock();
}

/* A new device looks for its GIDs on every interface of every namespace. Only its own, and any on top of that, count. */
static int look_only_at_own(struct kprobe *probe, struct pt_regs *call)
{
	struct net_device *own = (void *)regs_get_kernel_argument(call, 2);

	if (!own || !list_empty(&own->adj_list.upper) || !list_empty(&own->adj_list.lower))
		return 0;
	instruction_pointer_set(call, (unsigned long)add_own_gids);
	return 1;
}

/* To charge an object to its cgroup, the kernel searches a list of all devices. So the guest has no RDMA limits there. */
static int charge_nothing(struct kprobe *probe, struct pt_regs *call)
{
	return return_instead(call, 0);
}

int many_devices_start(void)
{
	static struct kprobe gids = { .symbol_name = "enum_all_gids_of_dev_cb", .pre_handler = look_only_at_own },
			     charge = { .symbol_name = "rdmacg_try_charge", .pre_handler = charge_nothing },
			     uncharge = { .symbol_name = "rdmacg_uncharge", .pre_handler = charge_nothing };

	if (!(add_default = kernel_symbol("add_default_gids")) || !(add_addresses = kernel_symbol("add_netdev_ips")))
		return -ENOENT;
	return register_kprobe(&gids) ?: register_kprobe(&charge) ?: register_kprobe(&uncharge);
}
