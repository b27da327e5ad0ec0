"""A run at a glance."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from testbed.results import nccl_tests
from testbed.results.findings.evidence import span
from testbed.results.headline import leading_findings
from testbed.results.result import Result, describe
from testbed.scenario.counters import OTHER_DROPS
from testbed.scenario.result_types import printed_figures
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.wording import counted, engine_in

_MOST_ROWS = 12
_STATUS_STYLES = {"ok": "green", "stopped": "green", "stalled": "yellow", "failed": "red"}


def show(out: Console, result: Result) -> None:
    data = result.data
    out.print(
        Text.assemble(
            (data["scenario"], "bold"),
            f": {span(data['duration_us'])} of fabric time, seed {data['seed']}, {engine_in(data)}",
        )
    )
    _show_workloads(out, data["workloads"])
    _show_commands(out, data["commands"])
    _show_flows(out, data["flows"])
    _show_ports(out, data["ports"])
    first, rest = leading_findings(data)
    notes = [(each["kind"], "yellow" if each["alarm"] else "dim", each["text"]) for each in first]
    notes += [("", "", f"and {counted(len(rest), 'more finding')}: `testbed show findings DIR`")] * bool(rest)
    _show_labelled(out, notes)
    _show_labelled(out, [("as expected", "green", describe(each)) for each in data["expect"] if each["ok"]])
    _show_labelled(out, [("FAILED", "bold red", problem) for problem in result.problems[:_MOST_ROWS]])
    verdict = ("Passed", "bold green") if result.passed else ("Failed", "bold red")
    out.print()
    out.print(Text.assemble(verdict, f". The run is in {result.folder}"), soft_wrap=True)
    if (report := result.folder / "report.html").exists():
        out.print(f"Its report is {report}", soft_wrap=True)


def _table(left: list[str], right: list[str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in left + right:
        table.add_column(heading, justify="left" if heading in left else "right", overflow="fold")
    return table


def _show_rows(out: Console, table: Table, rows: list[list[str | Text]], thing: str) -> None:
    if not rows:
        return
    for row in rows[:_MOST_ROWS]:
        table.add_row(*row)
    out.print()
    out.print(table)
    if len(rows) > _MOST_ROWS:
        out.print(f"and {counted(len(rows) - _MOST_ROWS, f'more {thing}')} in result.json", style="dim")


def _status(item: dict[str, Any]) -> Text:
    return Text(item["status"], _STATUS_STYLES.get(item["status"], "red"))


def _show_workloads(out: Console, workloads: list[dict[str, Any]]) -> None:
    def figures(workload: dict[str, Any]) -> str:
        return ", ".join(f"{key} {value:,}" for key, value in workload.items() if isinstance(value, int | float))

    rows: list[list[str | Text]] = [[each["name"], _status(each), figures(each)] for each in workloads]
    _show_rows(out, _table(["workload", "status", "figures"], []), rows, "workload")
    for workload in workloads:
        if "sizes" in workload:
            out.print(Text(f"\n{nccl_tests.table(workload)}"), end="", soft_wrap=True)


def _show_commands(out: Console, commands: list[dict[str, Any]]) -> None:
    keys = ("exit_status", "time_us", "roce_bytes")
    rows: list[list[str | Text]] = [
        [each["name"], each["host"], _status(each), *(f"{each[key]:,.0f}" if key in each else "-" for key in keys)]
        for each in commands
    ]
    _show_rows(out, _table(["command", "host", "status"], ["exit", "time (us)", "RoCE bytes"]), rows, "command")
    rows = [
        [each["name"], ", ".join(f"{key} {value:,}" for key, value in figures.items())]
        for each in commands
        if (figures := printed_figures(each))
    ]
    _show_rows(out, _table(["command", "figures"], []), rows, "command")


def _show_flows(out: Console, flows: list[dict[str, Any]]) -> None:
    if len(flows) > _MOST_ROWS:  # the worst first
        flows = sorted(flows, key=lambda flow: (flow["status"] == "ok", flow["goodput_gbps"]))
    rows: list[list[str | Text]] = [
        [
            flow["name"],
            f"{flow['from']} > {flow['to']}",
            Text(": ".join(filter(None, (flow["status"], flow.get("error")))), _STATUS_STYLES[flow["status"]]),
            SIZE.rounded(flow["delivered_bytes"]),
            f"{flow['fct_us']:,.1f}" if "fct_us" in flow else "-",
            f"{flow['goodput_gbps']:.2f}",
            *(f"{flow[key]:,}" for key in ("retransmitted_packets", "timeouts")),
        ]
        for flow in flows
    ]
    table = _table(["flow", "route", "status"], ["delivered", "time (us)", "Gb/s", "resent", "timeouts"])
    _show_rows(out, table, rows, "flow")


def _show_ports(out: Console, ports: dict[str, dict[str, Any]]) -> None:
    """Only the ports where something happened."""
    events = {
        name: (port["buffer_drops"], sum(port[key] for key in OTHER_DROPS), port["pause_tx"], port["ecn_marked"])
        for name, port in ports.items()
    }
    deepest = max((port["peak_queue_bytes"] for port in ports.values()), default=0)
    notable = [
        name
        for name, port in ports.items()
        if any(events[name]) or port["paused_us"] or port["peak_queue_bytes"] == deepest > 20_000
    ]
    rows: list[list[str | Text]] = [
        [
            name,
            SIZE.rounded(ports[name]["peak_queue_bytes"]),
            *(f"{count:,}" for count in events[name]),
            span(ports[name]["paused_us"]),
        ]
        for name in sorted(notable, key=lambda name: (events[name], ports[name]["paused_us"]), reverse=True)
    ]
    table = _table(["port"], ["peak queue", "buffer drops", "other drops", "pauses sent", "ECN marks", "paused"])
    _show_rows(out, table, rows, "port")


def _show_labelled(out: Console, lines: list[tuple[str, str, str]]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, style, text in lines:
        grid.add_row(Text(label, style), text)
    if lines:
        out.print()
        out.print(grid)
