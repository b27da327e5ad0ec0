/* Turns a NIC's IPv4 address into its node's number, and back. testbed/scenario/topology/addresses.py gives them out:
 * the second byte is the subnet, and the last two are the host's number. */
#pragma once
#include "core/engine.h"

enum address_limits { MAX_SUBNETS = 64, HOSTS_PER_SUBNET = 2048 };
EXPORT(enum, address_limits);

u32 addresses[MAX_NODES];
u16 nics_by_address[MAX_SUBNETS * HOSTS_PER_SUBNET];

/* Addresses are in network byte order here. */
INLINE u32 address_of(u32 nic)
{
	return bpf_htonl(*AT(addresses, nic));
}

/* The IPv4 address of the NIC that has this IPv6 address. A link-local one ends as the MAC does, in the NIC's number. */
INLINE u32 address_as_v4(const u32 v6[4])
{
	return v6[0] == bpf_htonl(LINK_LOCAL_PREFIX) ? address_of(bpf_ntohl(v6[3]) & 0xffff) : v6[3];
}

/* Returns 0 if no NIC has that address. */
INLINE u32 nic_at(u32 address)
{
	u32 offset = bpf_ntohl(address) - HOST_NETWORK;

	if (offset & ~((MAX_SUBNETS - 1) << 16 | (HOSTS_PER_SUBNET - 1)))
		return 0;
	return *AT(nics_by_address, (offset >> 16) * HOSTS_PER_SUBNET + (offset & 0xffff));
}
