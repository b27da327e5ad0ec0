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
    """Acts on the namespace that it was made in."""

    def __init__(self) -> None:
        self._socket = IPRoute()

    def close(self) -> None:
        self._socket.close()

    def address_host(self, host: int, ifindex: int, gateway_mac: bytes) -> None:
        with closing(Veths()) as veths:
            veths.bring_up(_LOOPBACK)
            veths.bring_up(ifindex)
        self._socket.addr("add", index=ifindex, address=addresses.fabric_address(host), prefixlen=32)
        # On the loopback, so that it makes no GID.
        self._socket.addr("add", index=_LOOPBACK, address=addresses.side_address(host), prefixlen=32)
        # Static, because the fabric has no broadcast for ARP.
        self._socket.neigh("add", ifindex=ifindex, dst=addresses.GATEWAY, lladdr=gateway_mac.hex(":"), state=_PERMANENT)
        way = {"gateway": addresses.GATEWAY, "oif": ifindex, "flags": _ON_LINK}
        self._socket.route("add", dst="0.0.0.0/0", **way)
        self._socket.route("add", dst=addresses.SIDE_NETWORK, prefsrc=addresses.side_address(host), **way)

    def address_host_v6(self, host: int, ifindex: int, gateway_mac: bytes) -> None:
        gateway = addresses.GATEWAY_V6
        self._socket.addr("add", index=ifindex, address=addresses.fabric_address_v6(host), prefixlen=128, flags=_NO_DAD)
        self._socket.neigh("add", ifindex=ifindex, dst=gateway, lladdr=gateway_mac.hex(":"), state=_PERMANENT)
        self._socket.route("add", dst=f"{gateway}/128", oif=ifindex)
        self._socket.route("add", dst="fd00::/64", gateway=gateway, oif=ifindex)
