"""The peaks of a span of time, and of a fabric's whole life.

The data path keeps one value for each peak. A span begins by setting it back to the present level, so the highest
values of the earlier spans are kept here.
"""

import ctypes
from collections.abc import Iterator
from typing import Any

from testbed.agent.messages import Patch
from testbed.experiment.measuring.readout import Readout
from testbed.scenario import counters

_PORT, _EGRESS, _INGRESS, _NIC = (
    [each.name for each in declared if each.source is counters.Source.DATA_PATH and not each.is_total]
    for declared in (counters.PORT, counters.EGRESS, counters.INGRESS, counters.NIC)
)
_THRESHOLD = "threshold_at_peak"  # no peak itself: it goes with peak_held_bytes


class EarlierPeaks:
    def __init__(self) -> None:
        self._readout: Readout | None = None

    def begin_span(self, readout: Readout) -> list[Patch]:
        """Returns the patches that set the data path's peaks back. The readout gets the whole life's."""
        patches = []
        for table, struct, levels in _peaks(readout):
            start = ctypes.addressof(struct) - ctypes.addressof(getattr(readout, table))
            for name, level in levels.items():
                if getattr(struct, name) != level:
                    field = getattr(type(struct), name)
                    patches.append(Patch(table, start + field.offset, level.to_bytes(field.size, "little")))
        self._readout = self.whole_life(readout)
        return patches

    def whole_life(self, readout: Readout) -> Readout:
        """Raises the readout's peaks to those of the earlier spans."""
        if self._readout:
            for (_, now, names), (_, earlier, _) in zip(_peaks(readout), _peaks(self._readout), strict=True):
                _merge(now, earlier, list(names))
        return readout


def _peaks(readout: Readout) -> Iterator[tuple[str, Any, dict[str, int]]]:
    """Each struct with peaks, after its table, with the levels from which they start again. Others start from 0."""

    def levels(names: list[str], **known: int) -> dict[str, int]:
        return dict.fromkeys(names, 0) | known

    for port in readout.ports:
        yield "ports", port.count, levels(_PORT, peak_queue_bytes=port.queued_bytes)
        for queue, held in zip(port.egress, port.ingress, strict=True):
            yield "ports", queue.count, levels(_EGRESS, peak_queue_bytes=queue.bytes)
            total = held.bytes + held.headroom_bytes
            known = {"peak_held_bytes": total, "peak_headroom_bytes": held.headroom_bytes}
            yield (
                "ports",
                held.count,
                levels(_INGRESS, **known, threshold_at_peak=total and held.count.threshold_at_peak),
            )
            yield "ports", held, {"blame_votes": 0, "deepest_bytes": 0}
    for node in readout.nodes:
        yield "nodes", node.count, levels(_NIC, peak_reorder_bytes=node.reorder_bytes)
        for pool in node.pools:
            yield "nodes", pool, {"peak": pool.used}


def _merge(now: Any, earlier: Any, names: list[str]) -> None:
    if "blame_votes" in names:  # two majority votes, as in switch/buffer.h
        agree = now.blamed_port == earlier.blamed_port
        if earlier.blame_votes > now.blame_votes:
            now.blamed_port = earlier.blamed_port
        now.blame_votes = abs(now.blame_votes + (earlier.blame_votes if agree else -earlier.blame_votes))
        return
    if _THRESHOLD in names and earlier.peak_held_bytes >= now.peak_held_bytes:
        now.threshold_at_peak = earlier.threshold_at_peak
    for name in names:
        if name != _THRESHOLD:
            setattr(now, name, max(getattr(now, name), getattr(earlier, name)))
