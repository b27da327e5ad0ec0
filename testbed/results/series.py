"""Time series as CSV, written as samples arrive. Something idle has no rows, apart from a closing zero."""

import csv
import io
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

from testbed.scenario.values.clock import US

# Columns are only ever added, at the end, since scripts may count them.
COLUMNS = {
    "ports": (
        *("time_us", "port", "queue_bytes", "tx_gbps", "paused_share", "pause_tx", "buffer_drops", "ecn_marked"),
        *("other_drops", "peak_queue_bytes", "held_bytes", "xoff_bytes", "drop_threshold_bytes", "interval_us"),
    ),
    "flows": ("time_us", "flow", "sent_gbps", "goodput_gbps", "rate_limit_gbps", "alpha", "interval_us"),
    "psn": ("time_us", "flow", "qpn", "psn"),
    "values": ("time_us", "flow", "qpn", "name", "value"),
}
PORT_LEVELS = ("queue_bytes", "peak_queue_bytes", "held_bytes", "xoff_bytes", "drop_threshold_bytes")
PORT_TOTALS = ("tx_bytes", "paused_time", "pause_tx", "buffer_drops", "ecn_marked", "other_drops")

Numbers = tuple[int, ...]
Limit = tuple[float, float]  # a rate and an alpha
_NOTHING: Numbers = (0,) * (len(PORT_LEVELS) + len(PORT_TOTALS))
_END = csv.excel.lineterminator


@lru_cache(1 << 16)
def _cell(name: str) -> str:
    """In quotes, if it needs them."""
    line = io.StringIO()
    csv.writer(line).writerow([name])
    return line.getvalue().removesuffix(_END)


@lru_cache(1 << 12)
def _rounded(amount: float, digits: int) -> str:
    """The same few rates come again and again."""
    return str(round(amount, digits))


class Series:
    """Takes running totals, and writes what happened in each interval.

    This is a large run's hot path, and so it joins its rows itself, in half the time that `csv` takes.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._files = ExitStack()
        self._ports, self._flows, self._psns, self._values = self._opened = [
            self._files.enter_context((folder / f"{name}.csv").open("w", newline="", encoding="utf-8"))
            for name in COLUMNS
        ]
        for file, columns in zip(self._opened, COLUMNS.values(), strict=True):
            csv.writer(file).writerow(columns)
        self._time = 0
        self._earlier_ports: dict[str, Numbers] = {}  # as they were when this interval began
        self._new_ports: dict[str, Numbers] = {}
        self._ports_to_close: dict[str, Numbers] = {}
        self._sender_totals: dict[int, tuple[int, int]] = {}
        self._limits: dict[str, dict[bytes, Limit]] = {}
        self._ended: set[tuple[str, bytes]] = set()
        self._flow_changes: dict[str, tuple[int, int]] = {}
        self._flows_to_close: dict[str, tuple[tuple[int, int], str]] = {}
        self._new_values: dict[tuple[str, int], dict[str, float]] = {}

    def close(self) -> None:
        self._files.close()

    def flush(self) -> None:
        for file in self._opened:
            file.flush()

    def add_port(self, port: str, sample: Numbers) -> None:
        """PORT_LEVELS and then PORT_TOTALS."""
        self._new_ports[port] = sample

    def add_sender(self, flow: str, key: bytes, serial: int, limit: Limit, sent: int, arrived: int) -> None:
        """A send state's rate limit and alpha, and its bytes so far. A reset gives a key a new serial."""
        self._limits.setdefault(flow, {})[key] = limit
        self._ended.discard((flow, key))
        before, change = self._sender_totals.get(serial, (0, 0)), self._flow_changes.get(flow, (0, 0))
        self._sender_totals[serial] = sent, arrived
        self._flow_changes[flow] = change[0] + sent - before[0], change[1] + arrived - before[1]

    def end_sender(self, flow: str, key: bytes, serial: int) -> None:
        if self._sender_totals.pop(serial, None):
            self._ended.add((flow, key))

    def add_psn(self, time: int, flow: str, qpn: int, psn: int) -> None:
        self._psns.write(f"{time / US},{_cell(flow)},{qpn},{psn}{_END}")

    def add_values(self, flow: str, qpn: int, values: dict[str, float]) -> None:
        """A queue pair's window, and what its plug-ins record."""
        self._new_values[flow, qpn] = values

    def end_interval(self, time: int) -> None:
        if (span := time - self._time) <= 0:
            return
        self._time = time
        self._write_ports(str(time / US), span)
        self._write_flows(str(time / US), span)
        csv.writer(self._values).writerows(
            (time / US, *pair, *each) for pair, own in self._new_values.items() for each in own.items()
        )
        self._new_values = {}

    def _write_ports(self, time_us: str, span: int) -> None:
        rows, ending, to_gbps = [], f"{span / US}{_END}", 8000 / span
        moved = set()
        for port, sample in (self._ports_to_close | self._new_ports).items():
            queue, peak, held, xoff, drop_threshold, sent, paused, pauses, drops, marks, other_drops = sample
            was = self._earlier_ports.get(port, _NOTHING)[len(PORT_LEVELS) :]
            rows.append(
                f"{time_us},{_cell(port)},{queue},{_rounded((sent - was[0]) * to_gbps, 3)},"
                f"{_rounded((paused - was[1]) / span, 4)},{pauses - was[2]},{drops - was[3]},{marks - was[4]},"
                f"{other_drops - was[5]},{peak},{held},{xoff},{drop_threshold},{ending}"
            )
            if sample[len(PORT_LEVELS) :] != was:
                moved.add(port)
        self._ports.write("".join(rows))
        self._ports_to_close = {port: sample for port, sample in self._new_ports.items() if port in moved}
        self._earlier_ports |= self._new_ports
        self._new_ports = {}

    def _write_flows(self, time_us: str, span: int) -> None:
        ending, to_gbps = f"{span / US}{_END}", 8000 / span
        flows = {flow: (grew, self._joint_limit(flow)) for flow, grew in self._flow_changes.items()}
        self._flows.writelines(
            f"{time_us},{_cell(flow)},{_rounded(sent * to_gbps, 3)},{_rounded(arrived * to_gbps, 3)},{limit},{ending}"
            for flow, ((sent, arrived), limit) in (self._flows_to_close | flows).items()
        )
        self._flows_to_close = {flow: ((0, 0), limit) for flow, (grew, limit) in flows.items() if any(grew)}
        self._flow_changes = {}
        while self._ended:
            flow, key = self._ended.pop()
            self._limits.setdefault(flow, {}).pop(key, None)
            if not self._limits[flow]:
                del self._limits[flow]

    def _joint_limit(self, flow: str) -> str:
        """Two cells: the sum of its queue pairs' rate limits, and the mean of their alphas."""
        rates, alphas = zip(*self._limits[flow].values(), strict=True)
        return f"{_rounded(sum(rates), 3)},{_rounded(sum(alphas) / len(alphas), 5)}"
