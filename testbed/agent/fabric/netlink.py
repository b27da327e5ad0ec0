"""Interfaces, addresses and routes of one network namespace. The numbers are those of <linux/rtnetlink.h>."""

import ctypes
import fcntl
import socket
import struct

from testbed.agent.fabric.netlink_socket import ACK, CREATE_NEW, Attributes, NetlinkSocket, pack
from testbed.scenario.topology import addresses

_NEW_LINK, _NEW_ADDRESS, _NEW_ROUTE, _NEW_NEIGHBOUR, _NEW_RULE, _DELETE_RULE = 16, 20, 24, 28, 32, 33
# Each request has one of these headers, and then attributes.
_LINK = struct.Struct("=4xiII")  # ifindex, flags, the flags to change
_ADDRESS = struct.Struct("=BBBxi")  # family, length of the prefix, flags, ifindex
_ROUTE = struct.Struct("=BB2xBBxBI")  # family, length of the prefix, table, protocol, type, flags
_NEIGHBOUR = struct.Struct("=B3xiH2x")  # family, ifindex, state
_RULE = struct.Struct("=B3xB2xB4x")  # family, table, action
_MAC, _NAME, _MTU, _LINK_INFO, _GROUP, _NAMESPACE_FD, _TX_QUEUES, _RX_QUEUES = 1, 3, 4, 18, 27, 28, 31, 32
_KIND, _DATA, _PEER = 1, 2, 1
_LOCAL_ADDRESS = 2
_DESTINATION, _INTERFACE, _GATEWAY, _METRIC, _SOURCE = 1, 4, 5, 6, 7
_NEIGHBOUR_MAC = 2
_RULE_PRIORITY, _RULE_INTERFACE = 6, 17

_UP, _NO_DAD, _ON_LINK, _PERMANENT = 1, 2, 4, 0x80
_STATIC, _UNICAST, _THROW, _LOOK_UP_TABLE = 4, 1, 9, 1
_LOOPBACK = 1
_OUR_GROUP = 1
_USUAL_METRIC_V6 = 1024
_FIRST_TABLE, _MAIN_TABLE, _LOCAL_TABLE = 100, 254, 255
_SIOCETHTOOL, _SET_TX_CHECKSUM = 0x8946, 0x17

VethEnd = tuple[int, Attributes]


def stop_checksum_offload(interface: str) -> None:
    setting = (ctypes.c_uint32 * 2)(_SET_TX_CHECKSUM, False)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, _SIOCETHTOOL, struct.pack("16sP16x", interface.encode(), ctypes.addressof(setting)))


def veth_end(name: str, ifindex: int, mtu: int, mac: bytes, namespace_fd: int | None = None) -> VethEnd:
    attributes: Attributes = {_NAME: name, _MTU: mtu, _GROUP: _OUR_GROUP, _MAC: mac, _TX_QUEUES: 1, _RX_QUEUES: 1}
    if namespace_fd is not None:
        attributes[_NAMESPACE_FD] = namespace_fd
    return ifindex, attributes


class Links(NetlinkSocket):
    """The interfaces of the namespace that it was made in."""

    def __init__(self) -> None:
        super().__init__(socket.NETLINK_ROUTE)

    def add_veth(self, end: VethEnd, peer: VethEnd) -> None:
        """`end` is up at once. The data path knows its ports by their ifindexes."""
        details = pack({_KIND: "veth", _DATA: pack({_PEER: _LINK.pack(peer[0], 0, 0) + pack(peer[1])})})
        self._request_up(end[0], end[1] | {_LINK_INFO: details}, CREATE_NEW)

    def bring_all_up(self) -> None:
        self._request_up(0, {_GROUP: _OUR_GROUP})

    def bring_up(self, ifindex: int) -> None:
        self._request_up(ifindex, {})

    def _request_up(self, ifindex: int, attributes: Attributes, flags: int = 0) -> None:
        self.ask(_NEW_LINK, ACK | flags, _LINK.pack(ifindex, _UP, _UP) + pack(attributes))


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
        leave_table = _ROUTE.pack(socket.AF_INET6, 128, table, _STATIC, _THROW, 0)
        self._create(_NEW_ROUTE, leave_table, {_DESTINATION: _packed(address)})
        self._create(_NEW_RULE, _rule_for(table), {_RULE_PRIORITY: 1, _RULE_INTERFACE: interface})
        if not place:
            self._create(_NEW_RULE, _rule_for(_LOCAL_TABLE), {_RULE_PRIORITY: 2})
            self.ask(_DELETE_RULE, ACK, _rule_for(_LOCAL_TABLE) + pack({_RULE_PRIORITY: 0}))

    def _add_address(self, ifindex: int, address: str) -> None:
        family, packed = _family(address), _packed(address)
        header = _ADDRESS.pack(family, 8 * len(packed), _NO_DAD * (family == socket.AF_INET6), ifindex)
        self._create(_NEW_ADDRESS, header, {_LOCAL_ADDRESS: packed})

    def _add_gateway(self, address: str) -> None:
        header = _NEIGHBOUR.pack(_family(address), self._ifindex, _PERMANENT)
        self._create(_NEW_NEIGHBOUR, header, {_DESTINATION: _packed(address), _NEIGHBOUR_MAC: self._gateway_mac})

    def _add_route(
        self, network: str, gateway: str | None, metric: int = 0, source: str | None = None, table: int = _MAIN_TABLE
    ) -> None:
        prefix, length = network.split("/")
        given = {_DESTINATION: prefix, _GATEWAY: gateway, _SOURCE: source}
        attributes: Attributes = {number: _packed(address) for number, address in given.items() if address}
        flags = _ON_LINK * (gateway == addresses.GATEWAY)  # no IPv4 route leads to the gateway itself
        header = _ROUTE.pack(_family(prefix), int(length), table, _STATIC, _UNICAST, flags)
        self._create(_NEW_ROUTE, header, attributes | {_INTERFACE: self._ifindex, _METRIC: metric})

    def _create(self, command: int, header: bytes, attributes: Attributes) -> None:
        self.ask(command, ACK | CREATE_NEW, header + pack(attributes))


def _rule_for(table: int) -> bytes:
    return _RULE.pack(socket.AF_INET6, table, _LOOK_UP_TABLE)


def _family(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _packed(address: str) -> bytes:
    return socket.inet_pton(_family(address), address)
