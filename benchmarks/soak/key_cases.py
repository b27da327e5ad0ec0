"""For each key of the schema: a small scenario in which it matters, another value for it, and where the effect shows.

A key is written as for `--set`, with item 0 of a list, priority 3 of `classes`, and a workload by its kind.
"""

from dataclasses import dataclass, field
from typing import Any

from testbed.paths import DATA

Written = dict[str, Any]

# These have no case. Each has its reason.
EXEMPT = {
    "description": "It is a label. The walk changes it as its control, which must change nothing.",
    "slowdown": "Only the native engine has one. tests/engines/test_native.py changes it.",
    "commands.0.fabric_time": "Only the native engine preloads the library that it leaves out.",
    "workloads.trace.format": "A file has one format. tests/steps/test_refusals.py gives it another.",
    "workloads.trace.groups": "It needs Chakra's binary files, which tests/steps/test_formats.py makes.",
}
_TOPO = "from mininet.topo import {0}\ntopos = {{'own': lambda: {0}(2)}}\n"
FILES = {
    "single.py": _TOPO.format("SingleSwitchTopo"),
    "linear.py": _TOPO.format("LinearTopo"),
    "note.txt": "a note\n",
    "one/note.txt": "a note\n",
    "two/note.txt": "another note\n",
    "layer.txt": "HYBRID_TRANSFORMER model_parallel_NPU_group: 4\n1\na -1 9 ALLREDUCE 24000 9 NONE 0 9 NONE 0 9\n",
    "pair.xml": '<algo nchunksperloop="1"><gpu id="0"><tb id="0" send="1"><step s="0" type="s"/></tb></gpu>'
    '<gpu id="1"><tb id="0" recv="0"><step s="0" type="r"/></tb></gpu></algo>',
    "keep.c": "#include <uapi/linux/bpf.h>\nint fault(struct __sk_buff *skb) { return 0; }\n",
}


@dataclass(frozen=True)
class Case:
    base: Written
    value: Any
    view: str = "traffic"
    """One of VIEWS in keys.py, or a file of the run."""
    also: Written = field(default_factory=dict)
    """Changes without which the new value would be refused."""
    place: str | None = None
    """Where the value goes, if not into a list's first item."""

    def changes(self, key: str) -> Written:
        return {self.place or key: self.value} | self.also


def _on(base: Written, section: str, view: str = "traffic", **values: Any) -> dict[str, Case]:
    """In a key's name, `__` stands for a dot, and a last `_` is left out."""
    names = {name: name.replace("__", ".").removesuffix("_") for name in values}
    return {f"{section}.{names[name]}".lstrip("."): Case(base, value, view) for name, value in values.items()}


def _fabric(*flows: Written, **sections: Any) -> Written:
    """h1 to h3 are on leaf1, and h4 to h6 on leaf2."""
    return {"topology": {}, "flows": list(flows), "limit": "5ms"} | sections


def _flow(source: str = "h1", target: str = "h4", size: str = "100KB", **more: Any) -> Written:
    return {"from": source, "to": target, "bytes": size, **more}


def _one(**sections: Any) -> Written:
    return _fabric(_flow(), **sections)


def _fault(**fault: Any) -> Written:
    return _one(faults=[fault], nic={"timeout": "32us"})


def _incast(size: str = "300KB", **sections: Any) -> Written:
    return _fabric(_flow("h5", "h4", size), _flow("h6", "h4", size), **sections)


def _two_spines(qps: int = 8, **sections: Any) -> Written:
    return _fabric(_flow(qps=qps), topology={"spines": 2}, **sections)


