"""The data path once it is in the kernel: its tables, its clock and its rings."""

import ctypes
import mmap
import os
import time
from pathlib import Path

from testbed.datapath import crc, libbpf
from testbed.datapath.btf import Layout
from testbed.datapath.rings import Ring
from testbed.model.clock import Clock

RINGS = ("samples", "captures")


class Datapath:
    def __init__(self, programs: Path, qdisc_name: str) -> None:
        self.qdisc_name = qdisc_name
        self._object = libbpf.Object(programs / "fabric.bpf.o")
        self._object.load_qdisc("fabric", qdisc_name)
        self.btf = self._object.btf()
        self.layout = Layout(self.btf)
        self._variables = self.layout.variables()
        described = self._object.map_property
        self._memory = mmap.mmap(described(".bss", "fd"), described(".bss", "value_size"))
        self._tables = {name: kind.from_buffer(self._memory, at) for name, (at, kind) in self._variables.items()}
        self.engine, self.nodes, self._lanes = (self._tables[name] for name in ("engine", "nodes", "lanes"))
        concurrent = os.cpu_count() != 1
        self.rings = {name: Ring(described(name, "fd"), described(name, "max_entries"), concurrent) for name in RINGS}
        self._lane_key, self._lane_plan = self.layout.struct("lane_key"), self.layout.struct("lane_plan")
        crc.fill_tables(self._tables)

    @property
    def clock(self) -> Clock:
        return Clock(self.engine.shift, self.engine.epoch_ns)

    def start_clock(self) -> None:
        self.engine.epoch_ns = time.monotonic_ns()

    def write(self, table: str, content: bytes, offset: int = 0) -> None:
        at, kind = self._variables[table]
        assert offset + len(content) <= ctypes.sizeof(kind), table
        self._memory[at + offset : at + offset + len(content)] = content

    def awaits_acks(self) -> bool:
        """Whether any queue pair has sent something that may yet time out."""
        return any(
            lane.packets.head or lane.mid_read or 0 < (lane.highest_psn - lane.acked_psn) % (1 << 24) < 1 << 23
            for lane in self._lanes[1 : self.engine.lanes_used + 1]
            if not lane.key.responses
        )

    def read(self, table: str, rows: int | None = None) -> bytes:
        at, kind = self._variables[table]
        size = ctypes.sizeof(kind) if rows is None else ctypes.sizeof(kind._type_) * rows
        return self._memory[at : at + size]

    def attach(self, program: str, ifindex: int) -> int:
        return libbpf.attach_ingress(self._object.program_fd(program), ifindex)

    def plan_lanes(self, flow: int, sender: int, receiver: int, qpn: int, pinned: list[int]) -> None:
        """Say whose the packets from the sender's `qpn` are, and which ports they must take."""
        plan = self._lane_plan(flow, tuple(pinned))
        fd = self._object.map_property("lane_plans", "fd")
        for responses in (False, True):
            key = self._lane_key(sender, receiver, qpn, responses)
            libbpf.call("bpf_map_update_elem", fd, bytes(key), bytes(plan), 0)
