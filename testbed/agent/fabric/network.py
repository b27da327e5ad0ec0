"""The fabric's namespaces and veths.

All the hardware (switches, NICs and the veths that link them) is in the agent's own network namespace. A switch is no
more than its ports, as the data path does the rest. Each host has its own namespaces, with an interface that leads to
each of its NICs. Links are made by netlink and hosts have no shells, because Mininet's way costs half a second a node.
"""

import os
import resource
import socket
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from testbed.agent.datapath.loaded import Datapath
from testbed.agent.datapath.timebase import Timebase
from testbed.agent.fabric import rxe
from testbed.agent.fabric.netlink import Links, Netlink, stop_checksum_offload, veth_end
from testbed.agent.fabric.rdma_netlink import RdmaNetlink
from testbed.agent.messages import Build, NicPlan
from testbed.agent.progress import Say, counted
from testbed.scenario.topology import addresses
from testbed.system import namespaces, processes

_FIRST_HOST_IFINDEX = 50
_FABRIC_MTU = 9000
_SPARE_DESCRIPTORS = 3072  # for programs' pipes
_LEAST_IPV6_MTU = 1280
_IPV6_DEFAULTS = Path("/proc/sys/net/ipv6/conf/default")


def _disable_ipv6() -> None:
    """Its neighbour discovery would put stray frames on the links."""
    if _IPV6_DEFAULTS.exists():
        (_IPV6_DEFAULTS / "disable_ipv6").write_text("1")


def _quieten_ipv6() -> None:
    for name, value in (("disable_ipv6", "0"), ("addr_gen_mode", "1"), ("router_solicitations", "0")):
        (_IPV6_DEFAULTS / name).write_text(value)


def _accept_any_interface() -> None:
    """A packet may come from another rail than the one that the answer would take, or from the host's own NIC."""
    for name, value in (("rp_filter", "0"), ("accept_local", "1")):
        for interfaces in ("all", "default"):
            Path("/proc/sys/net/ipv4/conf", interfaces, name).write_text(value)


def _allow_descriptors(shape: Build) -> None:
    """Programs inherit the limit, and some close every descriptor below it. So it is raised only as far as need be."""
    wanted = 2 * len(shape.cables) + 6 * len(shape.nics) + _SPARE_DESCRIPTORS
    if wanted > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, wanted))


