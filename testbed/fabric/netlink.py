"""Interfaces, addresses and routes of one network namespace, through pyroute2."""

from typing import Any

from pyroute2 import IPRoute
from pyroute2.netlink import NLM_F_ACK, NLM_F_CREATE, NLM_F_EXCL, NLM_F_REQUEST
from pyroute2.netlink.rtnl import RTM_NEWLINK
from pyroute2.netlink.rtnl.ifinfmsg import ifinfmsg

from testbed.model import addresses

_LOOPBACK = 1
_PERMANENT = 0x80
_NO_DAD = 2


def veth_end(name: str, ifindex: int, mtu: int, mac: bytes, namespace_fd: int | None = None) -> dict[str, Any]:
    attributes = [
        ("IFLA_IFNAME", name),
        ("IFLA_MTU", mtu),
        ("IFLA_ADDRESS", mac.hex(":")),
        ("IFLA_NUM_TX_QUEUES", 1),
        ("IFLA_NUM_RX_QUEUES", 1),
    ]
    if namespace_fd is not None:
        attributes.append(("IFLA_NET_NS_FD", namespace_fd))
    return {"index": ifindex, "attrs": attributes}


class Netlink:
    """Acts on the namespace that it was made in."""

    def __init__(self) -> None:
        self._socket = IPRoute()

    def close(self) -> None:
        self._socket.close()

    def add_veth(self, end: dict[str, Any], peer: dict[str, Any]) -> None:
        # IPRoute.link cannot choose the peer's ifindex, by which the data path knows its ports.
        details = [("IFLA_INFO_KIND", "veth"), ("IFLA_INFO_DATA", {"attrs": [("VETH_INFO_PEER", peer)]})]
        request = ifinfmsg()
        request["index"] = end["index"]
        request["attrs"] = [*end["attrs"], ("IFLA_LINKINFO", {"attrs": details})]
        flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL
        tuple(self._socket.nlm_request(request, RTM_NEWLINK, flags))

    def bring_up(self, ifindex: int) -> None:
        self._socket.link("set", index=ifindex, state="up")

    def address_host(self, host: int, ifindex: int, gateway_mac: bytes) -> None:
        self.bring_up(_LOOPBACK)
        self.bring_up(ifindex)
        self._socket.addr("add", index=ifindex, address=addresses.fabric_address(host), prefixlen=32)
        # On the loopback, so that it makes no GID.
        self._socket.addr("add", index=_LOOPBACK, address=addresses.side_address(host), prefixlen=32)
        # Static, because ARP's timers run on the kernel's clock.
        self._socket.neigh("add", ifindex=ifindex, dst=addresses.GATEWAY, lladdr=gateway_mac.hex(":"), state=_PERMANENT)
        self._socket.route("add", dst=f"{addresses.GATEWAY}/32", oif=ifindex, scope="link")
        self._socket.route("add", dst="0.0.0.0/0", gateway=addresses.GATEWAY)
        self._socket.route(
            "add", dst=addresses.SIDE_NETWORK, gateway=addresses.GATEWAY, prefsrc=addresses.side_address(host)
        )

    def address_host_v6(self, host: int, ifindex: int, gateway_mac: bytes) -> None:
        gateway = addresses.GATEWAY_V6
        self._socket.addr("add", index=ifindex, address=addresses.fabric_address_v6(host), prefixlen=128, flags=_NO_DAD)
        self._socket.neigh("add", ifindex=ifindex, dst=gateway, lladdr=gateway_mac.hex(":"), state=_PERMANENT)
        self._socket.route("add", dst=f"{gateway}/128", oif=ifindex)
        self._socket.route("add", dst="fd00::/64", gateway=gateway, oif=ifindex)
