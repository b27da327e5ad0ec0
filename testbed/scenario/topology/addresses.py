"""A number tells you the address. Hosts and ports count from 1; bpf/core/wire.h knows the same networks."""

from ipaddress import IPv4Address, IPv6Address

GATEWAY = "10.0.255.254"
GATEWAY_V6 = "fd00::a00:fffe"
SIDE_NETWORK = "10.1.0.0/16"


def fabric_address(host: int) -> str:
    return str(IPv4Address("10.0.0.0") + host)


def fabric_address_v6(host: int) -> str:
    return str(IPv6Address(f"fd00::{fabric_address(host)}"))


def side_address(host: int) -> str:
    """For programs' set-up talk, which takes no time and shows in no counter."""
    return str(IPv4Address("10.1.0.0") + host)


def host_mac(host: int) -> bytes:
    return b"\2\0\0\0" + host.to_bytes(2)


def port_mac(port: int) -> bytes:
    return b"\2\0\0\1" + port.to_bytes(2)
