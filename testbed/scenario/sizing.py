"""How long a scenario may take, how often to sample it, and how much memory it needs."""

import math
from collections import Counter

from testbed.scenario.devices.card import added_round_trip
from testbed.scenario.devices.overrides import Devices
from testbed.scenario.document import Document
from testbed.scenario.topology.graph import FRAME_OVERHEAD_BYTES, Graph
from testbed.scenario.traffic.pipelines import pipelines
from testbed.scenario.traffic.sections import Traffic
from testbed.scenario.values.clock import MS, NS, SECOND, US
from testbed.scenario.values.fields import MOST_TIME
from testbed.scenario.values.units import TIME

MOST_MEMORY_MIB = 8192
USUAL_PACKETS, _MOST_PACKETS = 1 << 18, 1 << 21  # as in bpf/core/engine.h
_FRAMES_PER_SAMPLE = 5
_WAITING_PACKETS = 96  # of a queue pair in its NIC: a little over FETCH_AHEAD of bpf/nic/fetching.h
_NEW_FRAME_MEMORY = 5200  # of a full frame as rxe makes it: see engines/guest/kernel/rxe_shortcuts.c
_CONNECTX_TIMEOUTS = 16  # a little over what passes until a ConnectX has used up seven retries
_LONGEST_FOR_FLOWS = 60 * SECOND


