// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Lets the stock NVMe over Fabrics drivers work on a host, which is a network namespace.
 *
 * nvme-rdma and nvmet-rdma make every rdma_cm ID in the initial namespace, which has no RDMA device. So each of their
 * IDs is moved, before its first use, to the namespace of the program that connected the controller or enabled the
 * port. Nothing else of these drivers changes.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <rdma/rdma_cm.h>

enum { DRIVER_NAME_ARGUMENT = 5 }; /* of __rdma_create_kernel_id, counted from 0 */

/*
 * A program makes only the first ID of a controller or a port. Kernel threads, which belong to no host, make those of
 * the I/O queues and of each reconnection. But the contexts of all these IDs lie in one allocation, which begins with
 * the first: the controller's array of queues, or the port.
 */
struct allocation {
	struct list_head link;
	void *start, *end;
	struct net *host;
};

/* The newest comes first, and hides any that was freed before it. The guest has one CPU, so this needs no lock. */
static LIST_HEAD(allocations);

static void remember(void *context, struct net *host)
{
	struct allocation *new = kmalloc(sizeof(*new), GFP_ATOMIC);

	if (WARN_ON(!new))
		return;
	*new = (struct allocation){ .start = context, .end = context + ksize(context), .host = get_net(host) };
	list_add(&new->link, &allocations);
}

static struct net *host_of(void *context)
{
	struct allocation *each;

	list_for_each_entry(each, &allocations, link)
		if (each->start <= context && context < each->end)
			return each->host;
	return &init_net;
}

static int is_another_driver(struct kretprobe_instance *call, struct pt_regs *registers)
{
	const char *driver = (const char *)regs_get_kernel_argument(registers, DRIVER_NAME_ARGUMENT);

	return strcmp(driver, "nvme_rdma") && strcmp(driver, "nvmet_rdma");
}

static int move_new_id(struct kretprobe_instance *call, struct pt_regs *registers)
{
	struct rdma_cm_id *id = (void *)regs_return_value(registers);

	if (IS_ERR(id) || !net_eq(id->route.addr.dev_addr.net, &init_net))
		return 0;
	if (!(current->flags & PF_KTHREAD))
		remember(id->context, current->nsproxy->net_ns);
	id->route.addr.dev_addr.net = get_net(host_of(id->context));
	put_net(&init_net);
	return 0;
}

static int __init start(void)
{
	static struct kretprobe probe = {
		.kp.symbol_name = "__rdma_create_kernel_id",
		.entry_handler = is_another_driver,
		.handler = move_new_id,
		.maxactive = 64,
	};

	return register_kretprobe(&probe);
}
module_init(start);
MODULE_DESCRIPTION("NVMe over Fabrics in network namespaces");
MODULE_LICENSE("Dual MIT/GPL");
