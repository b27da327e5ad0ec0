// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Short cuts between rxe and its NIC, for as long as nothing on the host could notice: no packet socket, netfilter
 * hook or qdisc. The frames are the same, but they skip the host's IP layer, and their ICRC is left blank until
 * something could see it. `no_fcs` marks such a frame.
 */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/btf_ids.h>
#include <linux/netfilter.h>
#include <net/ip.h>
#include <net/sch_generic.h>

#include "rxe.h"

enum { FULL_FRAME_BYTES = 4608 };
static struct kmem_cache *full_frames;

/* The kernel would round a frame with 4096 bytes of payload up to 8 KB, and a large fabric holds thousands. */
struct sk_buff *guest_alloc_frame(unsigned int size, gfp_t flags)
{
	if (SKB_HEAD_ALIGN(size) <= PAGE_SIZE || SKB_HEAD_ALIGN(size) > FULL_FRAME_BYTES)
		return alloc_skb(size, flags);
	void *bytes = kmem_cache_alloc(full_frames, flags);
	struct sk_buff *frame = bytes ? slab_build_skb(bytes) : NULL;

	if (!frame)
		kfree(bytes);
	return frame;
}

static struct net_device *peer_of(struct net_device *interface)
{
	return interface && interface->netdev_ops->ndo_get_peer_dev ? interface->netdev_ops->ndo_get_peer_dev(interface) : NULL;
}

static bool filters_at(struct net_device *interface, enum nf_inet_hooks hook)
{
	return rcu_access_pointer(dev_net(interface)->nf.hooks_ipv4[hook]);
}

static bool is_tapped(struct net_device *interface)
{
	return !list_empty(&interface->ptype_all) || !list_empty(&dev_net(interface)->ptype_all);
}

static bool watches_sending(struct net_device *interface)
{
	return is_tapped(interface) || filters_at(interface, NF_INET_LOCAL_OUT) || filters_at(interface, NF_INET_POST_ROUTING) ||
	       rcu_access_pointer(interface->nf_hooks_egress) || rcu_access_pointer(interface->tcx_egress) ||
	       rcu_access_pointer(interface->qdisc)->enqueue;
}

static bool watches_receiving(struct net_device *interface)
{
	return is_tapped(interface) || filters_at(interface, NF_INET_PRE_ROUTING) || filters_at(interface, NF_INET_LOCAL_IN) ||
	       rcu_access_pointer(interface->nf_hooks_ingress) || rcu_access_pointer(interface->tcx_ingress);
}

/* By the default route: not multicast, which the host also loops back, and not through IPsec or a tunnel. */
static bool is_plainly_routed(struct sk_buff *frame)
{
	return skb_dst(frame)->dev == frame->dev && skb_dst(frame)->output == ip_output && skb_rtable(frame)->rt_uses_gateway;
}

/* Only the interfaces that lead to the fabric have this handler. */
static rx_handler_result_t receive(struct sk_buff **arrived);

void guest_choose_way(struct sk_buff *frame, struct rxe_pkt_info *packet)
{
	struct net_device *interface = frame->dev;

	frame->no_fcs = frame->protocol == htons(ETH_P_IP) && !(packet->mask & RXE_LOOPBACK_MASK) &&
			rcu_access_pointer(interface->rx_handler) == receive && is_plainly_routed(frame) &&
			frame->len <= interface->mtu && netif_running(interface) && !watches_sending(interface);
	if (!frame->no_fcs)
		rxe_icrc_generate(frame, packet);
}

/* In place of ip_local_out, the neighbour table and the veth. */
int guest_send(struct sk_buff *frame)
{
	struct net_device *interface = frame->dev, *nic;

	guard(rcu)();
	local_bh_disable();
	nic = peer_of(interface);
	ip_send_check(ip_hdr(frame));
	eth_header(frame, interface, ETH_P_IP, nic->dev_addr, NULL, frame->len);
	dev_sw_netstats_tx_add(interface, 1, frame->len);
	if (!__dev_forward_skb(nic, frame))
		netif_receive_skb_core(frame);
	local_bh_enable();
	return NET_XMIT_SUCCESS;
}

/* In place of the IP and UDP layers. A frame without an ICRC is still as rxe made it, so it needs no checks. */
static rx_handler_result_t receive(struct sk_buff **arrived)
{
	struct sk_buff *frame = *arrived;

	if (!frame->no_fcs)
		return RX_HANDLER_PASS;
	skb_trim(frame, ntohs(ip_hdr(frame)->tot_len));
	__skb_pull(frame, sizeof(struct iphdr));
	skb_reset_transport_header(frame);
	rxe_udp_encap_recv(NULL, frame);
	return RX_HANDLER_CONSUMED;
}

__bpf_kfunc_start_defs();

/*
 * Gives a frame its ICRC, if it has none yet. With the ifindex of a host's veth, which the frame is about to enter,
 * only if that host could see it.
 */
__bpf_kfunc void guest_fill_icrc(struct __sk_buff *context, u32 ifindex)
{
	struct sk_buff *frame = (void *)context;

	if (!frame->no_fcs)
		return;
	struct net_device *interface = ifindex ? peer_of(dev_get_by_index_rcu(dev_net(frame->dev), ifindex)) : NULL;
	struct udphdr *udp = (void *)(ip_hdr(frame) + 1);
	struct rxe_pkt_info packet = { .hdr = (u8 *)(udp + 1), .paylen = ntohs(udp->len) - sizeof(*udp) };

	if (interface && !watches_receiving(interface))
		return;
	packet.opcode = bth_opcode(&packet);
	rxe_icrc_generate(frame, &packet);
	frame->no_fcs = false;
}

__bpf_kfunc void guest_orphan(struct __sk_buff *frame)
{
	skb_orphan((struct sk_buff *)frame);
}

__bpf_kfunc_end_defs();

BTF_KFUNCS_START(kfuncs)
BTF_ID_FLAGS(func, guest_fill_icrc)
BTF_ID_FLAGS(func, guest_orphan)
BTF_KFUNCS_END(kfuncs)

int guest_start(void)
{
	static const struct btf_kfunc_id_set set = { .owner = THIS_MODULE, .set = &kfuncs };

	if (!(full_frames = kmem_cache_create("rxe_full_frame", FULL_FRAME_BYTES, SMP_CACHE_BYTES, 0, NULL)))
		return -ENOMEM;
	return register_btf_kfunc_id_set(BPF_PROG_TYPE_SCHED_CLS, &set);
}

/* The handler goes when the interface does. Its device may be deleted sooner, so that one's memory is kept. */
void guest_watch_interface(struct net_device *interface, struct rxe_dev *device)
{
	rtnl_lock();
	struct net_device *nic = peer_of(interface);

	if (nic && !net_eq(dev_net(nic), dev_net(interface)) && rcu_access_pointer(nic->tcx_ingress) &&
	    !netdev_rx_handler_register(interface, receive, device))
		get_device(&device->ib_dev.dev);
	rtnl_unlock();
}

/* As rxe_get_dev_from_net, which would search a thirty-second of all devices for each packet. */
struct rxe_dev *guest_device_of(struct net_device *interface)
{
	struct rxe_dev *device = rcu_dereference(interface->rx_handler_data);

	if (rcu_access_pointer(interface->rx_handler) == receive && ib_device_try_get(&device->ib_dev))
		return device;
	return rxe_get_dev_from_net(interface);
}
