"""What a whole `testbed run` costs, from the start of the command to its end, as fabrics grow."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import testbed
from benchmarks.measuring import Figure
from testbed.paths import cache_folder
from tests.support.machine import CHECKOUT

_ROUNDS = 5
_MOST_MEMORY_GB = 8
# The command itself, which at its end prints what it used, and what its QEMUs used one after the other.
_MEASURED_COMMAND = """
import atexit, json, resource
from testbed.cli.main import main
used = lambda: [resource.getrusage(of) for of in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
atexit.register(lambda: print(json.dumps([(each.ru_utime + each.ru_stime, each.ru_maxrss) for each in used()])))
main()
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    memory_gb: float
    """The peaks of the orchestrator and of QEMU, added up."""
    hops: int


def cost_of(scenario: str | dict[str, Any], cache: Path | None = None) -> Cost:
    """Raises unless the run passes."""
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT), "TESTBED_CACHE": str(cache or cache_folder())}
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(scenario, dict):
            Path(folder, "made.yaml").write_text(json.dumps(scenario))
        named = scenario if isinstance(scenario, str) else "made.yaml"
        command = [sys.executable, "-c", _MEASURED_COMMAND, "run", named, "-o", "run", "--engine", "guest"]
        began = time.monotonic()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        wall_s = time.monotonic() - began
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        cpu_s, peaks_kib = zip(*json.loads(done.stdout.splitlines()[-1]), strict=True)
        hops = testbed.Result(Path(folder, "run"))["ports.*.tx_packets"]
    return Cost(wall_s, sum(cpu_s), sum(peaks_kib) * 1024 / 1e9, hops)


def packet_hop() -> Figure:
    """144 MB in a permutation, on 144 hosts and on 8. The figure is the worse of two patterns, in CPU time.

    Both fabrics have twice as many hosts as uplinks. In the shift all flows cross the spines, while at random
    the small fabric keeps some within a leaf.
    """

    def hop_us(leaves: int, per_leaf: int, is_shift: bool) -> tuple[float, float]:
        topology = {"leaves": leaves, "hosts_per_leaf": per_leaf, "spines": per_leaf // 2}
        workload = {"kind": "permutation", "bytes": 144_000_000 // (leaves * per_leaf)}
        cost = cost_of({"topology": topology, "workloads": [workload | ({"shift": per_leaf} if is_shift else {})]})
        return cost.cpu_s / cost.hops * 1e6, cost.wall_s / cost.hops * 1e6

    sizes, ratios, details = ((2, 4), (9, 16)), [], []
    for size in sizes:  # this makes the snapshots
        hop_us(*size, is_shift=True)
    for pattern in ("shift", "random"):
        taken = [[us for size in sizes for us in hop_us(*size, pattern == "shift")] for _ in range(_ROUNDS)]
        small, small_wall, large, large_wall = map(statistics.median, zip(*taken, strict=True))
        ratios.append(large / small)
        details.append(
            f"{pattern}: {large:.1f} us at 144 hosts and {small:.1f} at 8 is {large / small:.2f}, "
            f"or {large_wall / small_wall:.2f} on the wall"
        )
    return Figure(max(ratios), 1.5, "; ".join(details))


def thousand_hosts() -> Figure:
    """The bundled scenario against an eighth of it. The figure is the worst growth of a cost for each host."""
    pods = {"pods": 2, "leaves": 8, "spines": 8, "hosts_per_leaf": 8, "cores": 64, "uplink_rate": "400G"}
    flows = {"kind": "permutation", "shift": 64, "bytes": "1MiB", "qps": 16}
    small, large = _first_and_repeated({"topology": pods, "workloads": [flows]}), _first_and_repeated("thousand-hosts")
    if large["GB of memory"] > _MOST_MEMORY_GB:
        raise RuntimeError(f"it took {large['GB of memory']:.1f} GB of memory")
    details = "; ".join(f"{small[name]:.3g} and {large[name]:.3g} {name}" for name in small)
    return Figure(max(large[name] / small[name] / 8 for name in small), 1.25, f"128 and 1,024 hosts take {details}")


def _first_and_repeated(scenario: str | dict[str, Any]) -> dict[str, float]:
    """The first run finds the image, and no snapshot."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder)
        for kind in cache_folder().iterdir():
            if kind.is_dir() and kind.name != "snapshots":
                (cache / kind.name).symlink_to(kind)
        first, repeated = (cost_of(scenario, cache=cache) for _ in range(2))
        snapshot = max(path.stat().st_blocks * 512 for path in cache.glob("snapshots/*/memory"))
    return {
        "s of CPU the first time": first.cpu_s,
        "s of CPU when repeated": repeated.cpu_s,
        "GB of memory": max(first.memory_gb, repeated.memory_gb),
        "GB for the snapshot": snapshot / 1e9,
    }
