"""The topics of `testbed show`, laid out and named as SONiC and mlx5's tools print them."""

from collections.abc import Callable, Iterator
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from testbed.cli import terminal
from testbed.results.views import Row

Titled = tuple[str, list[Row]]
_HOSTS_ACROSS = 6


def _pfc(rows: list[Row]) -> Iterator[Titled]:
    for heading, key, title in (
        ("Port Rx", "pause_rx", "Pause frames received, which stop this port (SONiC: show pfc counters)"),
        ("Port Tx", "pause_tx", "Pause frames sent, which stop its peer"),
        ("Port", "paused_us", "Microseconds for which it was paused"),
    ):
        ports = {row["port"]: {f"PFC{priority}": 0 for priority in range(8)} for row in rows}
        for row in rows:
            ports[row["port"]][f"PFC{row['priority']}"] = round(row[key])
        yield (
            title,
            [{heading: port} | each for port, each in ports.items() if key != "paused_us" or any(each.values())],
        )


def _queues(rows: list[Row]) -> Iterator[Titled]:
    names = {"tx_packets": "Counter/pkts", "tx_bytes": "Counter/bytes", "buffer_drops": "Drop/pkts"}
    names |= {"ecn_marked": "EcnMarked/pkts", "peak_queue_bytes": "Watermark/bytes"}
    table = [{"Port": row["port"], "TxQ": f"UC{row['priority']}"} | _renamed(row, names) for row in rows]
    yield "Egress queues (SONiC: show queue counters, show queue watermark)", table


def _buffers(rows: list[Row]) -> Iterator[Titled]:
    names = {"pool_size_bytes": "Size", "pool_used_bytes": "Used", "pool_peak_bytes": "Watermark"}
    pools = {(row["port"].partition(":")[0], row["pool"]): _renamed(row, names) for row in rows if row["pool"]}
    table = [{"Switch": switch, "Pool": pool} | each for (switch, pool), each in sorted(pools.items())]
    yield "Pools, in bytes (SONiC: show buffer_pool watermark)", table
    names = {
        "peak_held_bytes": "Watermark",
        "threshold_at_peak": "XOFF then",
        "peak_headroom_bytes": "Headroom watermark",
    }
    names |= {"headroom_bytes": "Headroom", "headroom_drops": "Drop/pkts"}
    held = [row for row in rows if row["peak_held_bytes"] or row["headroom_drops"]]
    table = [{"Port": row["port"], "PG": f"PG{row['priority']}"} | _renamed(row, names) for row in held]
    yield "Lossless bytes held, by the port that they came in by (SONiC: show priority-group watermark)", table
    names = {"peak_queue_bytes": "Watermark", "buffer_drops": "Drop/pkts"}
    queued = [row for row in rows if row["peak_queue_bytes"]]
    table = [{"Port": row["port"], "TxQ": f"UC{row['priority']}"} | _renamed(row, names) for row in queued]
    yield "Bytes waiting to leave (SONiC: show queue watermark)", table


def _watchdog(rows: list[Row]) -> Iterator[Titled]:
    table = [
        {"QUEUE": f"{row['port']}:{row['priority']}", "STATUS": row["status"]}
        | {"STORM DETECTED/RESTORED": f"{row['storms']}/{row['restores']}"}
        | _renamed(row, {"storm_tx_drops": "TX DROP", "storm_rx_drops": "RX DROP"})
        for row in rows
    ]
    yield "Queues that had a storm (SONiC: show pfcwd stats)", table


def _fec(rows: list[Row]) -> Iterator[Titled]:
    names = {"received_by": "IFACE", "port": "SENT BY", "fec_corrected": "FEC_CORR", "fec_uncorrected": "FEC_UNCORR"}
    yield "Codewords received (SONiC: show interfaces counters fec-stats)", [_renamed(row, names) for row in rows]


def _nic(rows: list[Row]) -> Iterator[Titled]:
    hosts: dict[str, Row] = {}
    for row in rows:
        hosts.setdefault(row["host"], {})[row["counter"]] = row["value"]
    for first in range(0, len(hosts), _HOSTS_ACROSS):
        some = list(hosts)[first : first + _HOSTS_ACROSS]
        counters = dict.fromkeys(counter for host in some for counter in hosts[host])
        table = [{"NIC counter": name} | {host: hosts[host].get(name, 0) for host in some} for name in counters]
        yield "" if first else "mlx5's hw_counters and ethtool -S, then rxe's and our own if they are not 0", table


def _gids(rows: list[Row]) -> Iterator[Titled]:
    table = [
        {"HOST": row["host"], "DEV": row["device"], "PORT": 1, "INDEX": row["gid_index"], "GID": row["gid"]}
        | {"IPv4": "" if ":" in row["address"] else row["address"], "VER": "v2"}
        for row in rows
    ]
    yield "The GID that reaches the fabric (mlx5: show_gids)", table


def _routes(rows: list[Row]) -> Iterator[Titled]:
    table = []
    for (switch, via), run in groupby(rows, lambda row: (row["switch"], row["via"])):
        first, *rest = run
        ends = {key: " to ".join(row[key] for row in (first, *rest[-1:])) for key in ("address", "host")}
        hops = ", ".join(via) or "unreachable"
        table.append({"Switch": switch, "Destination": ends["address"], "Hosts": ends["host"], "Next hops": hops})
    yield "Routes (SONiC: show ip route)", table


def _renamed(row: Row, names: dict[str, str]) -> Row:
    return {name: row[key] for key, name in names.items()}


_LAYOUTS: dict[str, Callable[[list[Row]], Iterator[Titled]]] = {
    "pfc": _pfc,
    "queues": _queues,
    "buffers": _buffers,
    "watchdog": _watchdog,
    "fec": _fec,
    "nic": _nic,
    "gids": _gids,
    "routes": _routes,
}


def laid_out(topic: str, rows: list[Row]) -> RenderableType:
    parts: list[RenderableType] = []
    for title, table in _LAYOUTS[topic](rows) if topic in _LAYOUTS else [("", rows)]:
        parts += [Text(""), *([Text(title, "dim")] if title else [])]
        parts.append(terminal.table(table) if table else Text("There are none."))
    return Group(*parts[1:])