class Sizing:
    def __init__(self, document: Document, graph: Graph, devices: Devices, traffic: Traffic) -> None:
        self._document, self._graph, self._traffic = document, graph, traffic
        self._flows = [(flow, flow.ports(graph)) for flow in traffic.flows]
        self._pipelines = pipelines(traffic.flows, graph, devices)
        self._buffers = sum(node.buffer for nodes in (devices.switches, devices.nics) for node in nodes.values())
        self._largest_window = max(nic.max_in_flight for nic in devices.nics.values())
        self._overhead = graph.header_bytes + FRAME_OVERHEAD_BYTES
        self._copies = 2 if devices.nic.recovery == "selective" else 1  # of a frame that is under way
        self._nics = devices.nics
        self._timeout = max(
            max(nic.timeout, nic.early_resend if nic.resends_early else nic.least_timeout)
            for nic in self._nics.values()
        )
        self._giving_up = max(
            _CONNECTX_TIMEOUTS * nic.timeout_for(nic.timeout) * (nic.retry_timer == "connectx")
            for nic in self._nics.values()
        )
        # With commands, or on a live fabric, any two hosts may talk, and at any speed.
        self.is_open_ended = bool(traffic.commands or not traffic.flows)
        round_trips = [graph.round_trip(ports) for _, ports in self._flows]
        round_trips = round_trips + list(graph.round_trips if self.is_open_ended else []) or [MS]
        self.shortest_round_trip, self.longest_round_trip = min(round_trips), max(round_trips)
        schedules = [workload for workload, expansion in traffic.workloads if expansion.wiring]
        self.last_start = max(
            [0, *(each.start for part in (traffic.flows, traffic.commands, schedules) for each in part)]
        )
        self._longest_schedule = max((expansion.ideal_time for _, expansion in traffic.workloads), default=0)
        waiting, in_flight = (frames * self._copies for frames in self._frames())
        # The size of the data path's store. Each queue pair may have an ACK and a CNP under way too.
        wanted = max(USUAL_PACKETS, waiting + in_flight + 2 * sum(flow.qps for flow in traffic.flows))
        self.packets = min(_power_of_two(wanted), _MOST_PACKETS)
        self.ideal_duration, self.memory_mib = self._ideal_duration(), self._memory_mib(waiting, in_flight)

    def _ideal_duration(self) -> int:
        """Roughly: the busiest port's time, the slowest queue pair's, or that of the longest chain of flows."""
        mtu = self._graph.mtu
        busy: Counter[str] = Counter()
        slow_hosts = {
            nic: fault.receive_rate
            for fault in self._document.faults
            for nic in fault.nics(self._graph)
            if fault.receive_rate
        }
        longest, chains = 0, dict[str, int]()
        for (flow, ports), pipeline in zip(self._flows, self._pipelines, strict=True):
            wire_bytes = flow.bytes + flow.packets(mtu) * self._overhead
            busy.update({port.name: port.time_for(wire_bytes) for port in ports})
            if flow.target in slow_hosts:
                busy[flow.target] += wire_bytes * 8 * SECOND // slow_hosts[flow.target]
            round_trips = math.ceil(flow.packets(mtu) / flow.qps / pipeline.packets)
            source, target, messages = self._nics[flow.source], self._nics[flow.target], flow.bytes // flow.message
            busy[f"{flow.source} sends"] += source.time_to_send(messages, flow.bytes)
            busy[f"{flow.target} takes"] += target.time_to_send(0, flow.bytes)
            longest = max(
                longest, round_trips * (self._graph.round_trip(ports) + added_round_trip(source, target, mtu))
            )
            alone = max(port.time_for(wire_bytes) for port in ports) + round_trips * self._graph.round_trip(ports)
            chains[flow.name] = alone + max((chains[name] for name in flow.after or []), default=0)
            longest = max(longest, chains[flow.name] if flow.after else 0)
            if message_rate := self._nics[flow.requester].message_rate:
                longest = max(longest, messages * SECOND // (flow.qps * message_rate))
        return max(longest, *busy.values(), self._longest_schedule, 1)

    def default_limit(self) -> int:
        faults = self._document.faults
        packets = max((flow.packets(self._graph.mtu) // flow.qps for flow, _ in self._flows), default=0)
        losses = min(1.0, sum(fault.loss or 0 for fault in faults)) * packets
        last_change = max([self.last_start, *(fault.end or 0 for fault in faults)])
        generous = last_change + 30 * self.ideal_duration + round((100 + 3 * losses) * self._timeout) + self._giving_up
        deadlines = self.last_start + sum(command.deadline for command in self._traffic.commands)
        for_flows = min(_round_up(generous), last_change + self._longest_schedule + _LONGEST_FOR_FLOWS)
        return min(max(for_flows, _round_up(max(deadlines, 1))), TIME.parse(MOST_TIME))

    def default_sample(self) -> int:
        """An interval of fewer packets would show only which of them it happened to catch."""
        first_ports = (port for host in self._graph.nics for port in self._graph.ports_of(host)[:1])
        fastest = min((port.time_for(self._graph.largest_frame) for port in first_ports), default=0)
        wanted = max((self.last_start + self.ideal_duration) // 500, _FRAMES_PER_SAMPLE * fastest)
        return max(_round_up(wanted), US if self.is_open_ended else 100 * NS)

    def _frames(self) -> tuple[float, float]:
        """The most at once: those that wait in NICs, and those in flight, for which the fabric must have room."""
        mtu = self._graph.mtu
        on_wires = sum(port.delay * port.rate for port in self._graph.ports.values()) / (8 * SECOND)
        room = (self._buffers + on_wires) / mtu
        waiting = in_flight = 0
        for (flow, _), pipeline in zip(self._flows, self._pipelines, strict=True):
            posted = min(flow.packets(mtu), flow.qps * pipeline.depth * math.ceil(pipeline.request_bytes / mtu))
            waiting += min(posted, _WAITING_PACKETS * flow.qps)
            in_flight += min(max(0, posted - _WAITING_PACKETS * flow.qps), pipeline.packets * flow.qps)
        # What selective repeat keeps need not be in the fabric. Nobody knows what commands will send.
        of_flows = in_flight if self._copies > 1 else min(in_flight, room)
        return waiting, max(of_flows, min(room, self._largest_window) * self.is_open_ended)

    def _memory_mib(self, waiting: float, in_flight: float) -> int:
        """What its kernel needs: a power of two, so that few snapshots are needed."""
        mtu, hosts = self._graph.mtu, len(self._graph.nics)
        needed = 550e6 + 1e6 * hosts + 60e3 * len(self._graph.ports)  # the first has the data path's usual tables
        needed += 1e6 * hosts * self.is_open_ended
        needed += 200 * (self.packets - USUAL_PACKETS)
        needed += 300e6 * any(fault.program for fault in self._document.faults)
        frame_memory = 2 * max(mtu, 1024) + 512  # the allocator rounds up to a power of two
        needed += waiting * min(frame_memory, _NEW_FRAME_MEMORY) + in_flight * frame_memory
        for (flow, _), pipeline in zip(self._flows, self._pipelines, strict=True):
            needed += flow.qps * (pipeline.landing_bytes + 100e3)
            needed += 20e6 * (not flow.is_own)
        needed += sum(expansion.memory_bytes for _, expansion in self._traffic.workloads)
        needed += 20e6 * len(self._traffic.commands)
        needed += max((pipeline.request_bytes for pipeline in self._pipelines), default=0)
        needed = max(needed, self._document.setup.memory or 0)
        return _power_of_two(max(1024, needed / 2**20))


def _power_of_two(least: float) -> int:
    return 1 << math.ceil(math.log2(least))


def _round_up(time: int) -> int:
    """To 1, 2 or 5 times a power of ten."""
    decade: int = 10 ** (len(str(time)) - 1)
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= time)
