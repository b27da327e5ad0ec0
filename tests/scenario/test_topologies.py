"""Generated fabrics have the shapes that their names promise."""

import itertools
from collections import Counter

import networkx
import pytest

import testbed
from testbed.scenario.loading import resolved


def graph_of(**topology):
    return resolved(testbed.load({"topology": topology})).graph


def as_networkx(graph):
    return networkx.Graph((port.node, port.peer) for port in graph.ports.values())


def test_a_fat_tree_of_4_port_switches():
    graph = graph_of(pods=4, leaves=2, spines=2, cores=4, hosts_per_leaf=2)
    wiring = as_networkx(graph)
    assert (len(graph.hosts), len(graph.switches)) == (16, 20)
    assert {wiring.degree(switch) for switch in graph.switches} == {4}
    assert [len(list(networkx.all_shortest_paths(wiring, "h1", host))) for host in ("h2", "h3", "h16")] == [1, 2, 4]


@pytest.mark.parametrize("ratio", [3, "3:1"])
def test_oversubscription(ratio):
    ports = graph_of(spines=2, hosts_per_leaf=6, oversubscription=ratio).ports_of("leaf1")
    assert sum(port.rate for port in ports if port.peer[0] == "h") == 3 * sum(p.rate for p in ports if p.peer[0] == "s")


def test_rails_share_spines_and_planes_do_not():
    rails, planes = graph_of(leaves=4, rails=2, hosts_per_leaf=2), graph_of(planes=2, hosts_per_leaf=2)
    assert [port.peer for port in rails.ports_of("h3")] == ["leaf3", "leaf4"]
    assert [port.peer for port in planes.ports_of("h3")] == ["p1-leaf2", "p2-leaf2"]
    parts = [
        networkx.number_connected_components(as_networkx(each).subgraph(each.switches)) for each in (rails, planes)
    ]
    assert parts == [1, 2]


def test_srv6_placement_gives_each_flow_of_a_fat_trees_permutation_its_own_links():
    topology = {"pods": 4, "leaves": 2, "spines": 2, "cores": 4, "hosts_per_leaf": 2}
    workload = {"kind": "permutation", "shift": 4, "bytes": 1}
    flows = resolved(
        testbed.load({"topology": topology, "switch": {"routing": "srv6"}, "workloads": [workload]})
    ).traffic.flows
    uses = Counter(hop for flow in flows for path in flow.placed for hop in itertools.pairwise(path))
    assert (len(uses), max(uses.values())) == (16 * 6, 1)


def test_srv6_placement_leaves_no_cycle_to_warn_of():
    assert testbed.load("deadlock-bounce").warnings
    assert not testbed.load("deadlock-bounce-srv6").warnings
