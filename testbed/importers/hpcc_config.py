"""Reads HPCC's config.txt, which has a key and its values on each line.

It remembers which keys were used, so that the import can list the others.
"""

from itertools import islice, takewhile

from testbed.importers.source import Row, Source, refusal
from testbed.scenario.values.clock import NS

_CONFIG_KEYS = {"TOPOLOGY_FILE", "FLOW_FILE", "ENABLE_QCN", "PACKET_PAYLOAD_SIZE", "CC_MODE", "SIMULATOR_STOP_TIME"}
_CONFIG_KEYS |= {"KMAX_MAP", "KMAX", "BUFFER_SIZE", "RATE_AI"}
_NS3_RDMA_KEYS = {"KMAX", "KMIN", "CNP_INTERVAL", "DCTCP_GAIN", "BYTE_COUNTER", "APP_START_TIME", "FLOW_LEVEL_ECMP"}


def is_config(source: Source) -> bool:
    return any(row.words[0].upper() in _CONFIG_KEYS for row in islice(source.rows(), 500))


class Config:
    def __init__(self, source: Source | None) -> None:
        self.path = source.path if source else None
        self._rows: dict[str, Row] = {}
        self._used: set[str] = set()
        self._lines: dict[str, list[str]] = {}
        for where, words in source.rows() if source else ():
            # HPCC's own annotated config has its comments in braces.
            row = Row(where, list(takewhile(lambda word: not word.startswith(("{", "//")), words)))
            if row.words:
                key = words[0].upper()
                self._lines.setdefault(key, []).append(" ".join(row.words)[:80])
                self._rows[key] = row
        self.is_ns3_rdma = "CC_MODE" not in self._rows and not _NS3_RDMA_KEYS.isdisjoint(self._rows)

    def row(self, key: str) -> Row | None:
        self._used.add(key)
        return self._rows.get(key)

    def peek(self, key: str) -> Row | None:
        """Like `row`, but the key does not count as used."""
        return self._rows.get(key)

    def number(self, key: str, default: float, most: float = 1e18) -> float:
        if not (row := self.row(key)):
            return default
        if len(row.words) > 2:
            raise refusal(row.where, f"{key} takes one plain number, and has {' '.join(row.words[1:])[:40]!r}")
        return row.number(1, key, most)

    def by_rate(self, key: str, most: float) -> dict[int, float]:
        """A count, and then that many pairs of a rate in b/s and a value."""
        if not (row := self.row(key)):
            return {}
        columns = range(2, 2 + 2 * row.whole(1, f"the count of {key}", 1000), 2)
        return {row.whole(at, f"a rate of {key}"): row.number(at + 1, f"a value of {key}", most) for at in columns}

    def payload(self) -> int:
        return max(1, int(self.number("PACKET_PAYLOAD_SIZE", 1000, most=65535)))

    def stop(self) -> int | None:
        return round(self.number("SIMULATOR_STOP_TIME", 0, most=1e6) * 1e9) * NS or None

    def unused(self) -> dict[str, list[str]]:
        """The lines of each key that was not used."""
        return {key: lines for key, lines in self._lines.items() if key not in self._used}

    def replaced(self) -> list[str]:
        return [line for key, lines in self._lines.items() if key in self._used for line in lines if line != lines[-1]]
