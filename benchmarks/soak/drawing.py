"""Random scenarios. Together they have every pair of profile, topology, recovery, verb and two overlapping faults.

All else is drawn freely. They share a few topologies, as each new one needs a snapshot.
"""

import functools
import random
from itertools import permutations
from typing import Any

import testbed
from benchmarks.soak import pairs
from testbed.scenario.devices import models
from testbed.scenario.devices.profiles import PROFILES
from testbed.scenario.loading import resolved
from testbed.scenario.plugins import choice
from testbed.scenario.topology.graph import Graph

Keys = dict[str, Any]
_RING = [["h1", "s1"], ["h2", "s2"], ["h3", "s3"], ["s1", "s2"], ["s2", "s3"], ["s3", "s1"]]
_CHAIN = [["h1", "s1"], ["h2", "s1"], ["s1", "s2"], ["s2", "s3"], ["s3", "h3"], ["s2", "h4"]]
TOPOLOGIES: list[Keys] = [
    {"leaves": 2},
    {"leaves": 1, "hosts_per_leaf": 4},
    {"leaves": 2, "spines": 2, "hosts_per_leaf": 2},
    {"leaves": 2, "spines": 4, "hosts_per_leaf": 4},
    {"leaves": 3, "spines": 2, "hosts_per_leaf": 1, "mtu": 1024},
    {"leaves": 2, "spines": 2, "hosts_per_leaf": 2, "ip": 6, "mtu": 1024},
    {"pods": 2, "leaves": 2, "spines": 2, "hosts_per_leaf": 1},
    {"planes": 2, "leaves": 2, "hosts_per_leaf": 2},
    {"rails": 2, "leaves": 2, "hosts_per_leaf": 3, "mtu": 512},
    {"hosts": ["h1", "h2", "h3"], "switches": ["s1", "s2", "s3"], "links": _RING},
    {"hosts": ["h1", "h2", "h3", "h4"], "switches": ["s1", "s2", "s3"], "links": _CHAIN, "mtu": 2048},
    {"hosts": ["h1", "h2"], "links": [["h1", "h2"]], "mtu": 256},
    {"nics": 2, "spines": 2, "hosts_per_leaf": 3, "networks": {"front": {"rate": "25G"}}},
    {"nics": 2, "spines": 1, "hosts_per_leaf": 2, "cables": 2, "lag": True, "ip": 6},
    {"leaves": 2, "spines": 2, "hosts_per_leaf": 2, "cables": 3},
]
CONTROLS, BALANCERS = (list(choice.bundled(role)) for role in choice.ROLES)
ROUTINGS = ["flowlet", "adaptive", "spray", "srv6", "drill", "conweave"]
MODELS = {kind: list(models.bundled(kind)) for kind in ("nic", "switch")}
_PACKETS = 1200  # of a scenario, roughly


_FAULTS = (
    *("loss", "blackout", "duplicate", "drop", "mark", "corrupt", "ber", "down", "cut", "flap", "mtu"),
    *("receive_rate", "pause_forever"),
)
FACTORS: dict[str, list[Any]] = {
    "profile": list(PROFILES),
    "topology": list(range(len(TOPOLOGIES))),
    "recovery": ["go-back-n", "selective"],
    "verb": ["write", "read", "send"],
    "fault": [None, *_FAULTS],
    "second fault": [None, *_FAULTS],
}


def is_possible(row: pairs.Row) -> bool:
    """Trimming needs selective repeat."""
    return not (row.get("profile") in ("mrc-like", "uec-like") and row.get("recovery") == "go-back-n")


@functools.cache
def plan() -> list[pairs.Row]:
    return pairs.covering(FACTORS, is_possible)


def scenario(seed: int) -> Keys:
    """The first valid one that the seed gives, for its row of the plan."""
    draw = _Draw(seed)
    while True:
        try:
            testbed.load(written := draw.scenario(plan()[seed % len(plan())]) | {"seed": seed})
        except testbed.InputError:
            continue
        return written


