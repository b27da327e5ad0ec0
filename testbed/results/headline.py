"""The few figures by which runs are compared."""

import math
from collections import Counter
from typing import Any

from testbed.scenario.counters import OTHER_DROPS

LABELS = {
    "duration_us": "fabric time (us)",
    "flows_finished": "flows finished",
    "flows_unfinished": "flows not finished",
    "mean_fct_us": "mean completion (us)",
    "p99_fct_us": "99th percentile completion (us)",
    "mean_goodput_gbps": "mean goodput (Gb/s)",
    "least_goodput_gbps": "least goodput (Gb/s)",
    "buffer_drops": "buffer drops",
    "other_drops": "other drops",
    "retransmitted_packets": "packets resent",
    "timeouts": "timeouts",
    "pause_frames": "pause frames",
    "ecn_marked": "ECN marks",
    "cnps": "CNPs",
    "peak_queue_bytes": "peak queue (bytes)",
}
_FEW_FINDINGS, _FINDINGS_OF_A_KIND = 8, 2


def figures(result: dict[str, Any]) -> dict[str, float | None]:
    """Completion times are those of the flows that finished. None where there is nothing to measure."""
    flows, ports = result["flows"], result["ports"].values()
    senders = [*flows, *result["queue_pairs"]]
    times = sorted(flow["fct_us"] for flow in flows if "fct_us" in flow)
    goodputs = [flow["goodput_gbps"] for flow in flows]
    return {
        "duration_us": result["duration_us"],
        "flows_finished": len(times),
        "flows_unfinished": len(flows) - len(times),
        "mean_fct_us": _mean(times),
        "p99_fct_us": times[math.ceil(0.99 * len(times)) - 1] if times else None,
        "mean_goodput_gbps": _mean(goodputs),
        "least_goodput_gbps": min(goodputs, default=None),
        "buffer_drops": sum(port["buffer_drops"] for port in ports),
        "other_drops": sum(port[key] for port in ports for key in OTHER_DROPS),
        "retransmitted_packets": sum(each["retransmitted_packets"] for each in senders),
        "timeouts": sum(each["timeouts"] for each in senders),
        "pause_frames": sum(port["pause_tx"] for port in ports),
        "ecn_marked": sum(port["ecn_marked"] for port in ports),
        "cnps": sum(each["cnps"] for each in senders),
        "peak_queue_bytes": max(port["peak_queue_bytes"] for port in ports),
    }


def leading_findings(result: dict[str, Any]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Those to show first, and the rest. Dozens of one kind must not hide another."""
    first: list[dict[str, Any]] = []
    rest: list[dict[str, Any]] = []
    seen: Counter[str] = Counter()
    for finding in result["findings"]:
        seen[finding["kind"]] += 1
        is_leading = len(result["findings"]) <= _FEW_FINDINGS or seen[finding["kind"]] <= _FINDINGS_OF_A_KIND
        (first if is_leading else rest).append(finding)
    return first, rest


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def _mean(values: list[float]) -> float | None:
    return round(sum(values) / len(values), 3) if values else None
