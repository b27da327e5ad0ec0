"""Reads HPCC's config.txt, which has a key and its values on each line.

It remembers which keys were used, so that the import can list the others.
"""

from itertools import islice, takewhile

from testbed.importers.source import InputFile, Row, refusal
from testbed.scenario.values.clock import NS

_CONFIG_KEYS = {"TOPOLOGY_FILE", "FLOW_FILE", "ENABLE_QCN", "PACKET_PAYLOAD_SIZE", "CC_MODE", "SIMULATOR_STOP_TIME"}
_CONFIG_KEYS |= {"KMAX_MAP", "KMAX", "BUFFER_SIZE", "RATE_AI"}
_NS3_RDMA_KEYS = {"KMAX", "KMIN", "CNP_INTERVAL", "DCTCP_GAIN", "BYTE_COUNTER", "APP_START_TIME", "FLOW_LEVEL_ECMP"}
_CONWEAVE_KEYS = {"LB_MODE", "ENABLE_IRN", "FLOWGEN_START_TIME", "FLOWGEN_STOP_TIME", "CONWEAVE_TX_EXPIRY_TIME"}
# SimAI's newer configs set ns-3's attributes by their own names.
_ATTRIBUTES = {
    "QbbNetDevice::QcnEnabled": "ENABLE_QCN",
    "SwitchNode::PfcEnabled": "ENABLE_PFC",
    "RdmaHw::Mtu": "PACKET_PAYLOAD_SIZE",
    "RdmaHw::CcMode": "CC_MODE",
    "RdmaHw::RateAI": "RATE_AI",
    "RdmaHw::RateHAI": "RATE_HAI",
    "RdmaHw::MinRate": "MIN_RATE",
    "RdmaHw::RateBound": "RATE_BOUND",
    "MellanoxDcqcn::AlphaResumInterval": "ALPHA_RESUME_INTERVAL",
    "MellanoxDcqcn::RateDecreaseInterval": "RATE_DECREASE_INTERVAL",
    "MellanoxDcqcn::ClampTargetRate": "CLAMP_TARGET_RATE",
    "MellanoxDcqcn::RPTimer": "RP_TIMER",
    "MellanoxDcqcn::EwmaGain": "EWMA_GAIN",
    "MellanoxDcqcn::FastRecoveryTimes": "FAST_RECOVERY_TIMES",
}
_BOOLEANS = {"true": "1", "false": "0"}

HPCC, NS3_RDMA, CONWEAVE, NS3_DATACENTER = "HPCC", "ns3-rdma", "ConWeave", "ns3-datacenter"


def is_config(source: InputFile) -> bool:
    return any(row.words[0].upper() in _CONFIG_KEYS for row in islice(source.rows(), 500))


class Config:
    def __init__(self, source: InputFile | None) -> None:
        self.path = source.path if source else None
        self._rows: dict[str, Row] = {}
        self._used: set[str] = set()
        self._lines: dict[str, list[str]] = {}
        for where, words in source.rows() if source else ():
            # HPCC's own annotated config has its comments in braces.
            row = Row(where, list(takewhile(lambda word: not word.startswith(("{", "//")), words)))
            if row.words:
                key = _ATTRIBUTES.get(words[0].removeprefix("ns3::"), words[0].upper())
                self._lines.setdefault(key, []).append(" ".join(row.words)[:80])
                self._rows[key] = Row(where, [_BOOLEANS.get(word, word) for word in row.words])
        # The program that the files were written for, once one of them shows it. HPCC's own files show nothing.
        self.program: str | None = None
        if not _CONWEAVE_KEYS.isdisjoint(self._rows):
            self.program = CONWEAVE
        elif "CC_MODE" not in self._rows and not _NS3_RDMA_KEYS.isdisjoint(self._rows):
            self.program = NS3_RDMA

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
        default = 3.01 if self.path and self.program in (None, NS3_DATACENTER) else 0
        return round(self.number("SIMULATOR_STOP_TIME", default) * 1e9) * NS or None

    def unused(self) -> dict[str, list[str]]:
        """The lines of each key that was not used."""
        return {key: lines for key, lines in self._lines.items() if key not in self._used}

    def replaced(self) -> list[str]:
        return [line for key, lines in self._lines.items() if key in self._used for line in lines if line != lines[-1]]
