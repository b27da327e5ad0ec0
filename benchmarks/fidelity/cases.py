"""The reference cases: what is run, what is read from it, and the right answers."""

import math
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.measuring import permutation
from testbed import Result
from testbed.results import stored

Reading = Callable[[list[Result]], float | None]


@dataclass(frozen=True)
class Quantity:
    """`tolerance` is a share of each reference. A range from ns-3 is that of ten seeds."""

    label: str
    read: Reading
    theory: float | None = None
    ns3: float | tuple[float, float] | None = None
    tolerance: float | None = None


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    scenario: dict[str, Any]
    quantities: list[Quantity]
    seeds: range = field(default=range(1, 2))
    is_large: bool = False


def _at(path: str) -> Reading:
    return lambda runs: float(runs[0][path])


def _completions(run: Result) -> list[float]:
    return [flow["fct_us"] for flow in run.data["flows"]]


def _last_flow(runs: list[Result]) -> float:
    return float(statistics.median(max(_completions(run)) for run in runs))


def _pauses(runs: list[Result]) -> float:
    return float(statistics.median(run["ports.*.pause_tx"] for run in runs))


def _goodput_without_timeouts(runs: list[Result]) -> float | None:
    """ns-3 has no retransmit timer, so there a run that needs one never ends."""
    rates = [run["flows.a.goodput_gbps"] for run in runs if not run["flows.a.timeouts"]]
    return statistics.median(rates) if rates else None


def _resent_per_loss(runs: list[Result]) -> float | None:
    calm = [run for run in runs if not run["flows.a.timeouts"] and run["flows.a.naks"]]
    resent, naks = (sum(run[f"flows.a.{key}"] for run in calm) for key in ("retransmitted_packets", "naks"))
    return resent / naks if naks else None


def _paths_in_use(runs: list[Result]) -> float:
    spines = [flow["paths"][0][1] for flow in runs[0].data["flows"]]
    return 100 * statistics.mean(len(set(spines[first : first + 4])) / 4 for first in range(0, len(spines), 4))


def _settled_kb(runs: list[Result]) -> float:
    rows = stored.series(runs[0].folder, "ports")
    return statistics.median(queue for _, port, (queue, *_) in rows if port == "leaf2:h4") / 2e3


def _mean_fct(runs: list[Result]) -> float:
    return float(statistics.median(statistics.mean(_completions(run)) for run in runs))


def _sharing(run: Result) -> float:
    """How many flows use a flow's busiest link, averaged over the flows."""
    paths = [flow["paths"][0] for flow in run.data["flows"]]
    users = Counter(port for path in paths for port in path)
    return statistics.mean(max(users[port] for port in path) for path in paths)


def _fct_against_sharing(runs: list[Result]) -> float:
    """The seed that is furthest from theory, in percent of it."""
    alone_us = 8e3 / _WIRE_GBPS  # 1 MB
    shares = [_mean_fct([run]) / (_sharing(run) * alone_us + _ROUND_TRIP_US) for run in runs]
    return 100 * max(shares, key=lambda share: abs(share - 1))


def _fabric(size: str, *sources: str, topology: dict[str, Any] | None = None, **sections: Any) -> dict[str, Any]:
    flows = [
        {"name": name, "from": source, "to": "h4", "bytes": size}
        for name, source in zip("abc", sources or ["h1"], strict=False)
    ]
    return {"topology": {"leaves": 2, **(topology or {})}, "flows": flows, **sections}


def _as_ns3(nic: dict[str, Any], alpha: str = "1/8", **pfc: Any) -> dict[str, Any]:
    window = {"max_in_flight": 128}  # ns-3's 512 KiB
    return {"switch": {"buffer": "4MiB", "pfc": {"alpha": alpha, **pfc}}, "nic": nic | window}


def _incast(nic: dict[str, Any], alpha: str = "1/8", **pfc: Any) -> dict[str, Any]:
    return _fabric("16MB", "h1", "h2", "h5", **_as_ns3(nic, alpha, **pfc))


