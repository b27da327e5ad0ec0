"""Time series as CSV, written as samples arrive. Something idle has no rows, apart from a closing zero."""

import csv
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from testbed.model.clock import US

_PORT_COLUMNS = ("time_us", "port", "queue_bytes", "tx_gbps", "paused_share", "pause_tx", "buffer_drops", "ecn_marked")
_FLOW_COLUMNS = ("time_us", "flow", "sent_gbps", "goodput_gbps", "rate_limit_gbps", "alpha")


class Series:
    """Takes running totals, and writes what happened in each interval."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._files = ExitStack()
        self._ports, self._flows = (
            csv.writer(self._files.enter_context((folder / name).open("w", newline="", encoding="utf-8")))
            for name in ("ports.csv", "flows.csv")
        )
        self._ports.writerow(_PORT_COLUMNS)
        self._flows.writerow(_FLOW_COLUMNS)
        self._time = 0
        self._totals: dict[str | int, Counter[str]] = {}
        self._queues: dict[str, int] = {}
        self._pacing: dict[str, dict[int, tuple[float, float]]] = {}
        self._port_news: dict[str, Counter[str]] = {}
        self._flow_news: dict[str, Counter[str]] = {}

    def close(self) -> None:
        self._files.close()

    def add_port(self, port: str, queue_bytes: int, **totals: int) -> None:
        self._queues[port] = queue_bytes
        self._port_news[port] = self._growth(port, totals) + Counter(changed=1)

    def add_lane(self, flow: str, lane: int, rate_gbps: float, alpha: float, **totals: int) -> None:
        self._pacing.setdefault(flow, {})[lane] = rate_gbps, alpha
        self._flow_news[flow] = self._flow_news.get(flow, Counter()) + self._growth(lane, totals)

    def end_interval(self, time: int) -> None:
        if (span := time - self._time) <= 0:
            return
        self._time = time

        def gbps(count: int) -> float:
            return round(count * 8000 / span, 3)

        for port, grew in self._port_news.items():
            rates = (gbps(grew["tx_bytes"]), round(grew["paused_time"] / span, 4))
            self._ports.writerow((time / US, port, self._queues[port], *rates, *(grew[n] for n in _PORT_COLUMNS[5:])))
        for flow, grew in self._flow_news.items():
            limits, alphas = zip(*self._pacing[flow].values(), strict=True)
            pacing = (round(sum(limits), 3), round(sum(alphas) / len(alphas), 5))
            self._flows.writerow((time / US, flow, gbps(grew["sent_bytes"]), gbps(grew["arrived_bytes"]), *pacing))
        self._port_news = {port: Counter() for port, grew in self._port_news.items() if grew}
        self._flow_news = {flow: Counter() for flow, grew in self._flow_news.items() if grew}

    def _growth(self, key: str | int, totals: dict[str, int]) -> Counter[str]:
        before, self._totals[key] = self._totals.get(key, Counter()), Counter(totals)
        return self._totals[key] - before
