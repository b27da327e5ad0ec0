"""The evidence that a student gets of a hidden fault.

It is what an engineer on call would have: the devices' counters and the jobs' log. Nothing in it names the cause.
"""

import csv
import io
from typing import Any

from rich.console import Console
from rich.table import Table

from testbed.errors import MachineError
from testbed.results.result import Result
from testbed.results.spreadsheet import as_text

# These list the keys to show, rather than the keys to hide, so that a new key in results cannot reveal the fault.
_PORT = (
    *("tx_packets", "rx_packets", "tx_bytes", "rx_bytes", "buffer_drops", "headroom_drops", "watchdog_drops"),
    *("fec_corrected", "fec_uncorrected"),
)
_QUEUE = ("tx_packets", "peak_queue_bytes", "buffer_drops", "ecn_marked", "pause_tx", "pause_rx", "paused_us")
_NIC = (
    *("out_of_sequence", "packet_seq_err", "duplicate_request", "local_ack_timeout_err"),
    *("np_ecn_marked_roce_packets", "np_cnp_sent", "rp_cnp_handled"),
)
_JOB = ("name", "from", "to", "status", "bytes", "delivered_bytes", "fct_us")

Rows = list[list[Any]]


def evidence(result: Result, title: str) -> dict[str, str]:
    """The files of counters/, by name."""
    data = result.data
    # A native run that fell behind has slightly wrong times, but its counters are still right.
    if reasons := [reason for reason in data["invalid_because"] if "fell behind" not in reason]:
        raise MachineError(f"the incident's run is not valid: {reasons[0]}")
    queues = {(port, int(number)): row for port, rows in data["queues"].items() for number, row in rows.items()}
    tables: dict[str, Rows] = {
        "jobs": [list(_JOB), *(_cells(flow, _JOB) for flow in data["flows"])],
        "nics": [["host", *_NIC], *([host, *_cells(row, _NIC)] for host, row in data["hosts"].items())],
        "ports": [["port", *_PORT], *([port, *_cells(row, _PORT)] for port, row in data["ports"].items())],
        "queues": [["port", "priority", *_QUEUE], *([*queue, *_cells(row, _QUEUE)] for queue, row in queues.items())],
    }
    return {f"{name}.csv": _as_csv(rows) for name, rows in tables.items()} | {"all.txt": _aligned(title, tables)}


def _cells(row: dict[str, Any], keys: tuple[str, ...]) -> list[Any]:
    return [round(row[key]) if isinstance(row.get(key), float) else row.get(key, "") for key in keys]


def _as_csv(rows: Rows) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _aligned(title: str, tables: dict[str, Rows]) -> str:
    text = io.StringIO()
    out = Console(file=text, width=250, markup=False, emoji=False, color_system=None)
    out.print(title)
    for name, (headings, *rows) in tables.items():
        table = Table(box=None, pad_edge=False)
        for number, heading in enumerate(headings):
            table.add_column(heading, justify="right" if number else "left")
        for row in rows:
            table.add_row(*map(str, row))
        out.print(f"\n== {name}", table, sep="\n")
    return text.getvalue()
