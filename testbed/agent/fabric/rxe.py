"""Soft-RoCE devices."""

import os
import stat
import time
from ipaddress import IPv6Address
from pathlib import Path

from testbed.agent.fabric.rdma_netlink import RdmaNetlink
from testbed.errors import MachineError
from testbed.system import namespaces, processes

_DEADLINE_S = 60
_VERBS = Path("/sys/class/infiniband_verbs")


def hide_devices() -> None:
    """Call this inside the host, before `add`.

    Every namespace lists every device, and a program that opened another host's would bypass the fabric.
    """
    namespaces.mount("tmpfs", "/dev/infiniband")
    _make_node(Path("/sys/class/misc/rdma_cm"))


def add(rdma: RdmaNetlink, device: str, interface: str) -> bytes:
    """Call this inside the host. Afterwards its programs can open this device. Returns its index, for `rdma`."""
    try:
        rdma.add_link(device, "rxe", interface)
    except OSError as error:
        raise MachineError(f"`rdma link add {device} type rxe netdev {interface}` failed: {error.strerror}") from error
    if not (index := rdma.index_of(device)):
        raise MachineError(
            f"{device} is not visible in its host. Stock rxe needs shared mode. Next: sudo rdma system set netns shared"
        )
    _make_node(_VERBS / rdma.verbs_node(index))
    return index


def _make_node(described: Path) -> None:
    node = Path("/dev/infiniband", described.name)
    os.mknod(node, stat.S_IFCHR, os.makedev(*map(int, _read(described / "dev").split(":"))))
    node.chmod(0o666)


def gid_index(device: str, address: str) -> int:
    """Call this inside the host. The kernel adds the GID a moment after the device."""
    wanted = IPv6Address(address if ":" in address else f"::ffff:{address}")
    deadline = time.monotonic() + _DEADLINE_S
    while time.monotonic() < deadline:
        for index in range(8):
            if IPv6Address(_read(Path(f"/sys/class/infiniband/{device}/ports/1/gids/{index}"))) == wanted:
                return index
        time.sleep(0.01)
    raise MachineError(f"{device} got no GID for {address}")


def delete(device: str) -> None:
    """Call this inside the host, before its namespace goes: the other order has crashed kernels."""
    listed = Path("/sys/class/infiniband", device)
    if listed.exists():
        processes.run("rdma", "link", "delete", device)
    deadline = time.monotonic() + _DEADLINE_S
    while listed.exists():
        if time.monotonic() > deadline:
            raise MachineError(f"{device} is still there, a minute after it was deleted")
        time.sleep(0.01)


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except FileNotFoundError:  # another fabric's device, on its way out
        return ""
