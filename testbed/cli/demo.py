"""`testbed demo`: the same incast without PFC and with it."""

from rich.console import Console
from rich.table import Table

from testbed.cli import summary, terminal
from testbed.experiment.run import run
from testbed.results.result import Result

_INTRODUCTION = """\
Three hosts RDMA WRITE to a fourth at once, over 100G links and through small switch buffers.
The queue pairs are the Linux kernel's own soft-RoCE. The switches are eBPF.

               spine1
             /        \\
        leaf1          leaf2
        /   \\          /   \\
      h1     h2      h5     h4  <- all three write to h4
"""
_RUNS = {"without PFC": "incast-lossy", "with PFC": "incast-pfc"}


def present(out: Console, engine: str) -> bool:
    out.print(_INTRODUCTION)
    results = []
    for title, scenario in _RUNS.items():
        out.rule(title)
        with terminal.progress() as say:
            results.append(run(scenario, engine=engine, progress=say))
        summary.show(out, results[-1])
        out.print()
    out.rule("side by side")
    out.print(_comparison(results))
    out.print("\nNext: testbed list, or testbed run incast-pfc --set switch.pfc.headroom=8KB")
    return all(result.passed for result in results)


def _comparison(results: list[Result]) -> Table:
    table = Table("", box=None, pad_edge=False)
    for title in _RUNS:
        table.add_column(title, justify="right")
    for label, path in (
        ("packets dropped", "ports.*.buffer_drops"),
        ("packets resent", "flows.*.retransmitted_packets"),
        ("timeouts", "flows.*.timeouts"),
        ("pause frames", "ports.*.pause_tx"),
        ("last flow ends (us)", "duration_us"),
    ):
        table.add_row(label, *(f"{result[path]:,.0f}" for result in results))
    return table
