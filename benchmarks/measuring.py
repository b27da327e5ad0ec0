"""What the benchmarks share."""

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


def medians(*measurements: Callable[[], float]) -> list[float]:
    """They take turns, so that a change in the machine's load hits all alike."""
    taken = [[measure() for measure in measurements] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


def record_of(scenario: dict[str, Any]) -> dict[str, Any]:
    """The run.json of a run that passed."""
    with tempfile.TemporaryDirectory() as folder:
        result = testbed.run(scenario, folder, engine="guest")
        if not result.passed:
            raise RuntimeError(result.problems)
        return dict(json.loads((result.folder / "run.json").read_text()))


def traffic_s(scenario: dict[str, Any]) -> float:
    return float(record_of(scenario)["wall_s"]["traffic"])


def one_flow(packets: int, **flow_keys: Any) -> dict[str, Any]:
    return {"topology": {"leaves": 2}, "flows": [{"from": "h1", "to": "h4", "bytes": packets * 4096, **flow_keys}]}