_ONE, _HOP = _one(), "leaf1:spine1"
_NO_CONTROL = {"congestion_control": "none"}
_PAUSED = _incast(switch={"buffer": "300KB"}, nic=_NO_CONTROL)
_STATIC = _incast(switch={"pfc": {"xoff": "30KB"}}, nic=_NO_CONTROL)
_POOLED = {"buffer": "4MB", "pools": {"lossless": "2MB", "lossy": "2MB"}}
_MARKED = _incast(switch={"ecn": {"kmin": "20KB", "kmax": "200KB"}})
_SLOW_HOST = _fabric(_flow(size="300KB"), faults=[{"host": "h4", "receive_rate": "25G"}])
_STORM = _one(
    switch={"watchdog": {"detect": "20us", "restore": "20us"}},
    nic={"timeout": "32us"},
    faults=[{"host": "h4", "pause_forever": True, "end": "60us"}],
)
_SELECTIVE = {"recovery": "selective"}
_REPAIRED = _one(nic=_SELECTIVE, faults=[{"port": _HOP, "drop": {"psn": 3}}])
_TWO_CLASSES = _fabric(_flow("h5"), _flow("h6", dscp=8))
_ONE_PORT_TWO_CLASSES = _fabric(_flow(), _flow(target="h5", dscp=8))
_DEAD = _one(faults=[{"port": _HOP, "loss": "100%"}], nic={"timeout": "16us", "retries": "forever"}, limit="500us")
# Its timers are so short that a rate is cut, regains the link's, and is cut again.
_QUICK = {
    "increase_period": "4us",
    "byte_counter": "20KB",
    "fast_steps": 1,
    "alpha_period": "2us",
    "cnp_interval": "20us",
}
_DCQCN = _incast(
    "1MB",
    switch={"ecn": {"kmin": "10KB", "kmax": "10KB"}},
    nic={"dcqcn": {"preset": "paper", "g": "1/16", "additive_step": "50M", "hyper_step": "500M", **_QUICK}},
)
_GRAPH = _fabric(
    _flow("a", "b"), topology={"hosts": ["a", "b"], "switches": ["s"], "links": [{"between": ["a", "s"]}, ["b", "s"]]}
)
_TWO_NICS = {"nics": 2, "hosts_per_leaf": 6}
_UNEQUAL = _one(topology={"unequal": [{"between": ["h1", "leaf1"], "rate": "50G"}]})


def _topology() -> dict[str, Case]:
    return {
        **_on(_ONE, "topology", leaves=3, spines=2, hosts_per_leaf=4, pods=2, cores=1, planes=2),
        **_on(_fabric(_flow(target="h2")), "topology", rails=2),
        **_on(_ONE, "topology", oversubscription="6:1", uplink_rate="50G", rate="50G", delay="2us", mtu=1024, ip=6),
        **_on(_UNEQUAL, "topology.unequal.0", between=["h2", "leaf1"], rate="25G", delay="2us"),
        **_on(_GRAPH | {"capture": ["a:s"]}, "topology", "capture.pcapng", hosts=["b", "a"]),
        **_on(_GRAPH, "topology", switches=["s", "t"]),
        **_on(_GRAPH, "topology.links.0", between=["a", "b"], rate="25G", delay="2us"),
        **_on(_fabric(_flow(target="h2"), topology={"mininet": "single.py"}), "topology", mininet="linear.py"),
        **_on(_fabric(_flow(target="h2"), topology={"topo": "single,2"}), "topology", topo="linear,2"),
    }


def _clusters() -> dict[str, Case]:
    cabled = _fabric(_flow(qps=16), topology={"spines": 2, "cables": 2})
    unequal = _fabric(_flow(qps=16), topology={"spines": 2, "unequal": [{"between": ["leaf1", "spine1"], "cables": 3}]})
    links = [{"between": ["s", "t"], "cables": 3}, ["s", "u"], ["t", "v"], ["u", "v"], ["a", "s"], ["b", "v"]]
    graph = _fabric(_flow("a", "b", qps=16), topology={"hosts": ["a", "b"], "switches": list("stuv"), "links": links})
    beside = _fabric(_flow(nic="3"), topology={"networks": {"3": {"leaves": 2}}})
    twice = [[host, switch] for host in "ab" for switch in "st"]
    apart = {"hosts": ["a", "b"], "switches": ["s", "t"], "links": twice, "networks": {"3": {"switches": ["t"]}}}
    return {
        **_on(_fabric(_flow(target="h2")), "topology", nics=2, length="1km"),
        **_on(cabled, "topology", cables=3, lag=True),
        **_on(unequal, "topology.unequal.0", cables=2, lag=True, length="1km"),
        **_on(graph, "topology.links.0", cables=2, lag=True, length="1km"),
        **_on(beside, "topology.networks.3", leaves=3, spines=2, rate="25G", delay="3us", length="1km"),
        **_on(_fabric(_flow("a", "b"), topology=apart), "topology.networks.3", switches=["s"]),
        **_on(_fabric(_flow(), topology=_TWO_NICS), "flows.0", nic="rail2"),
        **_on(_two_spines(), "switch.hash", per_switch=False),
    }


