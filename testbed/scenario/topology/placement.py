"""SRv6 paths for flows that have none: each queue pair takes the emptiest shortest path that cannot deadlock."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

import networkx

from testbed.scenario.topology.graph import Graph, Routes
from testbed.scenario.traffic.flows import Flow

MOST_SWITCHES = 5  # an address has room for six uSIDs, and the last is the host's
_MOST_CANDIDATES = 256

Path = tuple[str, ...]


def place(graph: Graph, routes: Routes, flows: list[Flow]) -> None:
    """Sets each flow's `placed`. A queue pair with no path short enough is left to the routes."""
    # Only detours round dead links can close a cycle. If spreading them does, they keep to the fewest turns.
    if not _try_placing(graph, routes, flows, spread_detours=True):
        _try_placing(graph, routes, flows, spread_detours=False)


def _try_placing(graph: Graph, routes: Routes, flows: list[Flow], spread_detours: bool) -> bool:
    """Returns whether the paths are free of cycles."""
    load: Counter[tuple[str, str]] = Counter()
    waits = networkx.DiGraph()

    def fullness(path: Path) -> list[float]:
        return sorted(((load[hop] + 1) / graph.ports[":".join(hop)].rate for hop in pairwise(path)), reverse=True)

    def new_turns(path: Path) -> list[float]:
        return [sum(not waits.has_edge(*turn) for turn in pairwise(pairwise(path)))]

    def take(path: Path) -> None:
        load.update(pairwise(path))
        waits.add_edges_from(pairwise(pairwise(path)))

    def detours(flow: Flow) -> bool:
        found = next(_paths(routes, (flow.source,), flow.target), ())
        return len(found) > len(graph.some_path(flow.source, flow.target))

    for pinned in (path for flow in flows if flow.path is not None for path in flow.fixed_paths()):
        take(tuple(pinned))
    unpinned = (flow for flow in flows if flow.path is None and flow.is_rdma)
    for flow in sorted(unpinned, key=lambda flow: (detours(flow), -flow.bytes)):
        found = islice(_paths(routes, (flow.source,), flow.target), _MOST_CANDIDATES)
        candidates = [path for path in found if len(path) - 2 <= MOST_SWITCHES]
        flow.placed.clear()
        for _ in range(flow.qps if candidates else 0):
            candidates.sort(key=fullness if spread_detours or not detours(flow) else new_turns)
            take(best := next((path for path in candidates if not _closes_cycle(waits, path)), candidates[0]))
            flow.placed.append(list(best))
    return bool(networkx.is_directed_acyclic_graph(waits))


def _paths(routes: Routes, start: Path, target: str) -> Iterator[Path]:
    if start[-1] == target:
        yield start
    for peer in routes.get((start[-1], target), []):
        yield from _paths(routes, (*start, peer), target)


def _closes_cycle(waits: networkx.DiGraph, path: Path) -> bool:
    """Whether one of its links already waits, by any chain, for an earlier one."""
    hops = [hop for hop in pairwise(path[1:-1]) if hop in waits]
    return any(networkx.descendants(waits, hop).intersection(hops[:index]) for index, hop in enumerate(hops) if index)
