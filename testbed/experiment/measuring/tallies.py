"""The totals of queue pairs, which outlive their send states in the data path.

A live fabric may make queue pairs without end. So only the first to be destroyed keep a tally of their own, and the
later ones are added up for each two hosts.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from typing_extensions import Self

from testbed.scenario.traffic.flows import MOST_QUEUE_PAIRS
from testbed.system.btf import as_dict


@dataclass
class Tally:
    """What one or more send states counted. Hosts and ports are given by their numbers."""

    serial: int
    flow: int
    host: int
    peer: int
    qpn: int | None
    has_data: bool
    dscp: int
    counts: Counter[str]
    routes: set[tuple[int, ...]]
    lost_at: set[int]

    @classmethod
    def of(cls, totals: Any) -> Self:
        """From a struct send_totals."""
        key, counts = totals.key, Counter(as_dict(totals.count))
        whose = totals.serial, totals.flow, key.host, key.peer, key.qpn
        return cls(*whose, bool(totals.has_data), totals.dscp, counts, {tuple(totals.route)}, {totals.lost_at} - {0})


class Freed:
    def __init__(self) -> None:
        self.tallies: dict[tuple[int, int, int, int | None, bool], Tally] = {}
        self._listed: set[tuple[int, int | None]] = set()

    def add(self, new: Tally) -> None:
        if not new.flow and len(self._listed) < MOST_QUEUE_PAIRS:
            self._listed.add((new.host, new.qpn))
        if (new.host, new.qpn) not in self._listed:
            new.qpn = None
        tally = self.tallies.setdefault((new.flow, new.host, new.peer, new.qpn, new.has_data), new)
        if tally is not new:
            tally.serial, tally.dscp = min((tally.serial, tally.dscp), (new.serial, new.dscp))
            tally.counts += new.counts
            tally.routes |= new.routes
            tally.lost_at |= new.lost_at
