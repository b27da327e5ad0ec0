"""`testbed demo`: the same incast without PFC and with it."""

from rich.console import Console

from testbed.cli import summary, terminal
from testbed.experiment.run import run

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
_COMPARED = {
    "packets dropped": "ports.*.buffer_drops",
    "packets resent": "flows.*.retransmitted_packets",
    "timeouts": "flows.*.timeouts",
    "pause frames": "ports.*.pause_tx",
    "last flow ends (us)": "duration_us",
}


def present(out: Console, engine: str) -> bool:
    out.print(_INTRODUCTION)
    results = {}
    for title, scenario in _RUNS.items():
        out.rule(title)
        with terminal.progress() as say:
            results[title] = run(scenario, engine=engine, progress=say)
        summary.show(out, results[title])
        out.print()
    out.rule("side by side")
    rows = [{"": label} | {title: round(results[title][path]) for title in _RUNS} for label, path in _COMPARED.items()]
    out.print(terminal.table(rows))
    out.print("\nNext: testbed list, or testbed run incast-pfc --set switch.pfc.headroom=8KB")
    return all(result.passed for result in results.values())
