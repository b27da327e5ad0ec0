"""Writes what the agent streams during a run into the run folder."""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from testbed.datapath import rings
from testbed.datapath.btf import Layout, as_dict
from testbed.experiment.tables import DCQCN_ONE
from testbed.model.checked import Checked
from testbed.model.clock import US
from testbed.model.flows import Flow
from testbed.results.pcapng import Capture
from testbed.results.series import Series
from testbed.system.channel import Message


@dataclass(frozen=True)
class TraceEvent:
    time_us: float
    kind: str
    host: str
    qpn: int
    psn: int


class Recorder:
    def __init__(
        self,
        scenario: Checked,
        layout: Layout,
        folder: Path,
        on_trace: Callable[[TraceEvent], None] | None,
    ) -> None:
        self._scenario, self._on_trace = scenario, on_trace
        self.flows: dict[int, Flow] = {}
        self._port_sample, self._lane_sample = layout.struct("port_sample"), layout.struct("lane_sample")
        self._captured = layout.struct("capture")
        self._port_names = {port.number: name for name, port in scenario.graph.ports.items()}
        self._arrived: dict[int, dict[int, int]] = defaultdict(dict)
        self._files = ExitStack()
        self._series = self._files.enter_context(closing(Series(folder / "series")))
        if ports := scenario.document.capture:
            self._capture = self._files.enter_context(closing(Capture(folder / "capture.pcapng", ports)))

    def close(self) -> None:
        self._files.close()

    def take(self, news: Message) -> None:
        for record in rings.records(news["samples"]):
            self._take_sample(record)
        for record in rings.records(news["captures"]):
            header = self._captured.from_buffer_copy(record.ljust(ctypes.sizeof(self._captured)))
            # What was sent before the flows started, such as LLDP, shows at time 0.
            time = max(0, header.time - news["origin"])
            self._capture.add(self._port_names[header.port], time, record[-header.length :])
        for time, kind, host, qpn, psn in news.get("trace", ()):
            if self._on_trace and 0 < host <= len(self._scenario.graph.hosts):
                self._on_trace(TraceEvent(time / US, kind, self._scenario.graph.hosts[host - 1], qpn, psn))

    def share_arrived(self, flows: list[int]) -> float:
        arrived = sum(sum(self._arrived[number].values()) for number in flows)
        return min(1, arrived / max(1, sum(self.flows[number].bytes for number in flows if self.flows[number].is_rdma)))

    def _take_sample(self, record: bytes) -> None:
        if len(record) == ctypes.sizeof(self._port_sample):
            sample = as_dict(self._port_sample.from_buffer_copy(record))
            self._series.add_port(self._port_names[sample.pop("port")], **sample)
        elif len(record) == ctypes.sizeof(self._lane_sample):
            sample = as_dict(self._lane_sample.from_buffer_copy(record))
            flow = self.flows[number := sample.pop("flow")]
            if self._scenario.graph.node_numbers[flow.source] == sample.pop("host"):  # not a READ's requests
                self._arrived[number][sample["lane"]] = sample["arrived_bytes"]
                lane, rate, alpha = (sample.pop(key) for key in ("lane", "rate", "alpha"))
                self._series.add_lane(flow.name, lane, rate / 1e6, alpha / DCQCN_ONE, **sample)
        else:
            self._series.end_interval(int.from_bytes(record, "little"))
