"""What `testbed show` can show: parts of a result, as rows."""

from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.table import Table

from testbed.errors import InputError

Row = dict[str, Any]
View = Callable[[dict[str, Any]], list[Row]]


def _by_name(section: str, heading: str, *keys: str) -> View:
    return lambda result: [{heading: name} | {key: row[key] for key in keys} for name, row in result[section].items()]


def _by_priority(*keys: str) -> View:
    return lambda result: [
        {"port": port, "priority": int(priority)} | {key: row[key] for key in keys}
        for port, priorities in result["queues"].items()
        for priority, row in priorities.items()
    ]


def _listed(section: str, *keys: str) -> View:
    return lambda result: [{key: row.get(key) for key in keys} for row in result[section]]


def _nic(result: dict[str, Any]) -> list[Row]:
    hosts = result["hosts"].items()
    return [{"host": host, "counter": name, "value": n} for host, row in hosts for name, n in row.items() if n]


def _faults(result: dict[str, Any]) -> list[Row]:
    rows = _listed("faults", "kind", "at", "hits", "start_us", "end_us")(result)
    return [{"number": number} | row for number, row in enumerate(rows)]


VIEWS: dict[str, View] = {
    "ports": _by_name(
        "ports", "port", "tx_packets", "tx_bytes", "tx_roce_bytes", "buffer_drops", "injected_drops", "pause_tx"
    ),
    "pfc": _by_priority("lossless", "pause_tx", "pause_rx", "paused_us"),
    "queues": _by_priority("tx_packets", "tx_bytes", "buffer_drops", "ecn_marked", "peak_queue_bytes"),
    "nic": _nic,
    "gids": _by_name("devices", "host", "device", "gid_index", "address"),
    "qps": _listed("queue_pairs", "from", "to", "qpn", "dscp", "sent_packets", "retransmitted_packets", "cnps"),
    "faults": _faults,
    "findings": _listed("findings", "kind", "text"),
}


def named(topic: str) -> View:
    if topic not in VIEWS:
        raise InputError(f"unknown topic {topic!r}. Choose from {', '.join(VIEWS)}.")
    return VIEWS[topic]


def print_rows(out: Console, rows: list[Row]) -> None:
    if not rows:
        out.print("There are none.")
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading, value in rows[0].items():
        table.add_column(heading, justify="left" if isinstance(value, str) else "right", overflow="fold")
    for row in rows:
        table.add_row(*("-" if v is None else str(v) if isinstance(v, str | bool) else f"{v:,}" for v in row.values()))
    out.print(table)
