"""Interfaces, addresses and routes of one network namespace, through pyroute2: a process for each would be slow."""

import ctypes
import fcntl
import socket
import struct
from typing import Any

from pyroute2.netlink import NLM_F_ACK, NLM_F_CREATE, NLM_F_EXCL, NLM_F_REQUEST
from pyroute2.netlink.nlsocket import NetlinkSocket
from pyroute2.netlink.rtnl import (
    RTM_DELRULE,
    RTM_NEWADDR,
    RTM_NEWLINK,
    RTM_NEWNEIGH,
    RTM_NEWROUTE,
    RTM_NEWRULE,
    rt_proto,
    rt_type,
)
from pyroute2.netlink.rtnl.fibmsg import FR_ACT_TO_TBL, fibmsg
from pyroute2.netlink.rtnl.ifaddrmsg import IFA_F_NODAD, ifaddrmsg
from pyroute2.netlink.rtnl.ifinfmsg import IFF_UP, ifinfmsg
from pyroute2.netlink.rtnl.ndmsg import NUD_PERMANENT, ndmsg
from pyroute2.netlink.rtnl.rtmsg import RTNH_F_ONLINK, rtmsg

from testbed.scenario.topology import addresses

_LOOPBACK = 1
_CREATE_NEW = NLM_F_CREATE | NLM_F_EXCL
_OUR_GROUP = 1
_USUAL_METRIC_V6 = 1024
_FIRST_TABLE, _MAIN_TABLE, _LOCAL_TABLE = 100, 254, 255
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


class Links:
    """The interfaces of the namespace that it was made in.

    It sends pyroute2's messages itself. IPRoute would check each request and decode it again, which is slow.
    """

    def __init__(self) -> None:
        self._socket = NetlinkSocket(socket.NETLINK_ROUTE)

    def close(self) -> None:
        self._socket.close()

    def add_veth(self, end: dict[str, Any], peer: dict[str, Any]) -> None:
        """`end` is up at once. The data path knows its ports by their ifindexes."""
        details = [("IFLA_INFO_KIND", "veth"), ("IFLA_INFO_DATA", {"attrs": [("VETH_INFO_PEER", peer)]})]
        self._request_up(end["index"], [*end["attrs"], ("IFLA_LINKINFO", {"attrs": details})], _CREATE_NEW)

    def bring_all_up(self) -> None:
        self._request_up(0, [("IFLA_GROUP", _OUR_GROUP)])

    def bring_up(self, ifindex: int) -> None:
        self._request_up(ifindex, [])

    def _request_up(self, ifindex: int, attributes: list[Any], how: int = 0) -> None:
        self._request(RTM_NEWLINK, ifinfmsg, attributes, how, index=ifindex, flags=IFF_UP, change=IFF_UP)

    def _request(self, command: int, kind: Any, attributes: list[Any], how: int = _CREATE_NEW, **fields: int) -> None:
        request = kind()
        request.update(fields, attrs=attributes)
        tuple(self._socket.nlm_request(request, command, NLM_F_REQUEST | NLM_F_ACK | how))


