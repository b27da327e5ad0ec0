"""What the data path saw of each flow, and of each queue pair of a command."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from testbed.agent.messages import FlowOutcome
from testbed.experiment.measuring.readout import Readout
from testbed.scenario import counters
from testbed.scenario.result_types import FlowResult, QueuePairResult, Sender
from testbed.scenario.traffic.flows import Flow
from testbed.scenario.values.clock import NEVER, microseconds
from testbed.system.btf import as_dict

MANAGEMENT_QPN = 1  # as in bpf/core/wire.h


def pair_name(host: str, qpn: int) -> str:
    return f"QP {qpn} of {host}"


@dataclass
class Launched:
    """A flow whose start counts from `base`. It is stalled unless it ends by `cut_off`."""

    flow: Flow
    base: int
    outcome: FlowOutcome
    cut_off: int = NEVER


class Senders:
    def __init__(self, readout: Readout) -> None:
        self._readout, self._graph = readout, readout.graph
        self._lanes_of: dict[int, list[Any]] = defaultdict(list)
        for lane in readout.table("lanes", "lane")[1:]:
            self._lanes_of[lane.plan.flow].append(lane)

    def queue_pairs(self) -> list[QueuePairResult]:
        """Those of commands, each for the data that it sent. rdma_cm's own messages are left out."""
        hosts, pairs = self._graph.hosts, defaultdict(list)
        for lane in self._lanes_of[0]:
            if lane.key.qpn != MANAGEMENT_QPN:
                pairs[hosts[getattr(lane.key, "from") - 1], hosts[lane.key.to - 1], lane.key.qpn].append(lane)
        return [
            QueuePairResult(**vars(self._seen(pair_name(source, qpn), source, target, 0, lanes, lanes)), qpn=qpn)
            for (source, target, qpn), lanes in pairs.items()
            if any(lane.count.sent_packets or lane.count.injected_drops for lane in lanes)
        ]

    def flow(self, launched: Launched) -> FlowResult:
        flow, outcome = launched.flow, launched.outcome
        lanes, source = self._lanes_of[outcome.number], self._graph.node_numbers[flow.source]
        data = [lane for lane in lanes if getattr(lane.key, "from") == source and lane.has_data]
        end = outcome.end if outcome.end is not None and outcome.end <= launched.cut_off else None
        is_ok, start = end is not None and not outcome.problem, launched.base + flow.start
        elapsed = max(1, (min(self._readout.duration, launched.cut_off) if end is None else end) - start)
        arrived = sum(lane.count.arrived_bytes for lane in data) if outcome.arrived is None else outcome.arrived
        delivered = flow.bytes if is_ok else min(flow.bytes, arrived)
        return FlowResult(
            **vars(self._seen(flow.name, flow.source, flow.target, flow.dscp, lanes, data)),
            status="ok" if is_ok else "stalled" if end is None else "failed",
            error=None if end is None else outcome.problem,
            bytes=flow.bytes,
            delivered_bytes=delivered,
            start_us=microseconds(start),
            fct_us=microseconds(elapsed) if is_ok else None,
            goodput_gbps=round((is_ok and outcome.reported_gbps) or delivered * 8000 / elapsed, 3),
        )

    def _seen(self, name: str, source: str, target: str, dscp: int, lanes: list[Any], data: list[Any]) -> Sender:
        """`data` are the lanes that carried its payload. They give its paths, and the DSCP that was on the wire."""
        names, totals = self._readout.port_names, Counter[str]()
        for lane in lanes:
            totals.update(as_dict(lane.count))
        paths = {tuple(names[port] for port in lane.route if port) for lane in data}
        return Sender(
            name=name,
            source=source,
            target=target,
            dscp=data[0].dscp if data else dscp,
            counts={key: totals[key] for key in counters.names("flows")},
            paths=[list(path) for path in sorted(paths)],
            lost_on=sorted({names[lane.lost_at] for lane in lanes if lane.lost_at}),
        )