def _switch() -> dict[str, Case]:
    rerouted = _two_spines(faults=[{"link": _HOP, "down": True}], nic={"timeout": "32us"}, switch={"reroute": "50us"})
    crowded = _fabric(*(_flow(f"h{n}", f"h{n + 3}", "1MB") for n in (1, 2, 3)), topology={"spines": 2})
    woven = {"switch": {"routing": "conweave", "ecn": {"kmin": "20KB", "kmax": "30KB"}}, "nic": _NO_CONTROL}
    flowlets = _fabric(_flow(message="8KB", in_flight=1), topology={"spines": 2}, switch={"routing": "flowlet"})
    return {
        **_on(_PAUSED, "switch", pfc=False, dscp_map="sonic", buffer="200KB", credits=True),
        **_on(_PAUSED, "switch.pfc", priorities=[4], alpha="1/16", resume_offset="20KB", headroom="5KB", quanta=256),
        **_on(_PAUSED, "switch.classes.3", alpha="1/16", reserve="20KB"),
        **_on(_STATIC, "switch.pfc", xoff="60KB", xon="5KB"),
        **_on(_TWO_CLASSES, "switch.classes.3", strict=True, weight=70),
        **_on(_MARKED, "switch", ecn=False, ecn__kmin="150KB", ecn__kmax="40KB", ecn__pmax="100%"),
        **_on(_STORM, "switch", watchdog=False),
        **_on(_STORM, "switch.watchdog", detect="200us", restore="200us", action="forward"),
        **_on(_incast(switch={"pfc": False}, nic=_SELECTIVE), "switch", trim="20KB"),
        **_on(_incast(switch=_POOLED), "switch.pools", lossless="200KB"),
        **_on(_incast(switch=_POOLED | {"pfc": False}), "switch.pools", lossy="200KB"),
        **_on(_two_spines(), "switch", routing="spray", hash__seed=1, hash__fields=["src_ip"]),
        **_on(flowlets, "switch", flowlet_gap="1us"),
        **_on(crowded | {"switch": {"routing": "drill"}, "nic": _SELECTIVE}, "switch.drill", samples=1, memory=False),
        **_on(crowded | woven, "switch.conweave", reply_slack="20us", hold_slack="0", path_pause="0"),
        **_on(rerouted, "switch", reroute="10us"),
        **_on(_one(nic={"dscp_map": "sonic"}), "switch", dcbx="on"),
    }


def _queues_and_models() -> dict[str, Case]:
    def with_queue(base: Written, **own: Any) -> Written:
        return base | {"switch": base.get("switch", {}) | {"classes": {"3": own}}}

    crowded, curve = _incast(nic=_NO_CONTROL | {"timeout": "32us"}), {"kmin": "20KB", "kmax": "200KB"}
    late = _STORM | {"flows": [_flow(start="50us")]}
    sliced = _incast(switch={"buffer": "600KB", "slices": 2}, nic=_NO_CONTROL)
    return {
        **_on(crowded, "switch.classes.3", rate="10G", limit="50KB"),
        **_on(with_queue(crowded, ecn=False), "switch.classes.3", wred={"kmin": "20KB"}),
        **_on(
            with_queue(crowded, ecn=False, wred=curve), "switch.classes.3.wred", kmin="150KB", kmax="40KB", pmax="90%"
        ),
        **_on(_MARKED, "switch.classes.3", ecn=False, ecn__kmin="150KB", ecn__kmax="40KB", ecn__pmax="100%"),
        **_on(_STORM, "switch.classes.3", watchdog=False),
        **_on(_STORM, "switch.classes.3.watchdog", detect="200us", restore="200us", action="forward"),
        **_on(late, "switch", watchdog__ignore_empty=True, classes__3__watchdog__ignore_empty=True),
        **_on(_ONE, "switch", model="tomahawk", latency="1us", cut_through=True, cell=1000, vlan=100, trust="pcp"),
        **_on(_ONE, "nic", model="connectx-5", vlan=100, trust="pcp", ack_dscp=8, classes__3__rate="10G"),
        **_on(_MARKED, "nic", cnp_dscp=8),
        **_on(_PAUSED, "nic", pause_response="2us"),
        **_on(_SLOW_HOST, "switch", pause_response="2us"),
        **_on(_PAUSED, "switch", slices=4, headroom_pool="10KB", hold_until_sent=True),
        **_on(_PAUSED, "switch.pfc", reserve="20KB", headroom_table={"100G": {"300m": "5KB"}}),
        **_on(sliced, "switch", slice=2, slice_rate="400G"),
    }


