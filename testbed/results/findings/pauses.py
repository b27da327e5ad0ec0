"""What PFC did: deadlocks, storms, pause trees and their victims, the watchdog, or nothing at all."""

from collections import defaultdict
from collections.abc import Iterator

import networkx

from testbed.results.findings.evidence import Evidence, Queue, finding, listed, slowness, span
from testbed.scenario.result_types import Finding
from testbed.scenario.topology.cycles import in_order
from testbed.scenario.values.clock import US
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.wording import counted

# A cycle of pauses can be undone by a resume that is still on its way.
_STUCK_ROUND_TRIPS = 10
# A queue that was paused for less than this share of its upstream's time is congested by itself.
_PASSED_ON_SHARE = 0.25
_VICTIM_PAUSED_SHARE, _VICTIM_GOODPUT_SHARE = 0.1, 0.9
# A port gives credit back a quarter at a time, so only the rest is sure to be with its peer.
_USABLE_CREDIT_SHARE = 0.75


def deadlocks(evidence: Evidence) -> Iterator[Finding]:
    stuck = {
        queue: counters
        for queue, counters in evidence.each_queue()
        if counters["paused_at_end_us"] * US
        > _STUCK_ROUND_TRIPS * evidence.graph.round_trip([evidence.graph.ports[queue[0]]])
    }
    waits = networkx.DiGraph()
    for (port, priority), counters in stuck.items():
        for came_by in counters["held_at_end"].keys() & evidence.ports.keys():
            if (upstream := (evidence.far_end(came_by), priority)) in stuck:
                waits.add_edge(upstream, (port, priority))
    for knot in sorted(map(sorted, networkx.strongly_connected_components(waits))):
        if len(knot) == 1:
            continue
        cycle = [queue for queue, _ in networkx.find_cycle(networkx.DiGraph(sorted(waits.subgraph(knot).edges)))]
        ports = in_order([port for port, _ in cycle])
        behind = sorted(port for port, _ in networkx.ancestors(waits, cycle[0]) - set(cycle))
        yield finding(
            "deadlock",
            ports,
            f"Deadlock on priority {cycle[0][1]}: {' -> '.join([*ports, ports[0]])}. Each port is paused until "
            f"the next one drains, and none has sent for the last "
            f"{span(min(stuck[queue]['paused_at_end_us'] for queue in cycle))}."
            + (f" Stuck behind them: {listed(behind)}." if behind else ""),
        )


def pause_trees(evidence: Evidence) -> Iterator[Finding]:
    trees: dict[Queue, list[str]] = defaultdict(list)
    for (port, priority), counters in evidence.each_queue():
        if counters["paused_us"] and (root := _root(evidence, port, priority)):
            trees[root, priority].append(port)
    for (root, priority), paused in trees.items():
        paused.sort(key=lambda port: -evidence.queue(port, priority)["paused_us"])
        times = listed(f"{port} for {span(evidence.queue(port, priority)['paused_us'])}" for port in paused)
        if root in evidence.hosts:
            yield from _pausing_host(evidence, root, priority, times)
        else:
            peak = SIZE.rounded(evidence.queue(root, priority).get("peak_queue_bytes", 0))
            text = f"Congestion at {root} (peak queue {peak}) is the root of pauses on priority {priority}: {times}."
            yield finding("pause-tree", [root, *paused], text, alarm=False)
        yield from _victims(evidence, root, priority, paused)


def _root(evidence: Evidence, port: str, priority: str) -> str | None:
    """Follow a paused port downstream, to the port or host that is slow by itself. None in a cycle."""
    seen = set()
    while port not in seen:
        seen.add(port)
        far_end = evidence.graph.ports[evidence.far_end(port)]
        if far_end.node in evidence.hosts:
            return far_end.node
        blamed = evidence.queue(far_end.name, priority).get("paused_because_of")
        passed_on = _PASSED_ON_SHARE * evidence.queue(port, priority)["paused_us"]
        if not blamed or evidence.queue(blamed, priority).get("paused_us", 0) < passed_on:
            return blamed
        port = blamed
    return None


def _pausing_host(evidence: Evidence, host: str, priority: str, times: str) -> Iterator[Finding]:
    ports = [port.name for port in evidence.graph.ports_of(host)]
    frames = counted(sum(evidence.ports[port]["pause_tx"] for port in ports), "pause frame")
    frames = "too few credits" if evidence.switch.credits else frames
    if evidence.hosts[host]["host_stopped_us"]:
        cause = f"{host}'s NIC sent {frames} while passing nothing on to its host"
        yield finding("pause-storm", ports, f"{cause}. On priority {priority} the storm paused {times}.")
    if waited := evidence.hosts[host]["host_limited_packets"]:
        cause = f"{host} takes packets more slowly than they arrive ({waited:,} had to wait), so its NIC sent {frames}"
        yield finding("slow-receiver", ports, f"{cause}. On priority {priority} that paused {times}.")


