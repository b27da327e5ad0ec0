"""Random valid scenarios, held against what must be true of any."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import testbed
from benchmarks.soak import drawing
from benchmarks.soak.outcome import Outcome
from testbed.results import stored
from testbed.scenario.loading import resolved
from testbed.scenario.resolved import Resolved
from testbed.scenario.values.units import TIME
from testbed.studies.sweep.grid import parse_seeds

_CRAWL_GBPS = 0.01  # below this, one packet can outlast the limit
_DROPS = ("buffer_drops", "injected_drops", "watchdog_drops", "no_route_drops", "ttl_drops")


def soak(folder: Path) -> Outcome:
    seeds = parse_seeds(os.environ.get("SOAK_SEEDS", "200"))
    outcome, packets, paused, lossy = Outcome(), 0, 0, 0
    for seed in seeds:
        scenario, where = testbed.load(drawing.scenario(seed)), folder / f"seed-{seed}"
        try:
            result = testbed.run(scenario, where, engine="guest")
        except testbed.TestbedError as error:
            outcome.note(f"seed {seed}", [str(error)])
            continue
        outcome.note(f"seed {seed}", faults := list(objections(resolved(scenario), result)))
        packets += result["ports.*.tx_packets"]
        paused += bool(result["ports.*.paused_us"])
        lossy += any(result[f"ports.*.{kind}"] for kind in _DROPS)
        if not faults:
            shutil.rmtree(where)
    outcome.summary = f"{len(seeds)} scenarios and {packets:,} packet-hops; {paused} paused and {lossy} lost packets"
    return outcome


def objections(scenario: Resolved, result: testbed.Result) -> Iterator[str]:
    data = result.data
    yield from data["invalid_because"]  # conservation, lateness and kernel warnings
    for each in (*data["flows"], *data["workloads"]):
        if "wrong" in each.get("error", ""):
            yield f"{each['name']}: {each['error']}"
    for flow in data["flows"]:
        if flow["status"] == "ok" and flow["delivered_bytes"] != flow["bytes"]:
            yield f"{flow['name']} ended well with {flow['delivered_bytes']} of {flow['bytes']} bytes"
        if flow["status"] != "ok" and not (
            _may_not_finish(scenario, data) or _is_only_slow(flow, result) or _ends_given_time(scenario, flow, result)
        ):
            yield f"{flow['name']} {flow['status']}: {flow.get('error', 'it reached the limit')}"
    if not _may_lose_pauses(scenario):
        for port, priorities in data["queues"].items():
            for priority, queue in priorities.items():
                if queue["lossless"] and (drops := queue["buffer_drops"] + queue["headroom_drops"]):
                    yield f"{port} dropped {drops} packets of the lossless priority {priority}"


def _may_not_finish(scenario: Resolved, data: dict[str, Any]) -> bool:
    """Every fault that is drawn is mild, or ends."""
    nic = scenario.devices.nic
    return (
        nic.retries not in (7, None) or nic.roce == "v1" or any(each["kind"] == "deadlock" for each in data["findings"])
    )


def _is_only_slow(flow: dict[str, Any], result: testbed.Result) -> bool:
    """Timeouts and DCQCN can make a flow outlast the limit. One that has stopped sending is stuck."""
    rows = [(time, numbers) for time, name, numbers in stored.series(result.folder, "flows") if name == flow["name"]]
    if flow["status"] != "stalled" or not (flow["cnps"] or flow["timeouts"]) or not rows:
        return False
    still_sends = any(sent for time, (sent, *_) in rows if time > result["duration_us"] / 2)
    _, (_, _, last_rate_limit, *_) = rows[-1]
    return still_sends or last_rate_limit < _CRAWL_GBPS


def _ends_given_time(scenario: Resolved, flow: dict[str, Any], result: testbed.Result) -> bool:
    """The series leave out a READ's requests, which timeouts in lockstep with other flows' can lose again and again."""
    if flow["status"] != "stalled" or not flow["timeouts"]:
        return False
    longer = testbed.load(result.folder / "scenario.yaml", changes={"limit": TIME.exact(10 * scenario.limit)})
    flows = testbed.run(longer, result.folder / "longer", engine="guest", overwrite=True).data["flows"]
    return any(each["name"] == flow["name"] and each["status"] == "ok" for each in flows)


def _may_lose_pauses(scenario: Resolved) -> bool:
    """Or gain frames: headroom covers what the cable holds, and not copies of it."""
    return any(fault.kind in ("down", "flap", "duplicate") for fault in scenario.document.faults)
