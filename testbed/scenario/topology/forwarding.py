"""Routes in the form that switches hold them: for each destination and node, a numbered group of next hops.

A next hop is a port, or a LAG, whose live cables form a group of their own. All NICs of one leaf are reached in the
same way, so their routes are worked out once.
"""

from array import array
from itertools import pairwise
from typing import NamedTuple

from testbed.scenario.topology.graph import Graph
from testbed.scenario.topology.routes import Nodes, Routes
from testbed.scenario.values.fields import Problem

# The room in the data path's tables, and its FIRST_LAG: see bpf/switch/routing.h.
MOST_CHANGES, MOST_GROUPS, MOST_NEXT_HOPS = 120_000, 16_383, 64
FIRST_LAG = 1 << 15


class Change(NamedTuple):
    time: int
    node: int
    target: int
    group: int


class Forwarding:
    """`history` has the routes from each time on. Raises Problem."""

    def __init__(self, graph: Graph, history: list[tuple[int, Routes]]) -> None:
        self._graph = graph
        self.groups: dict[tuple[int, ...], int] = {(): 0}
        """The number of each. It holds ports' numbers, and for a LAG that of its own group plus FIRST_LAG."""
        self._known: dict[tuple[str, Nodes, Nodes], int] = {}
        self.width = len(graph.node_numbers) + 1
        self.table = self._first_table(graph.routes)
        """A node's group for a destination is at destination x width + node."""
        self.changes: list[Change] = []
        current = array("H", self.table)
        for (_, old), (time, new) in pairwise([(0, graph.routes), *history]):
            if new is not old:
                self._add_changes(current, time, old, new)

    def _first_table(self, routes: Routes) -> "array[int]":
        numbers, nowhere = self._graph.node_numbers, array("H", bytes(2 * self.width))
        shared: dict[Nodes, array[int]] = {}
        table = array("H", nowhere)
        for target, number in numbers.items():
            beside = routes.neighbours[target]
            is_nic = self._graph.is_host(target)
            if is_nic and beside not in shared:
                groups = (self._group(routes, node, routes.nearer(node, target)) for node in numbers)
                shared[beside] = array("H", [0, *groups])
            table += shared[beside] if is_nic else nowhere
            for node in sorted(beside | {target}):
                table[number * self.width + numbers[node]] = self._route(routes, node, target)
        return table

    def _add_changes(self, current: "array[int]", time: int, old: Routes, new: Routes) -> None:
        numbers = self._graph.node_numbers
        rewired = {self._graph.ports[name].node for name in old.dead_ports ^ new.dead_ports}
        for node, target in new.affected_since(old, rewired):
            place, group = numbers[target] * self.width + numbers[node], self._route(new, node, target)
            if current[place] != group:
                current[place] = group
                self.changes.append(Change(time, numbers[node], numbers[target], group))
                if len(self.changes) > MOST_CHANGES:
                    raise Problem(("faults",), f"these outages change more than the limit of {MOST_CHANGES:,} routes")

    def _route(self, routes: Routes, node: str, target: str) -> int:
        # A host that has run `hairpin` sends packets to its own NIC's address out to the switch.
        is_hairpin = node == target and self._graph.is_host(node)
        return self._group(routes, node, routes.nearer(node, node) if is_hairpin else routes.next_hops(node, target))

    def _group(self, routes: Routes, node: str, peers: Nodes) -> int:
        if (key := (node, peers, routes.dead_ports)) not in self._known:
            hops: list[int] = []
            for cables in (self._graph.cables(node, peer) for peer in sorted(peers)):
                live = [port.number for port in cables if port.name not in routes.dead_ports]
                is_lag = cables[0].lag and len(cables) > 1 and not self._graph.is_host(node)
                hops += [FIRST_LAG + self._number(node, live)] if is_lag else live
            self._known[key] = self._number(node, hops)
        return self._known[key]

    def _number(self, node: str, hops: list[int]) -> int:
        if len(hops) > MOST_NEXT_HOPS:
            raise Problem(("topology",), f"{node} has {len(hops)} equal next hops, and the limit is {MOST_NEXT_HOPS}")
        if (number := self.groups.setdefault(tuple(hops), len(self.groups))) > MOST_GROUPS:
            raise Problem(("topology",), f"its routes need more than the limit of {MOST_GROUPS:,} sets of next hops")
        return number
