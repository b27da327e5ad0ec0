"""Cyclic buffer dependencies: lossless ports that could wait for each other in a circle, and so deadlock."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from testbed.scenario.devices import priorities
from testbed.scenario.devices.overrides import Devices
from testbed.scenario.topology.graph import Graph, Port
from testbed.scenario.topology.routes import Nodes, Routes
from testbed.scenario.traffic.flows import Flow

_USUAL_DSCP = 26

Link = tuple[str, str]  # from one switch to the next
Turns = tuple[int, Nodes, Link]  # packets with this DSCP may come from these nodes, and go on by this link


class BufferDependencies:
    """Of these flows. With none, any host may send to any other."""

    def __init__(self, graph: Graph, devices: Devices, flows: list[Flow]) -> None:
        self._pinned = {(flow.dscp, tuple(path)) for flow in flows for path in flow.fixed_paths()}
        self._sources: dict[tuple[str, int], set[str]] = defaultdict(set)
        for flow in (flow for flow in flows if not flow.fixed_paths()):
            self._sources[flow.target, flow.dscp].add(flow.source)
        if not flows:
            self._sources |= {(host, _USUAL_DSCP): set(graph.nics) - {host} for host in graph.nics}
        # For a switch and a DSCP, the neighbours that it would pause, by priority.
        self._pauses: dict[tuple[str, int], dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        senders: dict[int, set[str]] = defaultdict(set, {} if flows else {_USUAL_DSCP: set(graph.nics)})
        for flow in flows:
            senders[flow.dscp].add(flow.source)
        for dscp, nics in senders.items():
            for port, priority in _arrivals(graph, devices.ports, dscp, nics):
                if all(priority in devices.ports[end].lossless for end in (port.name, port.far_end)):
                    self._pauses[port.node, dscp][priority].add(port.peer)

    def cycle(self, routes: Routes) -> list[str]:
        """The ports of one cycle under these routes, if there is any."""
        waiting: dict[int, dict[Link, set[str]]] = defaultdict(lambda: defaultdict(set))
        for dscp, senders, link in self._turns(routes):
            for priority, paused in self._pauses[link[0], dscp].items():
                waiting[priority][link] |= senders & paused
        return next(filter(None, (_find_cycle(waiting[priority]) for priority in sorted(waiting))), [])

    def _turns(self, routes: Routes) -> Iterator[Turns]:
        for dscp, path in self._pinned:
            yield from ((dscp, Nodes([before]), link) for (before, _), link in pairwise(pairwise(path)))
        # A link to or from a host is in no cycle, so the hosts of one leaf count as one destination.
        entries: dict[tuple[tuple[Nodes, ...], int], set[Nodes]] = defaultdict(set)
        for (target, dscp), sources in self._sources.items():
            entries[routes.rings(target), dscp].update(map(routes.neighbours.__getitem__, sources))
        for (rings, dscp), beside_sources in entries.items():
            first_switches = [
                next(filter(None, (beside & ring for ring in rings)), Nodes()) for beside in beside_sources
            ]
            entered, senders = Nodes().union(*first_switches), Nodes()
            for ring, nearer in pairwise(reversed(rings)):
                reached = ring & entered.union(*(routes.neighbours[switch] for switch in senders))
                for switch in reached:
                    if came_from := routes.neighbours[switch] & senders:
                        yield from ((dscp, came_from, (switch, peer)) for peer in routes.neighbours[switch] & nearer)
                senders = reached


def _arrivals(graph: Graph, settings: priorities.Settings, dscp: int, senders: set[str]) -> list[tuple[Port, int]]:
    """Each port of a switch, with each priority that it may give to what these NICs send with this DSCP.

    A port that reads the PCP takes the priority of its peer's queue, so priorities spread from switch to switch.
    """
    found: list[tuple[Port, int]] = []
    readers_of: dict[str, list[Port]] = defaultdict(list)
    for port in graph.ports.values():
        if graph.is_host(port.node) or (graph.is_host(port.peer) and port.peer not in senders):
            continue
        if not priorities.reads_pcp(port, settings):
            found.append((port, priorities.by_dscp(port, settings)[dscp]))
        elif port.peer in senders:
            found.append((port, priorities.by_dscp(graph.ports[port.far_end], settings)[dscp]))
        else:
            readers_of[port.peer].append(port)
    spread: set[tuple[str, int]] = set()
    for port, priority in found if readers_of else ():  # the list grows meanwhile
        if (port.node, priority) not in spread:
            spread.add((port.node, priority))
            found += ((reader, priority) for reader in readers_of[port.node])
    return found


def in_order(cycle: list[str]) -> list[str]:
    """The same cycle, from its first name in the alphabet."""
    first = cycle.index(min(cycle))
    return cycle[first:] + cycle[:first]


def _find_cycle(waiting: dict[Link, set[str]]) -> list[str]:
    """`waiting` has, for each link, the nodes whose links towards it may have to wait for it."""
    while True:  # a link that no other waits for is in no cycle
        senders_to: dict[str, set[str]] = defaultdict(set)
        for node, peer in waiting:
            senders_to[peer].add(node)
        left = {link: kept for link, nodes in waiting.items() if (kept := nodes & senders_to[link[0]])}
        if len(left) == len(waiting):
            break
        waiting = left
    if not left:
        return []
    walk = [min(left)]
    while (link := (min(left[walk[-1]]), walk[-1][0])) not in walk:
        walk.append(link)
    return in_order([f"{node}:{peer}" for node, peer in reversed(walk[walk.index(link) :])])