def _nic() -> dict[str, Case]:
    told = _one(switch={"dcbx": "on"}, nic={"dscp_map": "sonic"})
    return {
        **_on(_SLOW_HOST, "nic", pfc=False, pfc__priorities=[4], pfc__xoff="20KB", pfc__xon="5KB", dscp_map="sonic"),
        **_on(_SLOW_HOST, "nic.classes.3", reserve="50KB"),
        **_on(_SLOW_HOST | {"nic": {"pfc": False}}, "nic", buffer="50KB"),
        **_on(_ONE_PORT_TWO_CLASSES, "nic.classes.3", strict=True, weight=70),
        **_on(_MARKED, "nic", congestion_control="none", ecn_capable=False, dcqcn="paper", dcqcn__preset="hpcc"),
        **_on(_DCQCN, "nic.dcqcn", g="1/2", initial_alpha="1/2", alpha_period="20us", increase_period="8us"),
        **_on(_DCQCN, "nic.dcqcn", byte_counter="80KB", fast_steps=3, additive_step="8G", hyper_step="20G"),
        **_on(_DCQCN, "nic.dcqcn", hyper_grows=False, cap_target=True, release=True, min_rate="70G"),
        **_on(_DCQCN, "nic.dcqcn", cut_period="4us", cnp_interval="4us", cnp_per_port=True),
        **_on(_REPAIRED, "nic", recovery="go-back-n", reorder_buffer="10KB"),
        **_on(_REPAIRED | {"switch": {"routing": "spray"}}, "nic", reorder_window="1us"),
        **_on(_two_spines(1, nic=_SELECTIVE), "nic", paths=8),
        **_on(_one(nic=_SELECTIVE | {"congestion_control": "window"}), "nic", window="10KB"),
        **_on(_one(nic=_SELECTIVE), "nic", load_balancer="reps"),
        **_on(_fabric(_flow(target="h2")), "nic", roce="v1"),
        **_on(told, "nic", dcbx="on"),
        **_on(_DEAD, "nic", timeout="32us", retries=2),
        **_on(_ONE, "nic", ack_every=2, max_in_flight=4, latency="1us", fetch_latency="1us", bus_rate="50G"),
        **_on(_fabric(_flow(message="1KB")), "nic", message_rate="1M/s", total_message_rate="1M/s"),
        **_on(_DEAD, "nic", retry_timer="connectx", least_timeout="100us"),
        **_on(_one(nic=_SELECTIVE), "nic", selective_window=4),
        **_on(_DEAD | {"nic": {"retry_timer": "connectx", "least_timeout": "100us"}}, "nic", early_resend="8us"),
    }


