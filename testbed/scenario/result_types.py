"""The items of a result, as the orchestrator holds them, and their form in result.json.

They are declared beside the scenario, so that a mistyped name in `expect` is refused before anything runs.
"""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypedDict, get_args

from testbed.scenario import counters

FindingKind = Literal[
    "deadlock", "pause-storm", "slow-receiver", "pause-tree", "victim-flow", "pfc-idle", "watchdog",
    "headroom-overflow", "lossy-class", "buffer-overflow", "lossy-link", "link-down", "mtu-mismatch",
    "short-timeout", "retries-exceeded",
    "no-route", "retransmission", "window-limited", "dcbx-adopted", "dcbx-mismatch", "fault-never-hit",
    "ecmp-collision", "reordering", "paths-retired", "trimming",
    "damaged-packets", "duplicates", "plugin-fault", "critical-path", "unreachable", "hash-polarization",
]  # fmt: skip
WorkloadFigure = Literal[
    "flows", "bytes", "time_us", "goodput_gbps", "slowdown_p50", "slowdown_p95", "slowdown_p99", "algorithm_gbps",
    "bus_gbps", "message_rate_mpps", "latency_us", "latency_p99_us", "round_trip_us", "pings",
    "ranks", "operations", "sends", "scale", "ideal_us", "compute_us", "exposed_us",
    "collision_us", "pause_us", "loss_us", "straggler_us",
]  # fmt: skip
FINDINGS: tuple[str, ...] = get_args(FindingKind)
SCALARS = ("valid", "seed", "duration_us", "slowdown")
_JSON_KEYS = {"source": "from", "target": "to"}
_SHOWN_LAST = ("dscp", "counts", "paths", "lost_on")
_SPREAD_OUT = {"counts": counters.names("flows"), "figures": list(get_args(WorkloadFigure)), "printed": []}


@dataclass(kw_only=True)
class Item:
    def as_json(self) -> dict[str, Any]:
        """A field that is None is left out. The entries of `counts`, `figures` and `printed` become fields."""
        data: dict[str, Any] = {}
        for name, value in sorted(vars(self).items(), key=lambda each: each[0] in _SHOWN_LAST):
            if value is not None:
                data |= value if name in _SPREAD_OUT else {_JSON_KEYS.get(name, name): value}
        return data

    @classmethod
    def json_keys(cls) -> list[str]:
        return [
            key for each in fields(cls) for key in _SPREAD_OUT.get(each.name, [_JSON_KEYS.get(each.name, each.name)])
        ]


@dataclass(kw_only=True)
class Sender(Item):
    """What the fabric saw of a flow, or of a command's queue pair."""

    name: str
    source: str
    target: str
    dscp: int
    counts: dict[str, int]
    paths: list[list[str]]
    lost_on: list[str]


@dataclass(kw_only=True)
class FlowResult(Sender):
    status: Literal["ok", "failed", "stalled"]
    error: str | None
    bytes: int
    delivered_bytes: int
    start_us: float
    fct_us: float | None
    goodput_gbps: float


@dataclass(kw_only=True)
class QueuePairResult(Sender):
    qpn: int | None


@dataclass(kw_only=True)
class CommandResult(Item):
    name: str
    host: str
    status: str
    error: str | None
    start_us: float | None = None
    exit_status: int | None = None
    roce_bytes: int | None = None
    time_us: float | None = None
    printed: dict[str, float] = field(default_factory=dict)
    """Its `figures`, under the names that the scenario gave them."""
    stdout: str | None = None
    stderr: str | None = None
    files: list[str] | None = None


def printed_figures(command: dict[str, Any]) -> dict[str, float]:
    """The `figures` of one of the commands in result.json."""
    usual = CommandResult.json_keys()
    return {key: value for key, value in command.items() if key not in usual}


class SizeResult(TypedDict):
    """One size of a collective's range. `count` and `root` are as in nccl-tests."""

    bytes: int
    count: int
    root: int
    time_us: float
    algorithm_gbps: float
    bus_gbps: float


@dataclass(kw_only=True)
class WorkloadResult(Item):
    name: str
    kind: str
    status: str
    figures: dict[WorkloadFigure, float] = field(default_factory=dict)
    sizes: list[SizeResult] | None = None
    error: str | None = None


@dataclass(kw_only=True)
class FaultResult(Item):
    kind: str
    at: str
    hits: int
    start_us: float
    end_us: float | None
    rerouted: bool | None
    maps: dict[str, Any] | None


@dataclass(kw_only=True)
class DcbxResult(Item):
    """Of a port that heard its neighbour."""

    adopted: list[str]
    mismatched: list[str]
    lossless: list[int]


@dataclass(kw_only=True)
class Finding(Item):
    kind: FindingKind
    alarm: bool
    """One that is no alarm only explains what a healthy fabric did."""
    ports: list[str]
    flow: str | None
    text: str