def _between_leaves(nic: dict[str, Any]) -> dict[str, Any]:
    """A permutation of 128 hosts in which each leaf spreads its 16 flows over the seven other leaves."""
    flows = [
        {"name": f"f{n}", "from": f"h{n + 1}", "to": f"h{(n + 16 * (1 + n % 16 % 7)) % 128 + 1}", "bytes": "1MB"}
        for n in range(128)
    ]
    return permutation(128, **_as_ns3(nic), workloads=[], flows=flows)


def _lossy(loss: str, size: str = "32MB", delay: str = "1us") -> dict[str, Any]:
    faults = [{"port": "leaf2:h4", "loss": loss}]
    return _fabric(size, topology={"delay": delay}, faults=faults, nic={"ack_every": 1})


def _go_back_n_gbps(loss: float) -> float:
    return round(_WIRE_GBPS * (1 - loss) / (1 + (_PACKETS_PER_ROUND_TRIP - 1) * loss), 1)


_WIRE_GBPS, _PACKETS_PER_ROUND_TRIP, _ROUND_TRIP_US = 98.04, 28, 9.4
_PFC_ONLY, _DCQCN = {"congestion_control": "none"}, {"congestion_control": "dcqcn", "dcqcn": "hpcc"}
_FCT, _GOODPUT = _at("flows.a.fct_us"), _at("flows.a.goodput_gbps")
_HASHED_SETS = 100
_PATHS_IN_USE, _PATHS_DEVIATION = 1 - 0.75**4, 0.161  # of one set of four flows on four paths
_SHARING = [
    Quantity("Flows on a flow's busiest link", lambda runs: statistics.median(map(_sharing, runs))),
    Quantity("Mean FCT, % of theory for those paths", _fct_against_sharing, 100, None, 0.05),
]
_FOUR_HOSTS = {"leaves": 2, "hosts_per_leaf": 2}