class _Draw(random.Random):
    def some(self, chance: float, **choices: list[Any]) -> Keys:
        return {key: self.choice(values) for key, values in choices.items() if self.random() < chance}

    def scenario(self, row: Keys) -> Keys:
        shape = TOPOLOGIES[row["topology"]]
        topology = shape | self.some(0.4, rate=["10G", "25G", "400G"], delay=["0", "200ns", "3us", "10us"])
        if "leaves" in shape:
            topology |= self.some(0.25, uplink_rate=["25G", "50G", "400G"])
        graph = resolved(testbed.load({"topology": topology})).graph
        flows, nic = self.flows(graph), self.nic(row["recovery"])
        flows[0] |= {"verb": row["verb"], "start": 0}
        # Both faults act on the first flow at one place, and all faults are on together from 20 us to 23 us.
        hop = self.choice(graph.ports_along(graph.some_path(flows[0]["from"], flows[0]["to"])))
        port = self.choice(graph.cables(hop.node, hop.peer)).name
        faults = [self.fault(kind, graph, flows, port) for kind in (row["fault"], row["second fault"]) if kind]
        return {
            "profile": row["profile"],
            "limit": "1s",
            "topology": topology,
            "switch": self.switch(),
            "nic": nic,
            "overrides": self.overrides(graph),
            "flows": flows,
            "workloads": [self.workload(graph)] if self.random() < 0.3 else [],
            "faults": faults,
            **self.some(0.4, capture=[[port]], sample=["1us", "50us"]),
        }

    def switch(self) -> Keys:
        """Static thresholds are small enough that all ports together fit the smallest pool."""
        threshold: Keys = self.choice(
            [{}, {"alpha": "1/64"}, {"alpha": 1}, {"xoff": "8KB"}, {"xoff": "12KB", "xon": 0}]
        )
        pfc = threshold | self.some(0.3, priorities=[[3, 4], [0, 3]], quanta=[2000, 20_000])
        ecn = [False, {"kmin": "5KB", "kmax": "40KB", "pmax": "50%"}, {"kmin": 0, "kmax": 0}]
        classes = [{3: {"weight": 70}, 0: {"weight": 30}}, {3: {"strict": True}}, {3: {"reserve": "9KB"}}]
        pools = [{"lossless": "250KB", "lossy": "50KB"}]
        hardware = self.some(0.3, model=MODELS["switch"]) or (
            self.some(0.5, buffer=["300KB", "1MB"])
            | self.some(0.15, pools=pools, latency=["400ns"], cut_through=[True], cell=[256])
        )
        return (
            hardware
            | self.some(0.5, pfc=[pfc, pfc, pfc, False], ecn=ecn, routing=ROUTINGS)
            | self.some(0.3, classes=classes, reroute=["0", "20us"])
            | self.some(0.15, dscp_map=["sonic", {26: 3, 34: 4}], dcbx=["on"], flowlet_gap=["2us"], credits=["20KB"])
            | self.some(0.15, watchdog=[True, {"detect": "20us", "restore": "20us"}], trim=["20KB"])
            | self.some(0.15, hash=[{"seed": 7}, {"fields": ["dst_qp"]}])
            | self.choice([{}] * 8 + [{"vlan": 5}, {"vlan": 5, "trust": "pcp"}])
        )

    def nic(self, recovery: str) -> Keys:
        """DCQCN keeps a rate at which any flow ends within the limit, however hard it is marked."""
        nic = self.some(0.7, congestion_control=["none", *CONTROLS])
        if self.random() < 0.3:  # a few of a real card's own timeouts would outlast the limit
            nic |= {"model": self.choice(MODELS["nic"]), "least_timeout": "2ms"}
        if nic.get("congestion_control", "dcqcn") == "dcqcn":
            nic["dcqcn"] = {"preset": self.choice(["mlx5", "mlx5", "paper", "hpcc"]), "min_rate": "500M"}
        return (
            nic
            | {"recovery": recovery, "retries": self.choice(["forever"] * 9 + [3])}
            | self.some(0.3, ack_every=[1, 3, 66], timeout=["130us", "4ms"])
            | self.some(0.4 * (recovery == "selective"), paths=[2, 16], load_balancer=BALANCERS)
            | self.some(0.1, reorder_buffer=["20KB"], reorder_window=["2us"], window=["10KB"], ecn_capable=[False])
            | self.some(0.1, roce=["v1"])
        )

    def overrides(self, graph: Graph) -> Keys:
        changes = {name: {"ecn": {"kmin": "1KB", "kmax": "9KB"}} for name in graph.switches}
        changes |= {name: {"congestion_control": "none"} for name in graph.nics}  # type: ignore[dict-item]
        return dict(self.sample(list(changes.items()), self.choice([0, 0, 0, 1, 2])))

    def flows(self, graph: Graph) -> list[Keys]:
        count, hot_spot, flows = self.choice([1, 2, 3, 4, 8]), self.choice(list(graph.nics)), []
        for number in range(count):
            target = hot_spot if self.random() < 0.7 else self.choice(list(graph.nics))
            source = self.choice([nic for nic in graph.nics if (nic, target) in graph.routes])
            message = self.choice([1, 100, graph.mtu, graph.mtu + 1, 20_000, *[1 << 20] * 5])
            most = _PACKETS // count * min(message, graph.mtu)
            size = self.choice([self.randint(1, most), self.randint(most // 2, most), self.randint(1, most // 20)])
            flow = {"name": f"f{number}", "from": source, "to": target, "bytes": size, "message": message}
            flow |= self.some(0.4, verb=["read", "send"], qps=[2, 3, 8], start=["1us", "30us", "200us"])
            flow |= self.some(0.15, dscp=[0, 3, 34], in_flight=[1, 4], path=[graph.some_path(source, target)[1:-1]])
            flows.append(flow)
        return flows

    def workload(self, graph: Graph) -> Keys:
        size = 4 * self.randint(2, 5 * graph.mtu)
        choices: list[Keys] = [
            {"kind": "incast", "to": self.choice(graph.hosts), "bytes": 2 * size},
            {"kind": "permutation", "bytes": 2 * size},
            {"kind": "all-to-all", "bytes": size // 2},
            {"kind": "poisson", "cdf": [[1, 0], [size, 100]], "load": "60%", "flows": 20},
            {"kind": "all-reduce", "bytes": size, "algorithm": self.choice(["ring", "tree"])},
            {"kind": self.choice(["all-gather", "reduce-scatter"]), "bytes": size},
        ]
        return self.choice(choices) | self.some(0.2, qps=[2], start=["10us"])

    def fault(self, kind: str, graph: Graph, flows: list[Keys], port: str) -> Keys:
        packet = {"flow": flows[0]["name"], "psn": self.choice([0, 1, 7, 40])}
        for_a_while = {"start": f"{self.choice([0, 5, 20])}us", "end": f"{self.choice([23, 60, 300])}us"}
        if kind == "cut":
            return self.cut(graph, flows, port) | {"start": for_a_while["start"]}
        if kind in ("receive_rate", "pause_forever"):
            slow = {kind: self.choice(["5G", "20G"]) if kind == "receive_rate" else True}
            return {"host": flows[0]["to"]} | slow | for_a_while
        kinds: dict[str, Keys] = {
            "loss": {"loss": self.choice(["0.1%", "1%", "3%"])} | self.some(0.3, burst=[4], only=["roce"]),
            "blackout": {"loss": "100%"} | for_a_while,
            "duplicate": {"duplicate": self.choice(["1%", "20%", "50%"])},
            **{each: {each: packet} for each in ("drop", "mark", "corrupt")},
            "ber": {"ber": self.choice([1e-5, 6e-4])},
            "down": {"down": True} | for_a_while,
            "flap": {"flap": {"down": "4us", "up": "30us"}} | for_a_while,
            "mtu": {"mtu": 200} | for_a_while,
        }
        switches = [{"switch": node} for node in port.split(":") if node in graph.switches]
        return self.choice([{"port": port}, {"link": port}, *switches[:1]]) | kinds[kind]

    def cut(self, graph: Graph, flows: list[Keys], port: str) -> Keys:
        """A link that dies for good, if that cuts no NIC off from another. Otherwise it comes back late."""
        routes = graph.routes_without([port, graph.ports[port].far_end])
        joined = (pair for pair in permutations(graph.nics, 2) if pair in graph.routes)
        is_spare = all(pair in routes for pair in joined) and not any("path" in each for each in flows)
        return {"link": port, "down": True} | ({} if is_spare else {"end": "2ms"})
