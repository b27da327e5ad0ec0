"""What must hold of any run that the soak draws. `python -m benchmarks.sabotage` shows that each law can fail."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from scapy.utils import RawPcapNgReader

from testbed import Result
from testbed.results import stored
from testbed.scenario import hazards
from testbed.scenario.resolved import Resolved
from testbed.scenario.topology.graph import FRAME_OVERHEAD_BYTES
from testbed.scenario.values.clock import NS, US

_SHORTEST_FRAME = 60
_MOST_ADDED_HEADERS = 64  # by SRv6, RoCE v1 and selective repeat
_MANY_RESENDS = 0.2
# These say that something was resent, or that nothing happened, and not why.
_NO_CAUSE = {"retransmission", "retries-exceeded", "fault-never-hit", "pause-tree", "pfc-idle", "dcbx-adopted"}


def is_valid(_: Resolved, result: Result) -> Iterator[str]:
    """Packets are conserved, nothing is late, and the kernel does not warn."""
    yield from result.data["invalid_because"]


def data_arrives_unchanged(_: Resolved, result: Result) -> Iterator[str]:
    for each in (*result.data["flows"], *result.data["workloads"]):
        if "wrong" in each.get("error", ""):
            yield f"{each['name']}: {each['error']}"


def bytes_are_delivered(_: Resolved, result: Result) -> Iterator[str]:
    """The sender's program says whether it is done, and the receiver's NIC counts what arrived."""
    for flow in result.data["flows"]:
        if flow["delivered_bytes"] > flow["bytes"] or (
            flow["status"] == "ok" and flow["delivered_bytes"] < flow["bytes"]
        ):
            yield f"{flow['name']} is {flow['status']} with {flow['delivered_bytes']} of {flow['bytes']} bytes"


def links_keep_their_rates(scenario: Resolved, result: Result) -> Iterator[str]:
    """In each sample of each port, and from each captured frame to the next."""
    graph = scenario.graph
    for time_us, name, (_, gbps, *_, interval_us) in stored.series(result.folder, "ports"):
        port = graph.ports[name]
        begun = port.time_for(graph.largest_frame + _MOST_ADDED_HEADERS)  # a frame counts as it starts
        if (gbps - 0.001) * 1e9 / port.rate * interval_us * US > interval_us * US + begun:
            yield f"{name} sent {gbps} Gb/s at {time_us} us, on a link of {port.rate / 1e9:g}"
    if not scenario.captured:
        return
    last_arrival: dict[str, int] = {}
    frames: Any = RawPcapNgReader(str(result.folder / "capture.pcapng"))
    for frame, about in frames:
        name, arrival = about.ifname.decode(), (about.tshigh << 32 | about.tslow) * NS
        needed = graph.ports[name].time_for(max(len(frame), _SHORTEST_FRAME) + FRAME_OVERHEAD_BYTES)
        if last_arrival.get(name) and arrival - last_arrival[name] < needed - NS:
            yield f"on {name} a frame of {len(frame)} bytes took {(arrival - last_arrival[name]) // NS} ns"
        last_arrival[name] = arrival


def _retries_used(flow: Mapping[str, int]) -> int:
    return flow["timeouts"] + flow["naks"] + flow["implied_naks"]


def flows_end(scenario: Resolved, result: Result) -> Iterator[str]:
    """Each fault that is drawn is mild, ends, or leaves another path. `validate` must have foreseen a deadlock."""
    if "deadlock" in result["findings"] and hazards.first_cycle(scenario)[1]:
        return
    graph, nic, flows = scenario.graph, scenario.devices.nic, result.data["flows"]
    excused = {
        flow["name"].partition(":")[0]  # a collective's flows wait for each other, so they are excused together
        for flow in flows
        if (nic.roce == "v1" and len(graph.some_path(*graph.endpoints(flow["from"], flow["to"]))) > 3)
        or (flow["status"] == "failed" and nic.retries is not None and _retries_used(flow) >= nic.retries)
    }
    for flow in flows:
        if flow["status"] != "ok" and flow["name"].partition(":")[0] not in excused:
            yield f"{flow['name']} {flow['status']}: {flow.get('error', 'it reached the limit')}"


def selective_repeat_hides_loss(scenario: Resolved, result: Result) -> Iterator[str]:
    if scenario.devices.nic.recovery == "selective" and all(flow["status"] == "ok" for flow in result.data["flows"]):
        for counter in ("completer_retry_err", "duplicate_request", "out_of_seq_request"):
            if count := result[f"hosts.*.{counter}"]:
                yield f"under selective repeat, rxe counted {count} of {counter}"


def lossless_classes_lose_nothing(scenario: Resolved, result: Result) -> Iterator[str]:
    """Except at a port whose own pause frames were lost with its link."""
    silenced = {
        port for fault in scenario.document.faults if fault.down or fault.flap for port in fault.ports(scenario.graph)
    }
    for port, priorities in result.data["queues"].items():
        for priority, queue in priorities.items():
            drops = queue["buffer_drops"] + queue["headroom_drops"] * (port not in silenced)
            if queue["lossless"] and drops:
                yield f"{port} dropped {drops} packets of the lossless priority {priority}"


def trouble_has_a_cause(_: Resolved, result: Result) -> Iterator[str]:
    for flow in result.data["flows"]:
        resent_much = flow["retransmitted_packets"] > max(10, _MANY_RESENDS * flow["sent_packets"])
        if (flow["status"] != "ok" or resent_much) and not set(result["findings"]) - _NO_CAUSE:
            yield f"no finding says why {flow['name']} {'resent so much' if resent_much else flow['status']}"


LAWS: list[Callable[[Resolved, Result], Iterator[str]]] = [
    is_valid,
    data_arrives_unchanged,
    bytes_are_delivered,
    links_keep_their_rates,
    flows_end,
    selective_repeat_hides_loss,
    lossless_classes_lose_nothing,
    trouble_has_a_cause,
]


def broken(scenario: Resolved, result: Result) -> dict[str, str]:
    """Each law that the run broke, with its first breach."""
    return {law.__name__: breach for law in LAWS if (breach := next(law(scenario, result), None))}