class Netlink(Links):
    """Sets up one interface of the host in whose namespace it was made.

    Each interface has a default route, which serves the sockets and RDMA devices that are bound to it. `place` is its
    rank among them. The gateway is a static neighbour, because the fabric has no broadcast for ARP.
    """

    def __init__(self, ifindex: int, gateway_mac: bytes) -> None:
        super().__init__()
        self._ifindex, self._gateway_mac = ifindex, gateway_mac

    def address_nic(self, address: str, place: int, subnets: list[int]) -> None:
        if not place:
            self.bring_up(_LOOPBACK)
        self.bring_up(self._ifindex)
        self._add_address(self._ifindex, address)
        self._add_gateway(addresses.GATEWAY)
        self._add_route("0.0.0.0/0", addresses.GATEWAY, place)
        for subnet in subnets:
            self._add_route(f"{addresses.fabric_address(0, subnet)}/16", addresses.GATEWAY)

    def join_side_network(self, host: int) -> None:
        # On the loopback, so that it makes no GID.
        self._add_address(_LOOPBACK, addresses.side_address(host))
        self._add_route(addresses.SIDE_NETWORK, addresses.GATEWAY, source=addresses.side_address(host))

    def address_link_local(self, address: str, place: int) -> None:
        """The fabric has no neighbour discovery, so these addresses too are reached by the gateway."""
        self._add_address(self._ifindex, address)
        self._add_gateway(addresses.LINK_LOCAL_GATEWAY)
        self._add_route("fe80::/64", addresses.LINK_LOCAL_GATEWAY, _USUAL_METRIC_V6 + place)

    def address_nic_v6(self, address: str, place: int, subnets: list[int]) -> None:
        gateway, metric = addresses.GATEWAY_V6, _USUAL_METRIC_V6 + place
        self._add_address(self._ifindex, address)
        self._add_gateway(gateway)
        self._add_route(f"{gateway}/128", None, metric)
        for network in ("fd00::/64", *(f"fd00::{addresses.fabric_address(0, subnet)}/112" for subnet in subnets)):
            self._add_route(network, gateway, metric)

    def keep_bound_traffic_v6(self, interface: str, address: str, place: int) -> None:
        """An RDMA device's packets must leave by its own interface, even for another NIC of the same host.

        IPv6 takes the interface as a mere hint once a packet has its source address. So each interface gets a table of
        its own, which goes before that of the local addresses.
        """
        table = _FIRST_TABLE + place
        self._add_route("fd00::/64", addresses.GATEWAY_V6, table=table)
        self._request_route(f"{address}/128", [], table, "throw")
        rule = {"family": socket.AF_INET6, "action": FR_ACT_TO_TBL}
        self._request(RTM_NEWRULE, fibmsg, [("FRA_PRIORITY", 1), ("FRA_OIFNAME", interface)], table=table, **rule)
        if not place:
            self._request(RTM_NEWRULE, fibmsg, [("FRA_PRIORITY", 2)], table=_LOCAL_TABLE, **rule)
            self._request(RTM_DELRULE, fibmsg, [("FRA_PRIORITY", 0)], how=0, table=_LOCAL_TABLE, **rule)

    def _add_address(self, ifindex: int, address: str) -> None:
        family = _family(address)
        alone = {"prefixlen": 128, "flags": IFA_F_NODAD} if family == socket.AF_INET6 else {"prefixlen": 32}
        self._request(RTM_NEWADDR, ifaddrmsg, [("IFA_LOCAL", address)], family=family, index=ifindex, **alone)

    def _add_gateway(self, address: str) -> None:
        known = [("NDA_DST", address), ("NDA_LLADDR", self._gateway_mac.hex(":"))]
        self._request(RTM_NEWNEIGH, ndmsg, known, family=_family(address), ifindex=self._ifindex, state=NUD_PERMANENT)

    def _add_route(
        self, network: str, gateway: str | None, metric: int = 0, source: str | None = None, table: int = _MAIN_TABLE
    ) -> None:
        way = {"RTA_OIF": self._ifindex, "RTA_GATEWAY": gateway, "RTA_PRIORITY": metric, "RTA_PREFSRC": source}
        flags = RTNH_F_ONLINK * (gateway == addresses.GATEWAY)  # no IPv4 route leads to the gateway itself
        self._request_route(network, [(name, value) for name, value in way.items() if value], table, "unicast", flags)

    def _request_route(self, network: str, way: list[Any], table: int, kind: str, flags: int = 0) -> None:
        prefix, length = network.split("/")
        fields = {"family": _family(prefix), "dst_len": int(length), "proto": rt_proto["static"], "type": rt_type[kind]}
        self._request(RTM_NEWROUTE, rtmsg, [("RTA_DST", prefix), *way], table=table, flags=flags, **fields)


def _family(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
