"""Random scenarios. They share a dozen topologies, as each new one needs a snapshot, and vary all else."""

import random
from typing import Any

import testbed
from testbed.scenario.devices.profiles import PROFILES
from testbed.scenario.loading import resolved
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
    {"leaves": 2, "spines": 2, "hosts_per_leaf": 2, "ip": 6},
    {"pods": 2, "leaves": 2, "spines": 2, "hosts_per_leaf": 1},
    {"planes": 2, "leaves": 2, "hosts_per_leaf": 2},
    {"rails": 2, "leaves": 2, "hosts_per_leaf": 3, "mtu": 512},
    {"hosts": ["h1", "h2", "h3"], "switches": ["s1", "s2", "s3"], "links": _RING},
    {"hosts": ["h1", "h2", "h3", "h4"], "switches": ["s1", "s2", "s3"], "links": _CHAIN, "mtu": 2048},
    {"hosts": ["h1", "h2"], "links": [["h1", "h2"]], "mtu": 256},
]
_PACKETS = 1200  # of a scenario, roughly


def scenario(seed: int) -> Keys:
    """The first valid one that the seed gives."""
    draw = _Draw(seed)
    while True:
        try:
            testbed.load(written := draw.scenario(TOPOLOGIES[seed % len(TOPOLOGIES)]) | {"seed": seed})
        except testbed.InputError:
            continue
        return written


class _Draw(random.Random):
    def some(self, chance: float, **choices: list[Any]) -> Keys:
        return {key: self.choice(values) for key, values in choices.items() if self.random() < chance}

    def scenario(self, shape: Keys) -> Keys:
        topology = shape | self.some(0.4, rate=["10G", "25G", "400G"], delay=["0", "200ns", "3us", "10us"])
        if "leaves" in shape:
            topology |= self.some(0.25, uplink_rate=["25G", "50G", "400G"])
        graph = resolved(testbed.load({"topology": topology})).graph
        flows = self.flows(graph)
        return {
            "profile": self.choice(["lossless"] * 4 + list(PROFILES)),
            "limit": "20ms",  # the default is so generous that a flow which is stuck but busy would take hours
            "topology": topology,
            "switch": self.switch(),
            "nic": self.nic(),
            "overrides": self.overrides(graph),
            "flows": flows,
            "workloads": [self.workload(graph)] if self.random() < 0.3 else [],
            "faults": [self.fault(graph, flows) for _ in range(self.choice([0, 0, 1, 1, 2, 4]))],
            **self.some(0.1, capture=[[self.choice(list(graph.ports))]], sample=["1us", "50us"]),
        }

    def switch(self) -> Keys:
        """Static thresholds are small enough that all ports together fit the smallest pool."""
        threshold: Keys = self.choice(
            [{}, {"alpha": "1/64"}, {"alpha": 1}, {"xoff": "8KB"}, {"xoff": "12KB", "xon": 0}]
        )
        pfc = threshold | self.some(0.3, priorities=[[3, 4], [0, 3]], quanta=[2000, 20_000])
        ecn = [False, {"kmin": "5KB", "kmax": "40KB", "pmax": "50%"}, {"kmin": 0, "kmax": 0}]
        classes = [{3: {"weight": 70}, 0: {"weight": 30}}, {3: {"strict": True}}, {3: {"reserve": "9KB"}}]
        return (
            self.some(0.5, buffer=["300KB", "1MB"], pfc=[pfc, pfc, pfc, False], ecn=ecn)
            | self.some(0.3, routing=["flowlet", "adaptive", "spray", "srv6"], classes=classes, reroute=["0", "20us"])
            | self.some(0.15, dscp_map=["sonic", {26: 3, 34: 4}], dcbx=["on"], flowlet_gap=["2us"], credits=["20KB"])
            | self.some(0.15, watchdog=[True, {"detect": "20us", "restore": "20us"}], trim=["20KB"])
            | self.some(
                0.15, pools=[{"lossless": "250KB", "lossy": "50KB"}], hash=[{"seed": 7}, {"fields": ["dst_qp"]}]
            )
        )

    def nic(self) -> Keys:
        return (
            self.some(0.4, recovery=["selective"], congestion_control=["none", "dcqcn", "window"])
            | self.some(0.3, dcqcn=["paper", "hpcc"], ack_every=[1, 3, 66], timeout=["130us", "4ms"], paths=[2, 16])
            | self.some(0.1, reorder_buffer=["20KB"], reorder_window=["2us"], window=["10KB"], ecn_capable=[False])
            | self.some(0.1, roce=["v1"], retries=[1, 3])
        )

    def overrides(self, graph: Graph) -> Keys:
        changes = {name: {"ecn": {"kmin": "1KB", "kmax": "9KB"}} for name in graph.switches}
        changes |= {name: {"congestion_control": "none"} for name in graph.hosts}  # type: ignore[dict-item]
        return dict(self.sample(list(changes.items()), self.choice([0, 0, 0, 1, 2])))

    def flows(self, graph: Graph) -> list[Keys]:
        count, hot_spot, flows = self.choice([1, 2, 3, 4, 8]), self.choice(graph.hosts), []
        for number in range(count):
            target = hot_spot if self.random() < 0.7 else self.choice(graph.hosts)
            source = self.choice([host for host in graph.hosts if host != target])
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

    def fault(self, graph: Graph, flows: list[Keys]) -> Keys:
        flow = self.choice(flows)
        port = self.choice(graph.ports_along(graph.some_path(flow["from"], flow["to"]))).name
        packet = {"flow": flow["name"], "psn": self.choice([0, 1, 7, 40])}
        start = self.choice([0, 5, 20])
        for_a_while = {"start": f"{start}us", "end": f"{start + self.choice([3, 40, 300])}us"}
        passing: list[Keys] = [
            {"loss": self.choice(["0.1%", "1%", "3%"])} | self.some(0.3, burst=[4], only=["roce"]),
            {"loss": "100%"} | for_a_while,
            {"duplicate": self.choice(["1%", "20%"])},
            {self.choice(["drop", "mark", "corrupt"]): packet},
            {"ber": self.choice([1e-5, 6e-4])},
            {"down": True} | for_a_while,
            {"flap": {"down": "4us", "up": "30us"}} | for_a_while,
            {"mtu": 200} | for_a_while,
        ]
        if self.random() < 0.2:
            slow: Keys = self.choice([{"receive_rate": "5G"}, {"pause_forever": True} | for_a_while])
            return {"host": flow["to"]} | slow
        places = [{"port": port}, {"link": port}, *({"switch": name} for name in graph.switches[-1:])]
        return self.choice(places) | self.choice(passing)
