"""The fabric's namespaces and veths.

All the hardware (switches, NICs and the veths that link them) is in the agent's own network namespace. A switch is no
more than its ports, as the data path does the rest. Each host has its own namespaces, with one interface that leads to
its NIC. Links are made by netlink and hosts have no shells, because Mininet's way costs half a second a node.
"""

import os
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from testbed.agent.datapath.loaded import Datapath
from testbed.agent.datapath.timebase import Timebase
from testbed.agent.fabric import rxe
from testbed.agent.fabric.netlink import Netlink, Veths, stop_checksum_offload, veth_end
from testbed.agent.fabric.rdma_netlink import RdmaNetlink
from testbed.agent.messages import Build
from testbed.scenario.topology import addresses
from testbed.system import namespaces, processes

HOST_INTERFACE, _HOST_IFINDEX = "eth0", 50
_FABRIC_MTU = 9000


def _disable_ipv6() -> None:
    """Its neighbour discovery would put stray frames on the links."""
    setting = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if setting.exists():
        setting.write_text("1")


def _quieten_ipv6() -> None:
    for name, value in (("addr_gen_mode", "1"), ("router_solicitations", "0")):
        Path("/proc/sys/net/ipv6/conf/default", name).write_text(value)


class Host:
    def __init__(self, name: str, number: int, device: str, ipv6: bool, timebase: Timebase) -> None:
        self.name, self.number, self.device, self.ipv6 = name, number, device, ipv6
        self._timebase = timebase
        self.gid_index = 0
        self._undo = ExitStack()
        self.namespaces = self._undo.enter_context(closing(namespaces.Namespaces()))
        self.address = (addresses.fabric_address_v6 if self.ipv6 else addresses.fabric_address)(self.number)
        self.namespaces.call(_quieten_ipv6 if self.ipv6 else _disable_ipv6)

    def plug_in(self, gateway_mac: bytes) -> None:
        def inside() -> None:
            socket.sethostname(self.name)
            namespaces.mount("tmpfs", "/dev/shm")
            with closing(Netlink()) as netlink:
                netlink.address_host(self.number, _HOST_IFINDEX, gateway_mac)
                if self.ipv6:
                    netlink.address_host_v6(self.number, _HOST_IFINDEX, gateway_mac)
            # Without checksum offload there is no TSO, so TCP's frames reach the NIC one by one.
            stop_checksum_offload(HOST_INTERFACE)
            self._rdma = self._undo.enter_context(closing(RdmaNetlink()))
            rxe.add(self._rdma, self.device, HOST_INTERFACE)
            self._device_index = self._rdma.index_of(self.device)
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


class Network:
    def __init__(self, datapath: Datapath, device_prefix: str) -> None:
        self.hosts: list[Host] = []
        self._hosts_by_name: dict[str, Host] = {}
        self._datapath = datapath
        self._device_prefix = device_prefix
        self._undo = ExitStack()
        self._clock_ifindex = datapath.layout.constants["CLOCK_IFINDEX"]

    def __getitem__(self, name: str) -> Host:
        return self._hosts_by_name[name]

    def ifindex(self, port: int) -> int:
        return self._datapath.layout.constants["PORT_IFINDEX"] + port

    def build(self, shape: Build) -> None:
        _disable_ipv6()
        with closing(Veths()) as veths:
            self._add_clock(veths)
            for number, (name, bus) in enumerate(shape.hosts.items(), 1):
                self._add_host(veths, name, number, bus, shape)
            for cable in shape.cables:
                veths.add(self._port_end(cable.port), self._port_end(cable.peer_port))
                self._attach("receive", cable.port)
                self._attach("receive", cable.peer_port)
            veths.bring_all_up()
        # An end that was up before its peer drops frames until the kernel has seen its carrier. Asking makes it look.
        for end in ("clock", *(f"port{n}" for n in (*(cable.port for cable in shape.cables), *shape.hosts.values()))):
            Path(f"/sys/class/net/{end}/carrier").read_bytes()

    def stop(self) -> None:
        self._undo.close()

    def wake(self) -> None:
        """Make the qdisc look at its settings again. The first call gives it its token."""
        self._waker.send(bytes(12) + b"\x88\xb5" + bytes(46))

    def _port_end(self, port: int) -> dict[str, Any]:
        return veth_end(f"port{port}", self.ifindex(port), _FABRIC_MTU, addresses.port_mac(port))

    def _attach(self, program: str, port: int) -> None:
        self._undo.callback(os.close, self._datapath.attach(program, self.ifindex(port)))

    def _add_clock(self, veths: Veths) -> None:
        inlet, outlet, mac = self._clock_ifindex, self._clock_ifindex + 1, addresses.port_mac(0)
        veths.add(veth_end("clock", inlet, _FABRIC_MTU, mac), veth_end("out", outlet, _FABRIC_MTU, mac))
        processes.run("tc", "qdisc", "add", "dev", "clock", "root", self._datapath.qdisc_name)
        self._undo.callback(processes.run, "tc", "qdisc", "delete", "dev", "clock", "root")
        self._undo.callback(os.close, self._datapath.attach("transmit", outlet))
        if os.cpu_count() != 1:
            # Frames that left the qdisc on different CPUs could overtake each other.
            cpu = min(os.sched_getaffinity(0))
            mask = f"{1 << cpu % 32:x}" + ",0" * (cpu // 32)
            Path("/sys/class/net/out/queues/rx-0/rps_cpus").write_text(mask)
        veths.bring_up(outlet)
        self._waker = self._undo.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
        self._waker.bind(("clock", 0))

    def _add_host(self, veths: Veths, name: str, number: int, bus: int, shape: Build) -> None:
        host = Host(name, number, self._device_prefix + name, shape.ipv6, self._datapath.timebase)
        self.hosts.append(host)
        self._hosts_by_name[name] = host
        self._undo.callback(host.terminate)
        inner = veth_end(
            HOST_INTERFACE, _HOST_IFINDEX, shape.mtu, addresses.host_mac(number), host.namespaces.fds["net"]
        )
        veths.add(self._port_end(bus), inner)
        self._attach("from_host", bus)
        host.plug_in(addresses.port_mac(bus))
