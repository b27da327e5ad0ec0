"""Interfaces, addresses and routes of one network namespace, through pyroute2: a process for each would be slow."""

import ctypes
import fcntl
import socket
import struct
from contextlib import closing
from typing import Any

from pyroute2 import IPRoute
from pyroute2.netlink import NLM_F_ACK, NLM_F_CREATE, NLM_F_EXCL, NLM_F_REQUEST
from pyroute2.netlink.nlsocket import NetlinkSocket
from pyroute2.netlink.rtnl import RTM_NEWLINK
from pyroute2.netlink.rtnl.ifinfmsg import IFF_UP, ifinfmsg

from testbed.scenario.topology import addresses

_LOOPBACK = 1
_PERMANENT = 0x80
_NO_DAD = 2
_ON_LINK = 4
_OUR_GROUP = 1
_USUAL_METRIC_V6 = 1024
_FIRST_TABLE, _LOCAL_TABLE = 100, 255
_SIOCETHTOOL, _SET_TX_CHECKSUM = 0x8946, 0x17


def stop_checksum_offload(interface: str) -> None:
    setting = (ctypes.c_uint32 * 2)(_SET_TX_CHECKSUM, False)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, _SIOCETHTOOL, struct.pack("16sP16x", interface.encode(), ctypes.addressof(setting)))


def veth_end(name: str, ifindex: int, mtu: int, mac: bytes, namespace_fd: int | None = None) -> dict[str, Any]:
    attributes = [
        ("IFLA_IFNAME", name),
        ("IFLA_MTU", mtu),
        ("IFLA_GROUP", _OUR_GROUP),
        ("IFLA_ADDRESS", mac.hex(":")),
        ("IFLA_NUM_TX_QUEUES", 1),
        ("IFLA_NUM_RX_QUEUES", 1),
    ]
    if namespace_fd is not None:
        attributes.append(("IFLA_NET_NS_FD", namespace_fd))
    return {"index": ifindex, "attrs": attributes}


class Veths:
    """Makes them in the namespace that it was made in. IPRoute would decode each request again, which is slow."""

    def __init__(self) -> None:
        self._socket = NetlinkSocket(socket.NETLINK_ROUTE)

    def close(self) -> None:
        self._socket.close()

    def add(self, end: dict[str, Any], peer: dict[str, Any]) -> None:
        """`end` is up at once. The data path knows its ports by their ifindexes."""
        details = [("IFLA_INFO_KIND", "veth"), ("IFLA_INFO_DATA", {"attrs": [("VETH_INFO_PEER", peer)]})]
        attributes = [*end["attrs"], ("IFLA_LINKINFO", {"attrs": details})]
        self._request_up(end["index"], attributes, NLM_F_CREATE | NLM_F_EXCL)

    def bring_all_up(self) -> None:
        self._request_up(0, [("IFLA_GROUP", _OUR_GROUP)])

    def bring_up(self, ifindex: int) -> None:
        self._request_up(ifindex, [])

    def _request_up(self, ifindex: int, attributes: list[Any], flags: int = 0) -> None:
        request = ifinfmsg()
        request.update(index=ifindex, flags=IFF_UP, change=IFF_UP, attrs=attributes)
        tuple(self._socket.nlm_request(request, RTM_NEWLINK, NLM_F_REQUEST | NLM_F_ACK | flags))


class Netlink:
    """Sets up one interface of the host in whose namespace it was made.

    Each interface has a default route, which serves the sockets and RDMA devices that are bound to it. `place` is its
    rank among them. The gateway is a static neighbour, because the fabric has no broadcast for ARP.
    """

    def __init__(self, ifindex: int, gateway_mac: bytes) -> None:
        self._socket, self._ifindex, self._gateway_mac = IPRoute(), ifindex, gateway_mac
        self._way = {"gateway": addresses.GATEWAY, "oif": ifindex, "flags": _ON_LINK}

    def close(self) -> None:
        self._socket.close()

    def address_nic(self, address: str, place: int, subnets: list[int]) -> None:
        with closing(Veths()) as veths:
            if not place:
                veths.bring_up(_LOOPBACK)
            veths.bring_up(self._ifindex)
        self._socket.addr("add", index=self._ifindex, address=address, prefixlen=32)
        self._add_gateway(addresses.GATEWAY)
        self._socket.route("add", dst="0.0.0.0/0", priority=place, **self._way)
        for subnet in subnets:
            self._socket.route("add", dst=f"{addresses.fabric_address(0, subnet)}/16", **self._way)

    def join_side_network(self, host: int) -> None:
        # On the loopback, so that it makes no GID.
        self._socket.addr("add", index=_LOOPBACK, address=addresses.side_address(host), prefixlen=32)
        self._socket.route("add", dst=addresses.SIDE_NETWORK, prefsrc=addresses.side_address(host), **self._way)

    def address_link_local(self, address: str, place: int) -> None:
        """The fabric has no neighbour discovery, so these addresses too are reached by the gateway."""
        self._socket.addr("add", index=self._ifindex, address=address, prefixlen=128, flags=_NO_DAD)
        self._add_gateway(addresses.LINK_LOCAL_GATEWAY)
        way = {"gateway": addresses.LINK_LOCAL_GATEWAY, "oif": self._ifindex, "priority": _USUAL_METRIC_V6 + place}
        self._socket.route("add", dst="fe80::/64", **way)

    def address_nic_v6(self, address: str, place: int, subnets: list[int]) -> None:
        gateway, metric = addresses.GATEWAY_V6, {"oif": self._ifindex, "priority": _USUAL_METRIC_V6 + place}
        self._socket.addr("add", index=self._ifindex, address=address, prefixlen=128, flags=_NO_DAD)
        self._add_gateway(gateway)
        self._socket.route("add", dst=f"{gateway}/128", **metric)
        for network in ("fd00::/64", *(f"fd00::{addresses.fabric_address(0, subnet)}/112" for subnet in subnets)):
            self._socket.route("add", dst=network, gateway=gateway, **metric)

    def keep_bound_traffic_v6(self, interface: str, address: str, place: int) -> None:
        """An RDMA device's packets must leave by its own interface, even for another NIC of the same host.

        IPv6 takes the interface as a mere hint once a packet has its source address. So each interface gets a table of
        its own, which goes before that of the local addresses.
        """
        table, v6 = _FIRST_TABLE + place, socket.AF_INET6
        self._socket.route("add", dst="fd00::/64", gateway=addresses.GATEWAY_V6, oif=self._ifindex, table=table)
        self._socket.route("add", dst=f"{address}/128", type="throw", table=table)
        self._socket.rule("add", family=v6, priority=1, oifname=interface, table=table)
        if not place:
            self._socket.rule("add", family=v6, priority=2, table=_LOCAL_TABLE)
            self._socket.rule("del", family=v6, priority=0, table=_LOCAL_TABLE)

    def _add_gateway(self, address: str) -> None:
        mac = self._gateway_mac.hex(":")
        self._socket.neigh("add", ifindex=self._ifindex, dst=address, lladdr=mac, state=_PERMANENT)