def _faults() -> dict[str, Case]:
    lossy, slow = _fault(port=_HOP, loss="20%"), _fault(host="h4", receive_rate="25G")
    with_tcp = _fabric(_flow(program="iperf3"), faults=[{"port": _HOP, "loss": "100%"}])
    cases = {
        **_on(lossy, "faults.0", port="leaf1:h2", loss="0%", burst=4, start="5us", end="5us"),
        **_on(lossy, "", seed=2),
        **_on(_fault(link=_HOP, loss="20%"), "faults.0", link="leaf1:h2"),
        **_on(_fault(switch="spine1", loss="20%"), "faults.0", switch="leaf2"),
        **_on(slow, "faults.0", host="h5", receive_rate="10G"),
        **_on(_fault(port=_HOP, duplicate="0%"), "faults.0", duplicate="50%"),
        **_on(_fault(port=_HOP, ber=0), "faults.0", ber=0.001),
        **_on(_fault(port=_HOP, mtu=9000), "faults.0", mtu=1500),
        **_on(_fault(port=_HOP, flap={"down": "3us", "up": "50us"}), "faults.0.flap", down="5us", up="2us"),
        **_on(with_tcp, "faults.0", only="roce"),
        "faults.0.down": Case(_fault(port=_HOP, loss="0%", end="5us"), True, also={"faults.0.loss": None}),
        "faults.0.pause_forever": Case(slow, True, also={"faults.0.receive_rate": None}),
        "faults.0.program": Case(
            _fabric(_flow(size="500KB"), faults=[{"port": _HOP, "program": "keep.c"}]),
            str(DATA / "topologies" / "every-100th.c"),
        ),
    }
    for kind in ("drop", "mark", "corrupt"):
        fault = {"port": _HOP, kind: {"flow": "h1-h4", "psn": 3}}
        base = _fabric(_flow(), _flow("h2", "h3"), faults=[fault])
        cases |= _on(base, f"faults.0.{kind}", flow="h2-h3", psn=100, transmission=2)
    return cases


def _flows_and_outputs() -> dict[str, Case]:
    def expecting(value: str = "flows.0.bytes", **check: Any) -> Written:
        return _one(expect=[{"value": value, **check}])

    pinned = _fabric(_flow(path=["leaf1", "spine1", "leaf2"]), topology={"spines": 2})
    return {
        **_on(_ONE, "flows.0", from_="h2", to="h5", bytes="50KB", program="ib_write_bw", verb="read", start="5us"),
        "flows.0.after": Case(_fabric(_flow(), _flow("h2", "h5")), ["h1-h4"], place="flows.1.after"),
        **_on(_ONE, "flows.0", qps=3, message="1KB", dscp=8),
        **_on(_fabric(_flow(message="10KB")), "flows.0", in_flight=1),
        **_on(pinned, "flows.0", path=["leaf1", "spine2", "leaf2"]),
        **_on(_ONE, "flows.0", "names", name="other"),
        **_on(_ONE, "", "fct.txt", fct_offset="2s", flows__0__dport=200),
        **_on(_ONE, "", "series/ports.csv", sample="5us"),
        **_on(_ONE, "", "capture.pcapng", capture=[_HOP]),
        **_on(_ONE, "", limit="5us", profile="uec-like", overrides={"h1": {"ack_every": 2}}),
        **_on(_incast(profile="uec-like", topology={"rate": "400G"}), "", format=1),
        **_on(expecting(min=1, max=10**6), "expect.0", "verdicts", value="flows.0.naks", min=10**6, max=1),
        **_on(expecting(min=2), "expect.0", "verdicts", per="flows.0.bytes", is_=1),
        **_on(expecting(near=99_000, within="2%"), "expect.0", "verdicts", near=1, within="0.1%"),
        **_on(expecting("flows.0.status", has="ok"), "expect.0", "verdicts", has="stalled", lacks="ok"),
    }


