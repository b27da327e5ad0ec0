"""A number tells you the address. Hosts and ports count from 1; bpf/core/wire.h knows the same networks.

Host n is 10.0.0.n. Where hosts have several NICs, its second is 10.2.0.n, its third 10.3.0.n, and so on.
"""

from ipaddress import IPv4Address, IPv6Address

GATEWAY = "10.0.255.254"
GATEWAY_V6 = "fd00::a00:fffe"
LINK_LOCAL_GATEWAY = "fe80::1"
SIDE_NETWORK = "10.1.0.0/16"
MOST_SUBNETS = 63


def fabric_address(host: int, subnet: int = 0) -> str:
    return str(IPv4Address(f"10.{subnet and subnet + 1}.0.0") + host)


def as_v6(address: str) -> str:
    return str(IPv6Address(f"fd00::{address}"))


def link_local(nic: int) -> str:
    """The address that follows from its MAC, which is also its GID 0."""
    return f"fe80::ff:fe00:{nic:x}"


def host_name(nic: str) -> str:
    """What programs call a NIC's address: `h1.rail2` for `h1/rail2`."""
    return nic.replace("/", ".")


def side_address(host: int) -> str:
    """For programs' set-up talk, which takes no time and shows in no counter."""
    return str(IPv4Address("10.1.0.0") + host)


def host_mac(nic: int) -> bytes:
    return b"\2\0\0\0" + nic.to_bytes(2, "big")


def port_mac(port: int) -> bytes:
    return b"\2\0\0\1" + port.to_bytes(2, "big")
