"""The data path's tables after a run, as the sections of result.json."""

import ctypes
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

from testbed.agent.messages import State
from testbed.experiment.compiler import faults as fault_tables
from testbed.experiment.measuring.tallies import Freed, Tally
from testbed.results import routes
from testbed.scenario.counters import names
from testbed.scenario.faults import Fault
from testbed.scenario.resolved import Resolved
from testbed.scenario.result_types import FaultResult
from testbed.scenario.topology import rerouting
from testbed.scenario.topology.forwarding import FIRST_LAG
from testbed.scenario.values.clock import microseconds
from testbed.system.btf import Layout, as_dict

Section = dict[str, Any]


class Readout:
    def __init__(self, scenario: Resolved, layout: Layout, state: State, freed: Freed, just_freed: set[int]) -> None:
        self.scenario, self.graph, self._layout, self._state = scenario, scenario.graph, layout, state
        self.nodes, self.ports = self.table("nodes", "node"), self.table("ports", "port")
        self.engine = self.table("engine", "engine")[0]
        if not self.engine.stopped:
            self.engine.now = max(self.engine.now, self.engine.origin + state.time)
        self.duration: int = self.engine.now - self.engine.origin
        self.rxe, self.kernel_warnings = state.rxe_counters, state.kernel_warnings
        in_use, pause = layout.constants["IN_USE"], layout.constants["PAUSE"]
        in_fabric = [packet for packet in self.table("packets", "packet") if packet.flags & (in_use | pause) == in_use]
        # What a sender keeps is a copy. What a receiver holds has arrived.
        self.held = [packet for packet in in_fabric if not packet.keeping]
        self.awaiting_order = [packet for packet in in_fabric if packet.keeping == layout.constants["HELD"]]
        self.send_states = [each.totals for each in self.table("send_states", "send_state") if each.totals.serial]
        # On the native engine, a state may have been freed while the tables were read.
        unfreed = [Tally.of(totals) for totals in self.send_states if totals.serial not in just_freed]
        self.tallies = sorted([*freed.tallies.values(), *unfreed], key=lambda tally: tally.serial)
        self.port_names = {port.number: port.name for port in self.graph.ports.values()}
        self.port_names |= {self.graph.bus_number(host): host for host in self.graph.nics}

    def table(self, name: str, struct: str) -> Any:
        content, row = self._state.tables[name], self._layout.struct(struct)
        return (row * (len(content) // ctypes.sizeof(row))).from_buffer_copy(content)

    def port_section(self) -> Section:
        section = {}
        for name, port in self.graph.ports.items():
            row = self.ports[port.number]
            counters: Section = as_dict(row.count)
            still_paused = self.engine.now - row.paused_since if row.paused else 0
            counters["paused_us"] = microseconds(row.count.paused_time + still_paused)
            section[name] = {key: counters[key] for key in names("ports")}
        return section

    def queue_section(self) -> Section:
        """Only the priorities that a port used."""
        waiting: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        for packet in self.held:
            if packet.out_port and packet.in_port:
                waiting[packet.out_port, packet.priority][self.port_names[packet.in_port]] += packet.length
        section: Section = {}
        for name, port in self.graph.ports.items():
            row, section[name] = self.ports[port.number], {}
            for priority, (egress, ingress) in enumerate(zip(row.egress, row.ingress, strict=True)):
                if not (bytes(egress.count) + bytes(ingress.count)).strip(b"\0"):
                    continue
                counters: Section = as_dict(egress.count) | as_dict(ingress.count)
                still_paused = self.engine.now - egress.pause_changed if row.paused >> priority & 1 else 0
                lossless = bool(row.set.lossless >> priority & 1)
                counters |= {
                    "paused_us": microseconds(egress.count.paused_time + still_paused),
                    "paused_at_end_us": microseconds(still_paused),
                    "held_at_end": dict(sorted(waiting[port.number, priority].items())),
                    "lossless": lossless,
                    "headroom_bytes": row.set.headroom * lossless,
                    "paused_because_of": self.port_names.get(ingress.blamed_port),
                }
                section[name][str(priority)] = {key: counters[key] for key in names("queues")}
        return section

    def host_section(self) -> Section:
        section = {}
        for host in self.graph.nics:
            rxe, bus = self.rxe[host], self.ports[self.graph.bus_number(host)]
            count = self.nodes[self.graph.node_numbers[host]].count
            still_stopped = self.engine.now - bus.paused_since if bus.halted else 0
            counters: Section = as_dict(count) | {
                "host_stopped_us": microseconds(count.host_stopped_time + still_stopped),
                "no_route_drops": bus.count.no_route_drops,
                "out_of_sequence": rxe["out_of_seq_request"],
                "packet_seq_err": rxe["rcvd_seq_err"],
            }
            section[host] = {key: counters[key] for key in names("hosts") if key in counters} | rxe
        return section

    def pool_section(self) -> Section:
        """Of a buffer in slices, the slice in which each pool was fullest."""
        section, constants = {}, self._layout.constants
        for switch, settings in self.scenario.devices.switches.items():
            node = self.nodes[self.graph.node_numbers[switch]]
            kinds = (
                {"lossless": "POOL_LOSSLESS", "lossy": "POOL_LOSSY"} if node.lossy_pool else {"shared": "POOL_LOSSLESS"}
            )
            kinds |= {"headroom": "POOL_HEADROOM"} if settings.headroom_pool else {}
            pools = {
                name: max(node.pools[constants[kind] :: constants["POOLS_PER_SLICE"]], key=lambda pool: pool.peak)
                for name, kind in kinds.items()
            }
            section[switch] = {
                name: {"size_bytes": pool.size, "used_bytes": pool.used, "peak_bytes": pool.peak}
                for name, pool in pools.items()
            }
        return section

    def route_section(self) -> Section:
        """As the switches' tables stand now."""
        table, numbers = memoryview(self._state.tables["routes"]).cast("H"), self.graph.node_numbers
        groups = [group.ports[: group.size] for group in self.table("groups", "group")]
        # A next hop goes by its port's name, less the switch's own. A LAG is listed as its live cables.
        names = {port.number: [port.name.partition(":")[2]] for port in self.graph.ports.values()}

        def named(group: int) -> list[str]:
            return [name for hop in groups[group] for name in names.get(hop) or named(hop - FIRST_LAG)]

        next_hops, width = list(map(named, range(len(groups)))), self.engine.route_width
        return routes.section(self.graph, lambda switch, nic: next_hops[table[numbers[nic] * width + numbers[switch]]])

    def fault_section(self) -> list[FaultResult]:
        rows = self.table("faults", "fault")
        hits: Counter[int] = Counter()
        for number, (index, _, _) in enumerate(fault_tables.rows(self.scenario), 1):
            hits[index] += rows[number].hits
        return [
            FaultResult(
                kind=fault.kind,
                at=fault.target,
                hits=hits[index],
                start_us=microseconds(fault.start),
                end_us=None if fault.end is None else microseconds(fault.end),
                rerouted=self._rerouted(fault) if fault.down else None,
                maps=self._state.maps.get(str(index)),
            )
            for index, fault in enumerate(self.scenario.document.faults)
        ]

    def withdrawn_ports(self, since: int) -> set[str]:
        """Those that routing had given up at some time since then."""
        return {port for each in self._withdrawals if each.end > since for port in each.link}

    def _rerouted(self, fault: Fault) -> bool:
        """Whether the routes left its link while it was on. Then it has had its effect, even with no hits."""
        links = fault.links(self.graph)
        return any(
            link in links and max(start, fault.start) < min(end, fault.until, self.duration)
            for start, end, link in self._withdrawals
        )

    @cached_property
    def _withdrawals(self) -> list[rerouting.Withdrawal]:
        document = self.scenario.document
        planned = rerouting.withdrawals(self.graph, document.faults, document.switch.reroute)
        return [each for each in planned if each.start < self.duration]
