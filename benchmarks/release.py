"""This checkout beside the first release, which slowed the fabric down in place of keeping an event clock.

Both run as commands, in turns, in software emulation, from snapshots that an earlier run has made.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measuring import Figure, dcqcn_incast, medians, one_flow, permutation, timed
from tests.support.machine import CHECKOUT

RELEASE = "9e9ab11"
_ROUNDS = 5


@functools.cache
def checkout_of(commit: str) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory()
    packed = subprocess.run(["git", "-C", CHECKOUT, "archive", commit], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-xC", folder.name], input=packed, check=True)
    return folder


def _kits() -> list[Path]:
    return [CHECKOUT, Path(checkout_of(RELEASE).name)]


def _testbed(kit: Path, folder: str, *arguments: str) -> float:
    """Returns the peak memory of its largest process, which is QEMU, in MB."""
    environment = os.environ | {"PYTHONPATH": str(kit), "TESTBED_KVM": "0"}
    command = [sys.executable, "-m", "testbed", *arguments]
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            output.seek(0)
            raise RuntimeError(output.read())
    return usage.ru_maxrss * 1024 / 1e6


def _run(kit: Path, scenario: dict[str, Any]) -> tuple[float, float]:
    """Data packets for each second of `wall_s.traffic`, which includes connecting; and the peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.json").write_text(json.dumps(scenario))
        memory_mb = _testbed(kit, folder, "run", "case.json", "-o", "run")
        record, result = (json.loads(Path(folder, "run", name).read_text()) for name in ("run.json", "result.json"))
    return sum(flow["sent_packets"] for flow in result["flows"]) / record["wall_s"]["traffic"], memory_mb


def _packet_rate(scenario: dict[str, Any]) -> Figure:
    def rate(kit: Path) -> float:
        return _run(kit, scenario)[0]

    for kit in _kits():
        rate(kit)
    ours, theirs = medians(*(functools.partial(rate, kit) for kit in _kits()), rounds=_ROUNDS)
    return Figure(
        theirs / ours, 0.25, f"{ours:,.0f} packets a second, against {theirs:,.0f}: {ours / theirs:.1f} times"
    )


def release_one_flow() -> Figure:
    return _packet_rate(one_flow(16_384))


def release_incast() -> Figure:
    return _packet_rate(dcqcn_incast())


def release_permutation() -> Figure:
    return _packet_rate(permutation(128))


def release_demo() -> Figure:
    def demo_s(kit: Path) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return timed(lambda: _testbed(kit, folder, "demo"))

    for kit in _kits():
        demo_s(kit)
    ours, theirs = medians(*(functools.partial(demo_s, kit) for kit in _kits()), rounds=_ROUNDS)
    return Figure(ours / theirs, 0.5, f"`testbed demo` takes {ours:.1f} s, against {theirs:.1f} s")


def release_memory() -> Figure:
    cases = {"one flow": one_flow(16_384), "128 hosts": permutation(128)}
    peaks = {name: [[_run(kit, case)[1] for _ in range(2)][-1] for kit in _kits()] for name, case in cases.items()}
    details = "; ".join(f"{name} {ours:.0f} MB, against {theirs:.0f}" for name, (ours, theirs) in peaks.items())
    return Figure(max(ours / theirs for ours, theirs in peaks.values()), 1, details)
