"""What findings are drawn from: counters, the wiring, and each port's settings. Never the list of faults."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from testbed.scenario.counters import OTHER_DROPS
from testbed.scenario.devices.nic import Nic
from testbed.scenario.devices.overrides import Devices
from testbed.scenario.devices.priorities import along
from testbed.scenario.devices.switch import NicPort, Switch
from testbed.scenario.result_types import DcbxResult, Finding, FindingKind, FlowResult, QueuePairResult, Sender
from testbed.scenario.topology.graph import Graph
from testbed.scenario.values.clock import US
from testbed.scenario.values.units import TIME

Queue = tuple[str, str]  # a port, and a priority as the result spells it
_LOSSES = ("buffer_drops", *OTHER_DROPS, "trimmed", "damaged")


@dataclass(frozen=True)
class Evidence:
    graph: Graph
    settings: dict[str, NicPort]
    switch: Switch
    devices: Devices
    switches: dict[str, Switch]
    nics: dict[str, Nic]
    withdrawn: set[str]  # ports that routing gave up
    flows: list[FlowResult]
    queue_pairs: list[QueuePairResult]
    ports: dict[str, dict[str, Any]]
    queues: dict[str, dict[str, dict[str, Any]]]
    hosts: dict[str, dict[str, Any]]
    dcbx: dict[str, DcbxResult]
    duration_us: float
    has_stock_rxe: bool = False
    reads: frozenset[str] = frozenset()  # the flows whose verb is READ
    plugin_faults: dict[tuple[str, str], dict[str, int]] = field(default_factory=dict)  # by NIC and plug-in

    @property
    def senders(self) -> list[Sender]:
        """The flows, and the queue pairs of commands. Only flows have a goodput."""
        return [*self.flows, *self.queue_pairs]

    @cached_property
    def lost_nothing(self) -> bool:
        """Whether no packet at all was dropped, trimmed or damaged."""
        ports = any(port[name] for port in self.ports.values() for name in _LOSSES)
        return not ports and not any(host["no_route_drops"] or host["reorder_drops"] for host in self.hosts.values())

    def flows_by(self, ports: Iterable[str]) -> list[FlowResult]:
        """Those that left by any of these ports, in their order."""
        return [self.flows[at] for at in sorted({at for port in ports for at in self._flows_at.get(port, ())})]

    @cached_property
    def _flows_at(self) -> dict[str, set[int]]:
        places: dict[str, set[int]] = {}
        for at, flow in enumerate(self.flows):
            for port in (port for path in flow.paths for port in path):
                places.setdefault(port, set()).add(at)
        return places

    def requester_of(self, sender: Sender) -> str:
        return sender.target if sender.name in self.reads else sender.source

    def each_queue(self) -> Iterator[tuple[Queue, dict[str, Any]]]:
        for port, priorities in self.queues.items():
            for priority, counters in priorities.items():
                yield (port, priority), counters

    def queue(self, port: str, priority: str) -> dict[str, Any]:
        return self.queues.get(port, {}).get(priority, {})

    def priorities(self, paths: list[list[str]], dscp: int) -> Iterator[tuple[str, int, int]]:
        """Each port of these paths, with a packet's priority as it leaves, and as it arrives at the far end."""
        ports = self.graph.ports
        for path in paths:
            found = along((ports[name] for name in path), ports, self.settings, dscp)
            yield from ((name, *both) for name, both in zip(path, found, strict=True))

    def far_end(self, port: str) -> str:
        return self.graph.ports[port].far_end


def finding(kind: FindingKind, ports: Iterable[str], text: str, alarm: bool = True, flow: str | None = None) -> Finding:
    return Finding(kind=kind, alarm=alarm, ports=list(ports), flow=flow, text=text)


def listed(names: Iterable[str], most: int = 6) -> str:
    items = list(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def span(microseconds: float) -> str:
    return TIME.rounded(microseconds * US)


def slowness(host: dict[str, Any]) -> str:
    """How a host with these counters held its NIC up."""
    stopped = [f"took no packets for {span(host['host_stopped_us'])}"] if host["host_stopped_us"] else []
    slow = ["took packets more slowly than they arrived"] if host["host_limited_packets"] or not stopped else []
    return listed([*stopped, *slow])
