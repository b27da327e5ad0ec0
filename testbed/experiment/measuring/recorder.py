"""Writes what the agent streams during a run into the run folder."""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from testbed.agent.messages import Progress
from testbed.experiment.measuring.senders import MANAGEMENT_QPN, pair_name
from testbed.experiment.measuring.tallies import Freed, Tally
from testbed.results.pcapng import Capture
from testbed.results.series import PORT_LEVELS, PORT_TOTALS, Series
from testbed.scenario.plugins.amounts import ONE, UNITS
from testbed.scenario.plugins.choice import ROLES
from testbed.scenario.resolved import Resolved
from testbed.scenario.traffic.flows import Flow
from testbed.scenario.values.clock import US
from testbed.system import ring_buffers
from testbed.system.btf import Layout, members_of

_NO_WINDOW = 1 << 62  # as in bpf/plugins/interface.h
_MOST_KNOWN_SENDERS = 1 << 16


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
        scenario: Resolved,
        layout: Layout,
        folder: Path,
        on_trace: Callable[[TraceEvent], None] | None,
    ) -> None:
        self._scenario, self._on_trace = scenario, on_trace
        self.flows: dict[int, Flow] = {}
        self.freed, self._just_freed = Freed(), set[int]()
        kinds = {"port_sample": self._take_port, "sender_sample": self._take_sender, "psn_sample": self._take_psn}
        kinds |= {"send_totals": self._take_totals, "value_sample": self._take_values}
        self._by_size = {ctypes.sizeof(layout.struct(name)): take for name, take in kinds.items()}
        assert len(self._by_size) == len(kinds), "records are told apart by their sizes"
        self._captured, self._key, self._totals, self._values = map(
            layout.struct, ("capture", "send_key", "send_totals", "value_sample")
        )
        # A large run has millions of these three.
        self._read_port = members_of(layout.struct("port_sample"), "port", *PORT_LEVELS, *PORT_TOTALS).unpack_from
        of_sender = ("key", "serial", "flow", "sent_bytes", "arrived_bytes", "rate", "alpha")
        self._read_sender = members_of(layout.struct("sender_sample"), *of_sender).unpack_from
        self._read_psn = members_of(layout.struct("psn_sample"), "key", "flow", "time", "psn").unpack_from
        self._sender = lru_cache(_MOST_KNOWN_SENDERS)(self._identify)
        self._nics = list(scenario.graph.nics)
        self._port_names = {port.number: name for name, port in scenario.graph.ports.items()}
        self._uses = {scenario.graph.node_numbers[nic]: uses for nic, uses in scenario.plugins.uses.items()}
        self._arrived: dict[int, dict[int, int]] = defaultdict(dict)
        self._files = ExitStack()
        self._series = self._files.enter_context(closing(Series(folder / "series")))
        if ports := scenario.captured:
            self._capture = self._files.enter_context(closing(Capture(folder / "capture.pcapng", ports)))

    def close(self) -> None:
        self._files.close()

    def flush(self) -> None:
        """So that the series can be read while the fabric is up."""
        self._series.flush()

    def take(self, news: Progress) -> None:
        self.take_samples(news.rings["samples"])
        for record in ring_buffers.records(news.rings["captures"]):
            header = self._captured.from_buffer_copy(record.ljust(ctypes.sizeof(self._captured)))
            # What was sent before the flows started, such as LLDP, shows at time 0.
            time = max(0, header.time - news.origin)
            self._capture.add(self._port_names[header.port], time, record[-header.length :])
        if self._scenario.captured:  # so that it can be read while the fabric is up
            self._capture.flush()
        hosts = self._nics
        for event in news.trace:
            if self._on_trace and 0 < event.host <= len(hosts):
                self._on_trace(TraceEvent(event.time / US, event.kind, hosts[event.host - 1], event.qpn, event.psn))

    def share_arrived(self, flows: list[int]) -> float:
        arrived = sum(sum(self._arrived[number].values()) for number in flows)
        return min(1, arrived / max(1, sum(self.flows[number].bytes for number in flows if self.flows[number].is_rdma)))

    def take_samples(self, taken: bytes) -> set[int]:
        """Returns the serials of the send states whose last totals were among them."""
        self._just_freed = set()
        for record in ring_buffers.records(taken):
            if take := self._by_size.get(len(record)):
                take(record)
            else:
                self._series.end_interval(int.from_bytes(record, "little"))
        return self._just_freed

    def _take_port(self, record: bytes) -> None:
        sample = self._read_port(record)
        self._series.add_port(self._port_names[sample[0]], sample[1:])

    def _take_sender(self, record: bytes) -> None:
        key, serial, flow, sent, arrived, rate, alpha = self._read_sender(record)
        if name := self._sender(key, flow)[0]:
            if flow:
                self._arrived[flow][serial] = arrived
            self._series.add_sender(name, key, serial, (rate / 1e6, alpha / ONE), sent, arrived)

    def _take_values(self, record: bytes) -> None:
        sample = self._values.from_buffer_copy(record)
        if not (flow := self._sender(bytes(sample.key), sample.flow)[0]):
            return
        values: dict[str, float] = {} if sample.window == _NO_WINDOW else {"window_bytes": sample.window}
        for role, numbers in zip(ROLES, sample.values, strict=True):
            use = self._uses[sample.key.host].get(role)
            for (name, unit), number in zip(use.plugin.recorded.items() if use else (), numbers, strict=False):
                per, column = UNITS[unit].shown_per, name + UNITS[unit].suffix
                signed = ctypes.c_int64(number).value
                values[f"balancer_{column}" if column in values else column] = (
                    round(signed / per, 6) if per > 1 else signed
                )
        self._series.add_values(flow, sample.key.qpn, values)

    def _take_psn(self, record: bytes) -> None:
        key, flow, time, psn = self._read_psn(record)
        name, qpn = self._sender(key, flow)
        if name:
            self._series.add_psn(time, name, qpn, psn)

    def _take_totals(self, record: bytes) -> None:
        sample = self._totals.from_buffer_copy(record)
        self.freed.add(Tally.of(sample))
        self._just_freed.add(sample.serial)
        if name := self._sender(bytes(sample.key), sample.flow)[0]:
            self._series.end_sender(name, bytes(sample.key), sample.serial)

    def _identify(self, packed_key: bytes, flow: int) -> tuple[str | None, int]:
        """The name of the flow or of the command's queue pair, and the QPN.

        A flow's READ requests have no name, nor do rdma_cm's own messages.
        """
        key = self._key.from_buffer_copy(packed_key)
        host = self._nics[key.host - 1]
        if not flow:
            return None if key.qpn == MANAGEMENT_QPN else pair_name(host, key.qpn), key.qpn
        return self.flows[flow].name if self.flows[flow].source == host else None, key.qpn
