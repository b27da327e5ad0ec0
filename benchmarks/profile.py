"""Where a run's wall time goes: `python -m benchmarks.profile [SCENARIO]`, by default for one flow over four hops.

While the traffic runs, this asks QEMU again and again which instruction the guest is at, and names the functions.
"""

import bisect
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from unittest.mock import patch

from benchmarks.measuring import one_flow
from testbed.engines.guest import snapshots
from testbed.engines.guest.qmp import Monitor
from testbed.experiment.live import changes
from testbed.experiment.play import play
from testbed.experiment.run import Run
from testbed.scenario.loading import Source

_MOST_ROWS = 70
_KERNEL_START = 1 << 63


def _sample(monitor: Monitor, addresses: list[int], done: threading.Event) -> None:
    while not done.wait(0.0005):
        registers = monitor.execute("human-monitor-command", {"command-line": "info registers"})
        addresses += [int(digits, 16) for digits in re.findall(r"RIP=(\w+)", registers)]


def _places(kallsyms: str, addresses: list[int]) -> list[tuple[str, str]]:
    """The part of the guest and the function, for each address."""
    rows = [[*line.split(), "[kernel]"] for line in kallsyms.splitlines()]
    symbols = sorted((int(row[0], 16), row[3], re.sub(r"^bpf_prog_[0-9a-f]+_", "", row[2])) for row in rows)
    return [
        symbols[bisect.bisect(symbols, (address + 1,)) - 1][1:] if address >= _KERNEL_START else ("[programs]", "")
        for address in addresses
    ]


def profile(source: Source) -> None:
    addresses: list[int] = []
    done, run = threading.Event(), Run(source, "guest", None, with_report=False)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(snapshots, "link_to", wraps=snapshots.link_to) as link_to,
        run.opened(folder, overwrite=True) as session,
    ):
        sampler = threading.Thread(target=_sample, args=(link_to.call_args.args[0]._monitor, addresses, done))
        sampler.start()
        began = time.monotonic()
        play(session, session.scenario.traffic, session.scenario.limit, is_whole_run=False)
        print(f"{time.monotonic() - began:.2f} s, with the sampling")
        done.set()
        keys = {"host": session.scenario.graph.hosts[0], "run": ["grep", "-i", " t ", "/proc/kallsyms"]}  # only code
        reader = session.start(changes.command(session.scenario, keys))
        session.await_ends([reader])
        sampler.join()
        if reader.error:
            raise RuntimeError(f"reading the guest's symbols failed: {reader.error}")
        places = _places(reader.text("stdout"), addresses)
    for counts in (Counter(part for part, _ in places), Counter(map(" ".join, places))):
        print(*(f"{count / len(places):6.1%} {name}" for name, count in counts.most_common(_MOST_ROWS)), "", sep="\n")


if __name__ == "__main__":
    profile(sys.argv[1] if sys.argv[1:] else one_flow(1 << 17))
