"""The data path's tables after a run, as the sections of result.json."""

import ctypes
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from testbed.experiment.compiler import faults as fault_tables
from testbed.results import routes
from testbed.scenario.counters import names
from testbed.scenario.faults import Fault
from testbed.scenario.resolved import Resolved
from testbed.scenario.traffic.flows import Flow
from testbed.scenario.values.clock import NEVER, US
from testbed.system.btf import Layout, as_dict
from testbed.system.channel import Message

MANAGEMENT_QPN = 1  # as in bpf/core/wire.h
_TABLES = {"nodes": "node", "ports": "port", "lanes": "lane", "packets": "packet", "faults": "fault", "groups": "group"}


def microseconds(time: float) -> float:
    return round(time / US, 3)


def pair_name(host: str, qpn: int) -> str:
    return f"QP {qpn} of {host}"


@dataclass
class Launched:
    """A flow whose start counts from `base`. It is stalled unless it ends by `cut_off`."""

    number: int
    flow: Flow
    base: int
    cut_off: int = NEVER
    outcome: Message = field(default_factory=dict)


class Readout:
    def __init__(self, scenario: Resolved, layout: Layout, state: Message) -> None:
        self.scenario, self.graph = scenario, scenario.graph
        self._state = state
        tables = {}
        for name, struct in _TABLES.items():
            row = layout.struct(struct)
            tables[name] = (row * (len(state[name]) // ctypes.sizeof(row))).from_buffer_copy(state[name])
        self.nodes, self.ports, self._faults = tables["nodes"], tables["ports"], tables["faults"]
        self._groups, self._routes_per_node = tables["groups"], layout.constants["MAX_NODES"]
        self.engine = layout.struct("engine").from_buffer_copy(state["engine"])
        if not self.engine.stopped:
            self.engine.now = max(self.engine.now, self.engine.origin + state["time"])
        self.duration: int = self.engine.now - self.engine.origin
        self.rxe: dict[str, dict[str, int]] = state["rxe"]
        self.kernel_warnings: list[str] = state["kernel_warnings"]
        in_use, pause = layout.constants["IN_USE"], layout.constants["PAUSE"]
        in_fabric = [packet for packet in tables["packets"] if packet.flags & (in_use | pause) == in_use]
        # What a sender keeps is a copy. What a receiver holds has arrived.
        self.held = [packet for packet in in_fabric if not packet.keeping]
        self.awaiting_order = [packet for packet in in_fabric if packet.keeping == layout.constants["HELD"]]
        self._names = {port.number: port.name for port in self.graph.ports.values()}
        self._names |= {self.graph.bus_number(host): host for host in self.graph.hosts}
        self._lanes_of: dict[int, list[Any]] = defaultdict(list)
        for lane in tables["lanes"][1:]:
            self._lanes_of[lane.plan.flow].append(lane)

    def port_section(self) -> Message:
        section = {}
        for name, port in self.graph.ports.items():
            row = self.ports[port.number]
            counters: Message = as_dict(row.count)
            still_paused = self.engine.now - row.paused_since if row.paused else 0
            counters["paused_us"] = microseconds(row.count.paused_time + still_paused)
            section[name] = {key: counters[key] for key in names("ports")}
        return section

    def queue_section(self) -> Message:
        """Only the priorities that a port used."""
        waiting: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        for packet in self.held:
            if packet.out_port and packet.in_port:
                waiting[packet.out_port, packet.priority][self._names[packet.in_port]] += packet.length
        section: Message = {}
        for name, port in self.graph.ports.items():
            row, section[name] = self.ports[port.number], {}
            for priority, (egress, ingress) in enumerate(zip(row.egress, row.ingress, strict=True)):
                counters: Message = as_dict(egress.count) | as_dict(ingress.count)
                if not any(counters.values()):
                    continue
                still_paused = self.engine.now - egress.pause_changed if row.paused >> priority & 1 else 0
                lossless = bool(row.set.lossless >> priority & 1)
                counters |= {
                    "paused_us": microseconds(egress.count.paused_time + still_paused),
                    "paused_at_end_us": microseconds(still_paused),
                    "held_at_end": dict(sorted(waiting[port.number, priority].items())),
                    "lossless": lossless,
                    "headroom_bytes": row.set.headroom * lossless,
                    "paused_because_of": self._names.get(ingress.blamed_port),
                }
                section[name][str(priority)] = {key: counters[key] for key in names("queues")}
        return section

    def host_section(self) -> Message:
        section = {}
        for host in self.graph.hosts:
            rxe = self.rxe[host]
            counters = as_dict(self.nodes[self.graph.node_numbers[host]].count) | {
                "no_route_drops": self.ports[self.graph.bus_number(host)].count.no_route_drops,
                "out_of_sequence": rxe["out_of_seq_request"],
                "packet_seq_err": rxe["rcvd_seq_err"],
            }
            section[host] = {key: counters[key] for key in names("hosts") if key in counters} | rxe
        return section

    def pool_section(self) -> Message:
        section = {}
        for switch in self.graph.switches:
            node = self.nodes[self.graph.node_numbers[switch]]
            pools = zip(("lossless", "lossy") if node.lossy_pool else ("shared",), node.pools, strict=False)
            section[switch] = {
                name: {"size_bytes": pool.size, "used_bytes": pool.used, "peak_bytes": pool.peak}
                for name, pool in pools
            }
        return section

    def route_section(self) -> Message:
        """As the switches' tables stand now."""
        table, numbers = memoryview(self._state["routes"]).cast("H"), self.graph.node_numbers
        peers = {port.number: port.peer for port in self.graph.ports.values()}
        next_hops = [[peers[port] for port in group.ports[: group.size]] for group in self._groups]
        return routes.section(
            self.graph, lambda switch, host: next_hops[table[numbers[switch] * self._routes_per_node + numbers[host]]]
        )

    def fault_section(self) -> list[Message]:
        faults, maps = self.scenario.document.faults, dict(self._state["maps"])
        hits: Counter[int] = Counter()
        for number, (index, _, _) in enumerate(fault_tables.rows(self.scenario), 1):
            hits[index] += self._faults[number].hits
        return [
            {"kind": fault.kind, "at": fault.target, "hits": hits[index], "start_us": microseconds(fault.start)}
            | ({} if fault.end is None else {"end_us": microseconds(fault.end)})
            | ({"rerouted": self._rerouted(fault)} if fault.down else {})
            | ({"maps": maps[index]} if index in maps else {})
            for index, fault in enumerate(faults)
        ]

    def withdrawn_ports(self) -> set[str]:
        """Those that routing gave up at some time."""
        faults = self.scenario.document.faults
        return {port for fault in faults if fault.down and self._rerouted(fault) for port in fault.ports(self.graph)}

    def _rerouted(self, fault: Fault) -> bool:
        """Whether the routes left the link during the run. Then it has had its effect, even with no hits."""
        delay = self.scenario.document.switch.reroute
        return delay is not None and fault.start + delay < min(self.duration, fault.end or NEVER)

    def queue_pair_section(self) -> list[Message]:
        """Those of commands, each for the data that it sent. rdma_cm's own talk is left out."""
        hosts, pairs = self.graph.hosts, defaultdict(list)
        for lane in self._lanes_of[0]:
            if lane.key.qpn != MANAGEMENT_QPN:
                pairs[hosts[getattr(lane.key, "from") - 1], hosts[lane.key.to - 1], lane.key.qpn].append(lane)
        return [
            {"name": pair_name(source, qpn), "from": source, "to": target, "qpn": qpn, **self._traces(lanes, lanes)}
            for (source, target, qpn), lanes in pairs.items()
            if any(lane.count.sent_packets or lane.count.injected_drops for lane in lanes)
        ]

    def describe_flow(self, launched: Launched) -> Message:
        flow, lanes, outcome = launched.flow, self._lanes_of[launched.number], launched.outcome
        source = self.graph.node_numbers[flow.source]
        data = [lane for lane in lanes if getattr(lane.key, "from") == source and lane.has_data]
        end = self._end(launched)
        status = "stalled" if end is None else "failed" if outcome["problem"] else "ok"
        elapsed = max(1, (min(self.duration, launched.cut_off) if end is None else end) - launched.base - flow.start)
        arrived = outcome.get("arrived", sum(lane.count.arrived_bytes for lane in data))
        delivered = flow.bytes if status == "ok" else min(flow.bytes, arrived)
        described: Message = {"name": flow.name, "from": flow.source, "to": flow.target, "status": status}
        if status == "failed":
            described["error"] = outcome["problem"]
        described |= {"bytes": flow.bytes, "delivered_bytes": delivered}
        described["start_us"] = microseconds(launched.base + flow.start)
        if status == "ok":
            described["fct_us"] = microseconds(elapsed)
        reported = outcome.get("reported_gbps") if status == "ok" else None
        described["goodput_gbps"] = round(reported or delivered * 8000 / elapsed, 3)
        return described | {"dscp": flow.dscp} | self._traces(lanes, data)

    def _traces(self, lanes: list[Any], data: list[Any]) -> Message:
        """What the fabric saw of some lanes. `data` are those whose way and DSCP matter."""
        totals: Counter[str] = Counter()
        for lane in lanes:
            totals.update(as_dict(lane.count))
        paths = {tuple(self._names[port] for port in lane.route if port) for lane in data}
        return {
            **{key: totals[key] for key in names("flows")},
            **({"dscp": data[0].dscp} if data else {}),
            "paths": [list(path) for path in sorted(paths)],
            "lost_on": sorted({self._names[lane.lost_at] for lane in lanes if lane.lost_at}),
        }

    def _end(self, launched: Launched) -> int | None:
        end: int | None = launched.outcome.get("end")
        return end if end is not None and end <= launched.cut_off else None
