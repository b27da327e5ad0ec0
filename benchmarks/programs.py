"""The cost of a test, of a program that polls or sleeps, and of many flows."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import testbed
from benchmarks.engine import PACKETS, cold_boot_s
from benchmarks.measuring import Figure, medians, one_flow, timed, traffic_s

_TESTS = """
import pytest

@pytest.mark.parametrize("turn", range({count}))
def test_it(fabric, turn):
    assert fabric.run(flows=[{{"from": "h1", "to": "h4", "bytes": "100KB"}}])["ports.*.buffer_drops"] == 0
"""


def further_test() -> Figure:
    def suite_s(count: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "test_it.py").write_text(_TESTS.format(count=count))
            return timed(
                lambda: subprocess.run([sys.executable, "-m", "pytest", folder], check=True, capture_output=True)
            )

    one, eleven = medians(lambda: suite_s(1), lambda: suite_s(11))
    each = (eleven - one) / 10
    return Figure(each / cold_boot_s(), 0.1, f"{each:.2f} s for a test with one flow; a boot {cold_boot_s():.1f} s")


def polling() -> Figure:
    perftest = {"kind": "perftest", "test": "ib_write_bw", "from": "h1", "to": "h4", "iterations": PACKETS // 16}
    ours, theirs = medians(
        lambda: traffic_s(one_flow(PACKETS)), lambda: traffic_s({"topology": {"leaves": 2}, "workloads": [perftest]})
    )
    return Figure(theirs / ours, 2, f"ib_write_bw with its start-up {theirs:.1f} s; our program {ours:.1f} s")


def idle_hour() -> Figure:
    """In seconds, not as a ratio."""

    def sleeping_s(seconds: int) -> float:
        command = {"host": "h1", "run": ["sleep", seconds], "deadline": "4000s"}
        return traffic_s({"topology": {"leaves": 2}, "commands": [command]})

    (hour,) = medians(lambda: sleeping_s(3600))
    return Figure(hour, 2, "seconds for `sleep 3600` on a host, with its start")


def many_flows() -> Figure:
    """In proportion means that a packet costs as much among 2,000 flows as among 500."""

    def scenario(flows: int) -> dict[str, Any]:
        poisson = {"kind": "poisson", "cdf": [["4KB", 0], ["100KB", 100]], "load": "20%", "flows": flows}
        return {"topology": {"leaves": 2}, "workloads": [poisson]}

    def memory_mb(flows: int) -> float:
        """What is taken while they are all connected. The kernel keeps some free pages on a list of the CPU's."""
        free = {"name": "free", "host": "h1", "run": "grep -E 'pages free|count:' /proc/zoneinfo"}
        with tempfile.TemporaryDirectory() as folder, testbed.Fabric(scenario(2000), folder) as fabric:
            before = fabric.exec("h1", free["run"]).stdout
            moved = fabric.run(workloads=scenario(flows)["workloads"], commands=[free], limit="20us", check=False)
        first, second = (sum(map(int, re.findall(r"\d+", text))) for text in (before, moved["commands.free.stdout"]))
        return (first - second) * 4096 / 1e6

    few_s, many_s = medians(lambda: traffic_s(scenario(500)), lambda: traffic_s(scenario(2000)))
    few_mb, many_mb = memory_mb(500), memory_mb(2000)
    details = f"2,000 flows {many_s:.1f} s and {many_mb:.0f} MB; 500 flows {few_s:.1f} s and {few_mb:.0f} MB"
    return Figure(max(many_s / few_s, many_mb / few_mb) / 4, 1.25, details)
