"""A run's series, cut down to as many frames as a page can hold, however long the run was."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import Any

from testbed.results import stored

_MOST_PSN_POINTS = 6000  # of one queue pair
_PORT_TRACKS = ("gbps", "paused", "drops", "marks", "queue", "drop_limit", "held", "xoff")

Tracks = dict[str, Any]


class Timeline:
    """Frame n lasts from `edges[n]` to `edges[n + 1]`, in microseconds. Frames are short where much happens."""

    def __init__(self, folder: Path, duration_us: float, frames: int) -> None:
        self._folder = folder
        recorded, moving = {}, set()
        for time, gbps, interval in stored.columns(folder, "ports", "time_us", "tx_gbps", "interval_us"):
            recorded[time] = interval
            if gbps:
                moving.add(time)
        self._spans = dict(sorted(recorded.items()))
        busy, times, spare = sorted(moving), list(self._spans), frames // 10
        step = len(busy) // (frames - 3 * spare) + 1
        lulls = sorted((time - self._spans[time] - before, before, time) for before, time in pairwise([0.0, *busy]))
        kept = {0.0, max([duration_us, 0.001, *times]), *busy[::step], *busy[-1:], *times[:: len(times) // spare + 1]}
        for length, before, time in lulls[-spare:]:
            kept |= {before, time - self._spans[time]} if length > self._spans[time] / 2 else set()
        self.edges = sorted({round(edge, 6) for edge in kept})
        self._lengths = [end - start for start, end in pairwise(self.edges)]
        self.usual_frame = step * median([self._spans[time] for time in busy] or [self.edges[-1]])
        self.last_packet = max(busy, default=0)

    def ports(self) -> dict[str, Tracks]:
        """Rates are means, counts are sums, and levels are peaks in KB. A track of zeros is left out."""
        frames: dict[str, dict[int, list[float]]] = defaultdict(dict)
        for frame, share, port, numbers in self._rows("ports"):
            queue, gbps, paused, _, dropped, marks, lost, peak, held, xoff, drop_limit, _ = numbers
            peak = queue if queue > peak else peak
            if (sums := frames[port].get(frame)) is None:
                counts = gbps * share, paused * share, dropped + lost, marks
                frames[port][frame] = [*counts, peak, drop_limit, held, xoff, queue, drop_limit, held, xoff]
                continue
            sums[:4] = sums[0] + gbps * share, sums[1] + paused * share, sums[2] + dropped + lost, sums[3] + marks
            if peak >= sums[4]:
                sums[4:6] = peak, drop_limit
            if held >= sums[6]:
                sums[6:8] = held, xoff
            sums[8:] = queue, drop_limit, held, xoff  # what stays until the next row
        return {port: self._port_tracks(own) for port, own in frames.items()}

    def flows(self, wanted: Collection[str], stalled: Collection[str]) -> dict[str, Tracks]:
        """Each from its `first` frame to its last, or to the end of the run if it stalled."""
        frames: dict[str, dict[int, list[float]]] = defaultdict(dict)
        for frame, share, flow, (sent, goodput, limit, alpha, _) in self._rows("flows"):
            if flow in wanted:
                so_far = frames[flow].get(frame, (0, 0))
                frames[flow][frame] = [so_far[0] + sent * share, so_far[1] + goodput * share, limit, alpha]
        tracks = {}
        for flow, own in frames.items():
            rows = [[0.0] * 4]
            for frame in range(min(own), len(self._lengths) if flow in stalled else max(own) + 1):
                rows.append(own.get(frame) or [0, 0, *rows[-1][2:]])
            columns = zip(("sent", "goodput", "limit", "alpha"), zip(*rows[1:], strict=True), (2, 2, 2, 4), strict=True)
            tracks[flow] = {"first": min(own)} | {name: _rounded(values, digits) for name, values, digits in columns}
        return tracks

    def values(self, wanted: Collection[str]) -> dict[str, dict[str, Tracks]]:
        """By flow and by name, what plug-ins recorded: the mean over each frame, and over a flow's queue pairs."""
        samples: dict[tuple[str, str], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for time, flow, name, value in stored.values(self._folder):
            if flow in wanted and name != "alpha":
                samples[flow, name][min(bisect_left(self.edges, time), len(self._lengths))].append(value)
        by_flow: dict[str, dict[str, Tracks]] = defaultdict(dict)
        for (flow, name), frames in samples.items():
            means = [float(f"{fmean(each):.5g}") for each in frames.values()]
            by_flow[flow][name] = {"time": [round(self.edges[edge], 2) for edge in frames], "value": means}
        return by_flow

    def total_goodput(self) -> list[float]:
        total = [0.0] * len(self._lengths)
        for frame, share, _, (_, goodput, *_) in self._rows("flows"):
            total[frame] += goodput * share
        return _rounded(total, 2)

    def psns(self, wanted: Collection[str], most_pairs: int) -> dict[str, list[Tracks]]:
        """For each flow, its queue pairs' points. Where there are too many, every `step`th."""
        pairs: dict[tuple[str, float], Tracks] = {}
        for time, flow, (qpn, psn) in stored.series(self._folder, "psn"):
            if flow not in wanted or ((flow, qpn) not in pairs and len(pairs) >= most_pairs):
                continue
            pair = pairs.setdefault((flow, qpn), {"qpn": int(qpn), "step": 1, "seen": 0, "time": [], "psn": []})
            if pair["seen"] % pair["step"] == 0:
                pair["time"].append(round(time, 2))
                pair["psn"].append(int(psn))
            pair["seen"] += 1
            if len(pair["time"]) > _MOST_PSN_POINTS:
                pair |= {"step": 2 * pair["step"], "time": pair["time"][::2], "psn": pair["psn"][::2]}
        by_flow = defaultdict(list)
        for (flow, _), pair in pairs.items():
            by_flow[flow].append(pair)
        return by_flow

    def _rows(self, series: str) -> Iterator[tuple[int, float, str, list[float]]]:
        """Each row's frame, and how much of that frame it covers."""
        last_time, frame, share = -1.0, 0, 0.0
        for time, name, numbers in stored.series(self._folder, series):
            if time != last_time:
                last_time, frame = time, min(max(bisect_left(self.edges, time) - 1, 0), len(self._lengths) - 1)
                share = min(1, numbers[-1] / self._lengths[frame])
            yield frame, share, name, numbers

    def _port_tracks(self, own: dict[int, list[float]]) -> Tracks:
        rows, resting = [], [0.0] * 8
        for frame in range(len(self._lengths)):
            rows.append(own[frame][:8] if frame in own else resting)
            if frame in own:
                resting = [0, 0, 0, 0, *own[frame][8:]]
        scales = (1, 100, 1, 1, 1e-3, 1e-3, 1e-3, 1e-3)
        columns = zip(_PORT_TRACKS, zip(*rows, strict=True), scales, strict=True)
        return {name: _rounded(values, 1, scale) for name, values, scale in columns if any(values)}


def _rounded(values: Collection[float], digits: int, scale: float = 1) -> list[float]:
    return list(map(_rounding(digits, scale), values))


@cache
def _rounding(digits: int, scale: float) -> Callable[[float], float]:
    """Most values repeat, and looking one up is quicker than rounding it."""
    return lru_cache(1 << 14)(lambda value: round(value * scale, digits) if value else 0)