def _commands() -> dict[str, Case]:
    def running(*scripts: str, **first: Any) -> Written:
        commands = [{"name": f"c{n}", "host": "h1", "run": run} for n, run in enumerate(scripts)]
        return {"topology": {}, "commands": [commands[0] | first, *commands[1:]]}

    telling = running("echo $TESTBED_HOST $NOTE; id -un; cat; ls; command -v mpirun; head -1 /proc/meminfo")
    mounting = running("cat one/note.txt") | {"setup": {"folders": [{"path": "one"}]}}
    contained = running("cat ../containers/app/root/note.txt") | {"setup": {"containers": {"app": "one"}}}
    served = {"deadline": "1s"}
    printing = """echo '{"a": 1, "b": 2}'; echo 3 >&2"""
    by_pattern = running(printing, figures=[{"name": "n", "pattern": r"(\d)", "take": "first"}])
    by_path = running(printing, figures=[{"name": "n", "json": "a"}])
    return {
        **_on(by_pattern, "commands.0.figures.0", "figures", name="m", pattern="(2)", stream="stderr", take="last"),
        **_on(by_path, "commands.0.figures.0", "figures", json="b", scale=2),
        **_on(telling, "commands.0", "output", host="h2", run="true", env={"NOTE": "x"}, input="x", user="nobody"),
        **_on(telling, "commands.0", "output", rdma=True),
        **_on(mounting, "setup.folders.0", "output", path="two", at="elsewhere", exclude=["*.txt"]),
        **_on(contained, "setup", "output", containers={"app": "two"}),
        **_on(contained, "commands.0", "output", container="app"),
        **_on(telling, "commands.0", "names", name="other"),
        **_on(telling, "commands.0", "starts", start="5ms"),
        **_on(telling, "setup", "output", files=["note.txt"], build="touch built", memory="2GiB"),
        **_on(telling, "setup", "output", packages=["openmpi-bin", "libopenmpi-dev"]),
        **_on(
            running("warm-python -c 'import sys; print(\"csv\" in sys.modules)'"), "setup", "output", imports=["csv"]
        ),
        **_on(running("cat note") | {"setup": {"build": "echo $NOTE >note"}}, "setup", "output", env={"NOTE": "x"}),
        **_on(running("ls ../conda"), "setup", "output", conda=["zlib=1.3.1"]),
        **_on(running("sleep 1"), "commands.0", "output", deadline="1ms"),
        **_on(running("head -c 300M /dev/zero | sha256sum"), "commands.0", "output", timeout="1s"),
        **_on(running("iperf3 -s -p 7000", ready={"port": 7000}, **served), "commands.0.ready", "output", port=7001),
        **_on(
            running("rping -s -p 7000", ready={"rdma_port": 7000}, **served),
            "commands.0.ready",
            "output",
            rdma_port=7001,
        ),
        **_on(running("echo up; sleep 9", ready={"output": "up"}, **served), "commands.0.ready", "output", output="no"),
        "commands.0.after": Case(running("false", "true"), ["c0"], "output", place="commands.1.after"),
    }


