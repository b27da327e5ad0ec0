"""The `routes` section of a result."""

from collections.abc import Callable
from typing import Any

from testbed.scenario.topology.graph import Graph


def section(graph: Graph, next_hops: Callable[[str, str], list[str]]) -> dict[str, list[dict[str, Any]]]:
    """For each switch, the NICs of its network that share their next hops. Those with none cannot be reached."""
    described = {}
    for switch in graph.switches:
        sharing: dict[tuple[str, ...], list[str]] = {}
        network = graph.network_of(switch)
        for nic in graph.nics.values():
            if nic.network == network:
                sharing.setdefault(tuple(next_hops(switch, nic.name)), []).append(nic.name)
        described[switch] = [{"to": hosts, "via": list(via)} for via, hosts in sharing.items()]
    return described
