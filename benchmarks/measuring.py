"""What the benchmarks share."""

import functools
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import testbed

ROUNDS = 3


@dataclass(frozen=True)
class Figure:
    ratio: float
    most: float
    details: str


Benchmark = Callable[[], Figure]


def timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def medians(*measurements: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """They take turns, so that a change in the machine's load hits all alike."""
    taken = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


def record_of(scenario: dict[str, Any]) -> dict[str, Any]:
    """The run.json of a run that passed, with the size of its report and its count of packet-hops."""
    with tempfile.TemporaryDirectory() as folder:
        result = testbed.run(scenario, folder, engine="guest")
        if not result.passed:
            raise RuntimeError(result.problems)
        sizes = {"report_bytes": (result.folder / "report.html").stat().st_size, "hops": result["ports.*.tx_packets"]}
        return dict(json.loads((result.folder / "run.json").read_text())) | sizes


@functools.cache
def large_run(hosts: int) -> dict[str, Any]:
    """The record of a repeat run, which has no fabric to build."""
    record_of(permutation(hosts))
    return record_of(permutation(hosts))


def traffic_s(scenario: dict[str, Any]) -> float:
    return float(record_of(scenario)["wall_s"]["traffic"])


def one_flow(packets: int, **flow_keys: Any) -> dict[str, Any]:
    return {"topology": {"leaves": 2}, "flows": [{"from": "h1", "to": "h4", "bytes": packets * 4096, **flow_keys}]}


def dcqcn_incast() -> dict[str, Any]:
    flows = [{"from": host, "to": "h4", "bytes": "16MB"} for host in ("h1", "h2", "h5")]
    return {"topology": {"leaves": 2}, "flows": flows}


def permutation(hosts: int, **sections: Any) -> dict[str, Any]:
    """Of 1 MB flows, over eight leaves and eight spines."""
    topology = {"leaves": 8, "spines": 8, "hosts_per_leaf": hosts // 8}
    return {"topology": topology, "workloads": [{"kind": "permutation", "bytes": "1MB"}], **sections}