class Host:
    """A host, as a program sees it that uses one of its NICs. There is one for each NIC, and they share namespaces."""

    def __init__(
        self, plan: NicPlan, number: int, first: "Host | None", prefix: str, shape: Build, timebase: Timebase
    ) -> None:
        """`first` is the same host with its first NIC, unless this is the one."""
        self.plan, self.name, self.number, self.ipv6 = plan, plan.name, number, shape.ipv6
        self._has_link_local = shape.mtu >= _LEAST_IPV6_MTU and _IPV6_DEFAULTS.exists()
        self._timebase = timebase
        self._undo = ExitStack()
        self.nics: list[Host] = first.nics if first else []
        self._place = len(self.nics)
        self.nics.append(self)
        self.interface, self.ifindex = f"eth{self._place}", _FIRST_HOST_IFINDEX + self._place
        self.device, self.gid_index = prefix + addresses.host_name(plan.name), 0
        self.address_v4 = addresses.fabric_address(plan.host_number, plan.subnet)
        self.address = addresses.as_v6(self.address_v4) if self.ipv6 else self.address_v4
        self.namespaces: namespaces.Namespaces = (
            first.namespaces if first else self._undo.enter_context(closing(namespaces.Namespaces()))
        )
        if not first:
            self.namespaces.call(self._prepare)

    def _prepare(self) -> None:
        if self._has_link_local:
            _quieten_ipv6()
        if self.name != self.plan.host:
            _accept_any_interface()
        socket.sethostname(self.plan.host)
        namespaces.mount("tmpfs", "/dev/shm")
        rxe.hide_devices()

    def plug_in(self, subnets: list[int]) -> None:
        """Programs that choose no interface reach those `subnets` by this one, and any other by the first."""

        def inside() -> None:
            with closing(Netlink(self.ifindex, addresses.port_mac(self.plan.bus))) as netlink:
                netlink.address_nic(self.address_v4, self._place, subnets)
                if not self._place:
                    netlink.join_side_network(self.plan.host_number)
                if self._has_link_local:
                    netlink.address_link_local(addresses.link_local(self.number), self._place)
                if self.ipv6:
                    netlink.address_nic_v6(self.address, self._place, subnets)
                if self.ipv6 and self.name != self.plan.host:
                    netlink.keep_bound_traffic_v6(self.interface, self.address, self._place)
            # Without checksum offload there is no TSO, so TCP's frames reach the NIC one by one.
            stop_checksum_offload(self.interface)

        self.namespaces.call(inside)

    def add_rdma_device(self) -> None:
        def inside() -> None:
            self._rdma: RdmaNetlink = (
                self.nics[0]._rdma if self._place else self._undo.enter_context(closing(RdmaNetlink()))
            )
            self._device_index = rxe.add(self._rdma, self.device, self.interface)
            self.gid_index = rxe.gid_index(self.device, self.address)

        self.namespaces.call(inside)

    def rxe_counters(self) -> dict[str, int]:
        return self._rdma.counters(self._device_index)

    def popen(self, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        def start() -> "subprocess.Popen[bytes]":
            self._timebase.prepare_launcher()
            return subprocess.Popen(command, **options)

        return self.namespaces.call(start)

    def terminate(self) -> None:
        with self._undo:
            self.namespaces.call(lambda: rxe.delete(self.device))


def _subnets_by(nic: NicPlan, own: list[NicPlan], networks: dict[int, str]) -> list[int]:
    """Its own, and if it is its host's first NIC in its network, those there in which the host has none."""
    if nic is own[0]:
        return []
    is_first = nic is next(each for each in own if each.network == nic.network)
    lacking = sorted(networks.keys() - {each.subnet for each in own})
    return [nic.subnet, *(subnet for subnet in lacking if is_first and networks[subnet] == nic.network)]


class Network:
    def __init__(self, datapath: Datapath, device_prefix: str) -> None:
        self.hosts: list[Host] = []
        self._hosts_by_name: dict[str, Host] = {}
        self._datapath = datapath
        self._device_prefix = device_prefix
        self._undo = ExitStack()
        self._clock_ifindex = datapath.layout.constants["CLOCK_IFINDEX"]

    def __getitem__(self, name: str) -> Host:
        """By a NIC's name. A host's name gives its first NIC."""
        return self._hosts_by_name[name]

    def ifindex(self, port: int) -> int:
        return self._datapath.layout.constants["PORT_IFINDEX"] + port

    def build(self, shape: Build, say: Say) -> None:
        """The order matters to a large fabric's speed.

        The kernel finds the newest interfaces soonest, so those that frames pass most often are made last. And it
        offers each change of an interface to every RDMA device, so those are made when the interfaces have settled.
        """
        _disable_ipv6()
        _allow_descriptors(shape)
        networks = {nic.subnet: nic.network for nic in shape.nics}
        of_host: dict[str, list[NicPlan]] = defaultdict(list)
        for nic in shape.nics:
            of_host[nic.host].append(nic)
        with closing(Links()) as links:
            for cable in counted(shape.cables, len(shape.cables), 256, "building the fabric: {} cables", say):
                links.add_veth(self._port_end(cable.port), self._port_end(cable.peer_port))
                self._attach("receive", cable.port)
                self._attach("receive", cable.peer_port)
            for number, nic in enumerate(
                counted(shape.nics, len(shape.nics), 64, "building the fabric: {} NICs", say), 1
            ):
                self._add_nic(links, nic, number, shape).plug_in(_subnets_by(nic, of_host[nic.host], networks))
            self._add_clock(links)
            links.bring_all_up()
        # An end that was up before its peer drops frames until the kernel has seen its carrier. Asking makes it look.
        ports = [*(cable.port for cable in shape.cables), *(nic.bus for nic in shape.nics)]
        for end in ("clock", *(f"port{number}" for number in ports)):
            Path(f"/sys/class/net/{end}/carrier").read_bytes()
        time.sleep(0.01)  # the kernel's workers catch up
        for host in counted(self.hosts, len(self.hosts), 64, "building the fabric: {} RDMA devices", say):
            host.add_rdma_device()

    def stop(self) -> None:
        self._undo.close()

    def wake(self) -> None:
        """Make the qdisc look at its settings again. The first call gives it its token."""
        self._waker.send(bytes(12) + b"\x88\xb5" + bytes(46))

    def _port_end(self, port: int) -> dict[str, Any]:
        return veth_end(f"port{port}", self.ifindex(port), _FABRIC_MTU, addresses.port_mac(port))

    def _attach(self, program: str, port: int) -> None:
        self._undo.callback(os.close, self._datapath.attach(program, self.ifindex(port)))

    def _add_clock(self, links: Links) -> None:
        inlet, outlet, mac = self._clock_ifindex, self._clock_ifindex + 1, addresses.port_mac(0)
        links.add_veth(veth_end("clock", inlet, _FABRIC_MTU, mac), veth_end("out", outlet, _FABRIC_MTU, mac))
        processes.run("tc", "qdisc", "add", "dev", "clock", "root", self._datapath.qdisc_name)
        self._undo.callback(processes.run, "tc", "qdisc", "delete", "dev", "clock", "root")
        self._undo.callback(os.close, self._datapath.attach("transmit", outlet))
        if os.cpu_count() != 1:
            # Frames that left the qdisc on different CPUs could overtake each other.
            cpu = min(os.sched_getaffinity(0))
            mask = f"{1 << cpu % 32:x}" + ",0" * (cpu // 32)
            Path("/sys/class/net/out/queues/rx-0/rps_cpus").write_text(mask)
        links.bring_up(outlet)
        self._waker = self._undo.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
        self._waker.bind(("clock", 0))

    def _add_nic(self, links: Links, nic: NicPlan, number: int, shape: Build) -> Host:
        first = self._hosts_by_name.get(nic.host)
        host = Host(nic, number, first, self._device_prefix, shape, self._datapath.timebase)
        self.hosts.append(host)
        self._hosts_by_name |= {nic.name: host, nic.host: first or host}
        self._undo.callback(host.terminate)
        inner = veth_end(
            host.interface, host.ifindex, shape.mtu, addresses.host_mac(number), host.namespaces.fds["net"]
        )
        links.add_veth(self._port_end(nic.bus), inner)
        self._attach("from_host", nic.bus)
        return host
