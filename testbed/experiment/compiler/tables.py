"""A resolved scenario, as the tables that the data path reads (the data path)."""

import hashlib
from typing import Any

from testbed.experiment.compiler import faults as fault_tables
from testbed.experiment.compiler import plugins, routing
from testbed.experiment.compiler import ports as port_tables
from testbed.experiment.compiler import transports as transport_tables
from testbed.scenario.devices.switch import NicPort
from testbed.scenario.resolved import Resolved
from testbed.scenario.values.clock import NEVER, timeout_in_effect
from testbed.system.btf import Layout, assign


class Tables:
    def __init__(
        self, scenario: Resolved, layout: Layout, port_settings: dict[str, NicPort], slots: plugins.Slots
    ) -> None:
        self.scenario, self.graph, self.constants = scenario, scenario.graph, layout.constants
        self._layout, self._slots = layout, slots
        graph = scenario.graph
        self.nodes = self.table("node", len(graph.node_numbers) + 1)
        self.ports = self.table("port", len(graph.ports) + len(graph.nics) + 1)
        self.routes, self.groups = scenario.fault_plan.forwarding.table, scenario.fault_plan.forwarding.groups
        self._fill_nodes()
        for port in graph.ports.values():
            row = self.ports[port.number]
            row.random = self.seed_for(f"ecn {port.name}")
            port_tables.fill_port(row, scenario, port, port_settings, self.constants)
        self.faults = self.table("fault", len(fault_tables.rows(scenario)) + 1)
        changes = fault_tables.fill(scenario, self.faults, self.ports, self.constants, self.seed_for)
        for time, *route in scenario.fault_plan.forwarding.changes:
            changes.append((time, self.constants["CHANGE_ROUTE"], *route))
        self._changes = sorted(changes, key=lambda change: change[0])

    def table(self, struct: str, rows: int) -> Any:
        return (self._layout.struct(struct) * rows)()

    def seed_for(self, purpose: str) -> int:
        """Each use of chance has its own stream, so that adding one leaves the others as they were."""
        text = f"{self.scenario.document.seed} {purpose}"
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")

    def as_bytes(self) -> dict[str, bytes]:
        graph = self.graph
        change = self._layout.struct("change")
        engine = self._layout.struct("engine")(
            route_width=self.scenario.fault_plan.forwarding.width,
            lookahead=min((port.delay for nic in graph.nics for port in graph.ports_of(nic)), default=0),
            origin=NEVER,
            stop_at=NEVER,
            sample_interval=self.scenario.sample,
            port_count=len(graph.ports),
            change_count=len(self._changes),
        )
        return {
            "nodes": bytes(self.nodes),
            "ports": bytes(self.ports),
            **routing.as_bytes(self.scenario, self._layout, self.seed_for),
            "faults": bytes(self.faults),
            "changes": b"".join(bytes(change(*each)) for each in self._changes),
            "engine": bytes(engine),
        }

    def _fill_nodes(self) -> None:
        for name, number in self.graph.node_numbers.items():
            self.nodes[number].random = self.seed_for(f"paths {name}")
        for name, switch in self.scenario.devices.switches.items():
            node = self.nodes[self.graph.node_numbers[name]]
            port_tables.fill_buffer(node, switch, self.constants)
            node.routing, node.flowlet_gap = self.constants[f"ROUTING_{switch.routing}"], switch.flowlet_gap
        for name, nic in self.scenario.devices.nics.items():
            number, bus = self.graph.node_numbers[name], self.graph.bus_number(name)
            node, timeout = self.nodes[number], timeout_in_effect(nic.timeout)
            node.is_host, node.pools[0].size = True, nic.buffer
            assign(
                node.nic,
                bus=bus,
                first_port=next((port.number for port in self.graph.ports_of(name)), 0),
                ack_interval=timeout // 8,
                ecn_capable=nic.ecn_capable,
            )
            transport_tables.fill_nic(node.nic, self.scenario, name)
            plugins.fill_nic(node.nic, self.scenario, name, self._slots, self.constants)
            port_tables.fill_nic(node.nic, nic)
            port_tables.fill_bus(self.ports[bus], number, nic, self.constants)