def absorbed_slowness(evidence: Evidence) -> Iterator[Finding]:
    """Hosts that held packets up, although their NICs neither paused nor dropped."""
    for host, counters in evidence.hosts.items():
        ports = evidence.graph.ports_of(host)
        if (
            (counters["host_limited_packets"] or counters["host_stopped_us"])
            and any(evidence.ports[port.name]["rx_packets"] for port in ports)
            and not any(evidence.ports[port.far_end]["paused_us"] for port in ports)
            and not any(evidence.ports[port.name]["buffer_drops"] for port in ports)
        ):
            text = f"{host} {slowness(counters)}. They waited in its NIC's buffer."
            yield finding("slow-receiver", [port.name for port in ports], text)


def scarce_credits(evidence: Evidence) -> Iterator[Finding]:
    """Ports that waited for credit on a cable that holds more than the credits cover."""
    graph, credits = evidence.graph, evidence.switch.credits
    starved = {
        port: counters["paused_us"]
        for (port, priority), counters in evidence.each_queue()
        if credits and counters["paused_us"]
        if credits * _USABLE_CREDIT_SHARE < graph.automatic_headroom(graph.ports[port])
        if evidence.queue(evidence.far_end(port), priority).get("peak_held_bytes", 0) <= credits / 2
    }
    if starved:
        needed = max(graph.automatic_headroom(graph.ports[port]) for port in starved) / _USABLE_CREDIT_SHARE
        yield finding(
            "pause-tree",
            starved,
            f"The far end had room, but its credits came too late for the cable. That held "
            f"{listed(f'{port} for {span(time)}' for port, time in starved.items())}. "
            f"`switch.credits` of {SIZE.rounded(needed)} would cover it.",
            alarm=False,
        )


def _victims(evidence: Evidence, root: str, priority: str, paused: list[str]) -> Iterator[Finding]:
    for flow in evidence.flows_by(paused):
        crossed = {port for path in flow.paths for port in path}
        leaves_by = {port: queue for port, queue, _ in evidence.priorities(flow.paths, flow.dscp)}
        lasted_us = flow.fct_us or evidence.duration_us
        held_at = [
            port
            for port in paused
            if port in crossed
            and leaves_by.get(port) == int(priority)
            and evidence.queue(port, priority)["paused_us"] > _VICTIM_PAUSED_SHARE * lasted_us
        ]
        if not held_at or root in crossed or root == flow.target:
            continue
        line_gbps = min(evidence.graph.ports[port].rate for port in crossed) / 1e9
        if flow.goodput_gbps < _VICTIM_GOODPUT_SHARE * line_gbps:
            yield finding(
                "victim-flow",
                held_at,
                f"Flow {flow.name} is a victim: it does not use {root}, but pauses that spread from there held it "
                f"at {listed(held_at)}. It got {flow.goodput_gbps:.1f} of {line_gbps:g} Gb/s.",
                flow=flow.name,
            )


def watchdogs(evidence: Evidence) -> Iterator[Finding]:
    for (port, priority), counters in evidence.each_queue():
        if counters["storms"]:
            yield finding(
                "watchdog",
                [port],
                f"The watchdog on {port} detected {counted(counters['storms'], 'storm')} on priority {priority}, "
                f"dropped {counted(evidence.ports[port]['watchdog_drops'], 'packet')} and restored the queue "
                f"{counted(counters['restores'], 'time')}.",
            )


def idle_pfc(evidence: Evidence) -> Iterator[Finding]:
    used = [(queue, counters) for queue, counters in evidence.each_queue() if counters["peak_held_bytes"]]
    if evidence.switch.credits or not used or any(counters["pause_tx"] for counters in evidence.ports.values()):
        return
    (port, priority), nearest = max(
        used, key=lambda each: each[1]["peak_held_bytes"] / max(1, each[1]["threshold_at_peak"])
    )
    text = (
        f"PFC never fired. It came nearest at {port}, where priority {priority} queued at most "
        f"{SIZE.rounded(nearest['peak_held_bytes'])} against a threshold of "
        f"{SIZE.rounded(nearest['threshold_at_peak'])}."
    )
    if any(flow.counts["cnps"] for flow in evidence.flows):
        text += " Congestion control slowed the senders first."
    elif any(flow.counts["window_stalls"] for flow in evidence.flows):
        text += " The senders stopped first, with a full window of unacknowledged packets."
    yield finding("pfc-idle", [port], text, alarm=False)