CASES = [
    Case("packet", "One packet", _fabric("4096B"), [Quantity("FCT, us", _FCT, _ROUND_TRIP_US, None, 0.05)]),
    Case("16mb", "One flow of 16 MB", _fabric("16MB"), [Quantity("FCT, us", _FCT, 1315, None, 0.01)]),
    Case(
        "64mb",
        "One flow of 64 MB",
        _fabric("64MB"),
        [Quantity("FCT, us", _FCT, 5231, 5181, 0.02), Quantity("Gb/s", _GOODPUT, _WIRE_GBPS, None, 0.01)],
    ),
    Case(
        "mtu1024",
        "16 MB at MTU 1024",
        _fabric("16MB", topology={"mtu": 1024}),
        [Quantity("Gb/s", _GOODPUT, 92.59, None, 0.01)],
    ),
    Case(
        "pfc",
        "3:1 incast, PFC only",
        _incast(_PFC_ONLY),
        [
            Quantity("h1's FCT, us", _FCT, 3918, 3885, 0.05),
            Quantity("h2's", _at("flows.b.fct_us"), 3918, 3885, 0.05),
            Quantity("h5's", _at("flows.c.fct_us"), 2612, 2587, 0.05),
            Quantity("Drops", _at("ports.*.buffer_drops"), 0, None, 0),
            Quantity("Pauses", _pauses, None, 707),
        ],
    ),
    Case(
        "dcqcn",
        "The incast with DCQCN",
        _incast(_DCQCN),
        [
            Quantity("h1's FCT, us", _FCT, None, 6234, 0.25),
            Quantity("h2's", _at("flows.b.fct_us"), None, 6214, 0.25),
            Quantity("h5's", _at("flows.c.fct_us"), None, 6219, 0.25),
            Quantity("Pauses", _pauses, None, 0),
        ],
    ),
    Case(
        "dcqcn-32",
        "DCQCN, alpha 1/32",
        _incast(_DCQCN, "1/32"),
        [Quantity("Last FCT, us", _last_flow, None, (5426, 6000), 0.25), Quantity("Pauses", _pauses, None, (159, 228))],
        range(1, 4),
    ),
    Case("pfc-32", "PFC only, alpha 1/32", _incast(_PFC_ONLY, "1/32"), [Quantity("Pauses", _pauses, None, 1775)]),
    *(
        Case(
            f"ns3-resume-{name}",
            f"ns-3's resume offset: {title}, alpha {alpha}",
            _incast(nic, alpha, resume_offset=2496),
            [Quantity("Pauses", _pauses, None, ns3)],
            seeds,
        )
        for name, title, nic, alpha, ns3, seeds in (
            ("pfc", "PFC only", _PFC_ONLY, "1/8", 707, range(1, 2)),
            ("pfc-32", "PFC only", _PFC_ONLY, "1/32", 1775, range(1, 2)),
            ("dcqcn-32", "DCQCN", _DCQCN, "1/32", (159, 228), range(1, 4)),
        )
    ),
    Case(
        "loss-0.1",
        "32 MB, 0.1 % loss",
        _lossy("0.1%"),
        [Quantity("Gb/s", _goodput_without_timeouts, _go_back_n_gbps(0.001), 95.7, 0.1)],
        range(1, 4),
    ),
    Case(
        "loss-1",
        "32 MB, 1 % loss",
        _lossy("1%"),
        [
            Quantity("Gb/s", _goodput_without_timeouts, _go_back_n_gbps(0.01), 76.7, 0.1),
            Quantity("Resent for each loss", _resent_per_loss, _PACKETS_PER_ROUND_TRIP, None, 0.3),
        ],
        range(1, 6),
    ),
    Case(
        "loss-4us",
        "8 MB, 0.3 % loss, 4 us links",
        _lossy("0.3%", "8MB", "4us"),
        [Quantity("Resent for each loss", _resent_per_loss, 100, None, 0.3)],
        range(1, 4),
    ),
    Case(
        "timeout",
        "One packet, lost once",
        _fabric("4096B", faults=[{"port": "leaf2:h4", "drop": {"flow": "a", "psn": 0}}]),
        [Quantity("FCT, us", _FCT, 1048.6 + _ROUND_TRIP_US, None, 0.125)],
    ),
    Case(
        "ecmp",
        f"{_HASHED_SETS} sets of four flows on four paths",
        {
            "topology": {"leaves": 2, "spines": 4},
            "flows": [
                {"name": f"f{n}", "from": f"h{n % 3 + 1}", "to": "h4", "bytes": 1, "start": f"{n * 200}ns"}
                for n in range(4 * _HASHED_SETS)
            ],
        },
        [
            Quantity(
                "Paths in use, %",
                _paths_in_use,
                round(100 * _PATHS_IN_USE, 1),
                tolerance=round(3 * _PATHS_DEVIATION / math.sqrt(_HASHED_SETS) / _PATHS_IN_USE, 2),
            )
        ],
    ),
    Case(
        "threshold",
        "Two saturated inputs, alpha 1/2 of 1 MB",
        _fabric("4MB", "h5", "h6", switch={"buffer": "1MB", "pfc": {"alpha": "1/2"}}, nic=_PFC_ONLY),
        [Quantity("KB that each holds", _settled_kb, 250, None, 0.1)],
    ),
    Case(
        "ring",
        "Ring all-reduce of 4 MB on four hosts",
        {"topology": _FOUR_HOSTS, "workloads": [{"kind": "all-reduce", "bytes": "4MB"}]},
        [
            Quantity(
                "KB that h1 sends",
                lambda runs: (
                    sum(flow["delivered_bytes"] for flow in runs[0].data["flows"] if flow["from"] == "h1") / 1e3
                ),
                6000,
                tolerance=0.01,
            )
        ],
    ),
    *(
        Case(
            f"128-{pairs.split()[0]}-{nic['congestion_control']}",
            f"128 hosts, 1 MB each, {pairs}, {title}",
            scenario,
            [Quantity("Mean FCT, us", _mean_fct, None, ns3), *more],
            range(1, 6),
            is_large=True,
        )
        for title, nic, ns3, more in (("PFC only", _PFC_ONLY, 292, _SHARING), ("DCQCN", _DCQCN, 1151, []))
        for pairs, scenario in (
            ("random pairs", permutation(128, **_as_ns3(nic))),
            ("pairs on different leaves", _between_leaves(nic)),
        )
    ),
]