def _workloads() -> dict[str, Case]:
    def of(kind: str, base: Written, view: str, sections: Written | None = None, **values: Any) -> dict[str, Case]:
        written = {"topology": {}, "workloads": [{"kind": kind, "name": kind, **base}]} | (sections or {})
        return {
            **_on(written, f"workloads.{kind}", view, dscp=8, **values),
            **_on(written | {"topology": _TWO_NICS}, f"workloads.{kind}", "traffic", nic="rail2"),
            **_on(written, f"workloads.{kind}", "names", name="other"),
            **_on(written, f"workloads.{kind}", "starts", start="50ms"),
        }

    three, sized = ["h1", "h2", "h4"], {"bytes": "24KB"}
    changes: Written = {"qps": 4, "bytes": "48KB"}
    arrivals = {"cdf": [["1KB", 0], ["50KB", 100]], "load": "30%", "flows": 6}
    cases = {
        **of("incast", sized | {"to": "h4"}, "traffic", from_=["h1"], to="h5", **changes),
        **of("permutation", sized | {"shift": 1}, "traffic", hosts=three, shift=3, **changes),
        **of("poisson", arrivals, "traffic", hosts=three, cdf=[["1KB", 0], ["9KB", 100]], load="5%", flows=3, qps=4),
    }
    placed: Written = {
        "hosts": ["h1", "h5", "h2", "h4", "h3", "h6"],
        "ranks_per_host": 1,
        "inner_rate": "1G",
        "scale": "1/2",
    }
    placed |= {"algorithm": "halving-doubling", "channels": 2, "qps": 2}
    cases |= of("trace", {"file": "layer.txt", "ranks_per_host": 2}, "traffic", ranks=8, **placed)
    replayed = {"topology": {}, "workloads": [{"kind": "trace", "name": "trace", "file": "pair.xml", **sized}]}
    cases |= _on(replayed, "workloads.trace", bytes="48KB")
    cases["workloads.trace.file"] = Case(replayed, "layer.txt", also={"workloads.trace.bytes": None})
    model = {"layers": 2, "width": 32, "sequence": 16, "tp": 2, "dp": 2, "ep": 2, "ranks_per_host": 2}
    cases |= of("training", model, "traffic", layers=3, width=64, sequence=8, tp=1, dp=4, pp=2, ep=1, **placed)
    reshaped: Written = {
        "micro_batches": 2,
        "micro_batch_size": 2,
        "experts": 4,
        "experts_per_token": 2,
        "gradient_bytes": 4,
    }
    reshaped |= {"model": "mixtral-8x7b", "buckets": 1, "tflops": 1, "sequence_parallel": True}
    cases |= _on(cases["workloads.training.dscp"].base, "workloads.training", "traffic", **reshaped)
    ranged = {"bytes": "12KB-24KB", "hosts": three, "ranks_per_host": 2}
    varied: Written = changes | {"hosts": ["h1", "h5"], "step_factor": 4, "iterations": 2, "channels": 2}
    for kind in ("all-to-all", "send-receive"):
        cases |= of(kind, ranged, "traffic", ranks_per_host=1, inner_rate="10G", **varied)
    for kind in ("broadcast", "reduce", "gather", "scatter"):
        cases |= of(kind, ranged, "traffic", ranks_per_host=1, inner_rate="10G", root=2, **varied)
    for kind in ("all-reduce", "all-gather", "reduce-scatter"):
        grouped = ranged | {"algorithm": "hierarchical"}
        cases |= of(
            kind, grouped, "traffic", ranks_per_host=3, inner_rate="10G", algorithm="ring", group_size=3, **varied
        )
    cases["workloads.0.kind"] = Case(cases["workloads.all-gather.dscp"].base, "all-reduce")
    pair = {"from": "h1", "to": "h4", "iterations": 5}
    changes = {"from_": "h2", "to": "h5", "size": 128, "iterations": 9, "deadline": "1us"}
    cases |= of("rping", pair, "frames", options=["-C", "9"], **changes)
    cases |= of("pingpong", pair, "frames", options=["-n", "9"], **changes)
    changes |= {"options": ["--iters=9"], "test": "ib_read_bw", "connection": "uc", "rdma_cm": True}
    cases |= of("perftest", pair | {"test": "ib_write_bw", "size": 64}, "frames", **changes)
    # These must take more than a second of wall time, on a fast machine too.
    for kind, iterations in {"rping": 2000, "pingpong": 10_000, "perftest": 50_000}.items():
        (workload,) = cases[f"workloads.{kind}.dscp"].base["workloads"]
        base = {"topology": {}, "workloads": [workload | {"iterations": iterations}]}
        cases[f"workloads.{kind}.timeout"] = Case(base, "1s", "statuses")
    setup = {
        "packages": ["openmpi-bin", "libopenmpi-dev"],
        "files": [str(DATA / "topologies" / "mpi-all-reduce.c")],
        "build": "mpicc -O2 mpi-all-reduce.c -o all-reduce",
    }
    job = {"hosts": ["h1", "h4"], "run": ["./all-reduce"]}
    changes = {"hosts": ["h1", "h5"], "run": ["true"], "stack": "libfabric", "deadline": "1us", "timeout": "1s"}
    cases |= of("mpi", job, "frames", {"setup": setup}, **changes, ranks_per_nic=2)
    counted = [{"name": "ranks", "pattern": r"(\d+) ranks"}]
    cases |= _on(cases["workloads.mpi.dscp"].base, "workloads.mpi", "figures", figures=counted)
    shared = {"topology": {"leaves": 2}, "setup": setup, "workloads": [{"kind": "mpi", **job, "ranks_per_nic": 2}]}
    return cases | {"workloads.mpi.shared_memory": Case(shared, True, "rxe_packets")}


CASES = _topology() | _clusters() | _switch() | _nic() | _faults() | _flows_and_outputs() | _commands() | _workloads()
CASES |= _queues_and_models()
# Each of these has only one value that is not refused.
REFUSED = {
    "nic.classes.3.alpha": Case(_SLOW_HOST, "1/16"),
}
