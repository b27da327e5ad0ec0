"""The data path once it is in the kernel: its tables, its clock and its rings."""

import ctypes
import mmap
import os
import select
import struct
import time
from pathlib import Path

from testbed.agent.datapath import crc, libbpf
from testbed.agent.datapath.plugins import Slots
from testbed.agent.datapath.timebase import Timebase
from testbed.agent.messages import STORE_SIZE_FILE, FlowJob, StartClock
from testbed.system.btf import Layout
from testbed.system.ring_buffers import Ring

RINGS = ("samples", "captures")


class Datapath:
    def __init__(self, programs: Path, timebase: Timebase, qdisc_name: str) -> None:
        self.timebase, self.qdisc_name = timebase, qdisc_name
        self._object = libbpf.Object(programs / "fabric.bpf.o")
        if (asked := programs / STORE_SIZE_FILE).exists():
            self._enlarge_store(int(asked.read_text()))
        self._object.load_qdisc("fabric", qdisc_name)
        for program in ("after_modify", "after_destroy", "on_error", "on_timeout"):
            self._object.attach_to_function(program)
        self.slots = Slots(programs, self._object)
        self.btf = self._object.btf()
        self.layout = Layout(self.btf)
        self._variables = self.layout.variables()
        described = self._object.map_property
        self._memory = mmap.mmap(described(".bss", "fd"), described(".bss", "value_size"))
        self._tables = {name: kind.from_buffer(self._memory, at) for name, (at, kind) in self._variables.items()}
        self._packets = mmap.mmap(described(".bss.packets", "fd"), described(".bss.packets", "value_size"))
        self._variables |= self.layout.variables(".bss.packets")
        self.engine, self.nodes = self._tables["engine"], self._tables["nodes"]
        concurrent = os.cpu_count() != 1
        self.rings = {name: Ring(described(name, "fd"), described(name, "max_entries"), concurrent) for name in RINGS}
        # A ring is readable whenever it has a record, but signals an edge only when it is filling up.
        self.rings_filling = select.epoll()
        for ring in self.rings.values():
            self.rings_filling.register(ring.fd, select.EPOLLIN | select.EPOLLET)
        self._key, self._plan = self.layout.struct("send_key"), self.layout.struct("send_plan")
        self._plans_fd, self._planned = described("send_plans", "fd"), set[bytes]()
        crc.fill_tables(self._tables)

    def start_clock(self, settings: StartClock) -> None:
        self.timebase.begin(settings)
        self.engine.shift = self.timebase.shift
        self.engine.epoch_ns = self.timebase.epoch_ns = time.monotonic_ns()

    def write(self, table: str, content: bytes, offset: int = 0) -> None:
        at, kind = self._variables[table]
        assert offset + len(content) <= ctypes.sizeof(kind), table
        self._memory[at + offset : at + offset + len(content)] = content

    def read(self, table: str, rows: int | None = None) -> bytes:
        at, kind = self._variables[table]
        size = ctypes.sizeof(kind) if rows is None else ctypes.sizeof(kind._type_) * rows
        return (self._packets if table == "packets" else self._memory)[at : at + size]

    def attach(self, program: str, ifindex: int) -> int:
        return libbpf.attach_ingress(self._object.program_fd(program), ifindex)

    def plan(self, flow: FlowJob, sender: int, receiver: int, qpn: int, pinned: list[int]) -> None:
        """Say which flow the packets from the sender's `qpn` belong to, and which ports they must take."""
        key = bytes(self._key(sender, receiver, qpn))
        plan = self._plan(flow.number, tuple(pinned), flow.retries is None)
        libbpf.call("bpf_map_update_elem", self._plans_fd, key, bytes(plan), 0)
        self._planned.add(key)

    def forget_plans(self) -> None:
        while self._planned:
            libbpf.call("bpf_map_delete_elem", self._plans_fd, self._planned.pop())

    def _enlarge_store(self, packets: int) -> None:
        """See bpf/core/packet_store.h. `packets` is a power of two."""
        usual = self._object.map_property("frames", "max_entries") - 1
        for table in (".bss.packets", ".bss.stamps"):
            self._object.resize(table, "value_size", self._object.map_property(table, "value_size") // usual * packets)
        self._object.resize("frames", "max_entries", packets + 1)
        self._object.begin_with(".rodata.store", struct.pack("=I", packets - 1))
