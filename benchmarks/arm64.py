"""Holds the arm64 guest against the x86-64 guest: `python -m benchmarks.arm64 [CASE...]`, or `make prove-arm64`.

The kit's own traffic takes no CPU time, so it must give the same result on both. Users' programs are charged for their
instructions, which differ. So their runs must only pass, and give the same result twice.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import testbed
from benchmarks.sameness import FLOWS, PROGRAMS, differences
from testbed.paths import DATA

_PLUGIN = {"nic": {"congestion_control": str(DATA / "bpf" / "congestion" / "swift.c")}}  # compiled as a user's file
_SAME_ON_BOTH: dict[str, Any] = {
    **{name: name for name in ("one-flow", "incast-pfc", "victim-flow", "own-ebpf")},
    **FLOWS,
    "plug-in": FLOWS["lossy"] | _PLUGIN,
}
_SAME_TWICE: dict[str, Any] = {name: name for name in ("pingpong", "perftest-write")} | PROGRAMS


def _run(scenario: Any, architecture: str, folder: Path) -> testbed.Result:
    os.environ["TESTBED_ARCHITECTURE"] = architecture
    return testbed.run(scenario, folder, engine="guest")


def _faults(name: str) -> list[str]:
    scenario, other = (_SAME_ON_BOTH[name], "amd64") if name in _SAME_ON_BOTH else (_SAME_TWICE[name], "arm64")
    with tempfile.TemporaryDirectory() as folder:
        result, control = _run(scenario, "arm64", Path(folder, "first")), _run(scenario, other, Path(folder, "second"))
    differing = differences(result.data, control.data, {"versions", "accelerator"})
    return [f"`{key}` differs" for key in differing] + ["it did not pass"] * (not result.passed)


def main(names: list[str]) -> bool:
    cases, failed = [*_SAME_ON_BOTH, *_SAME_TWICE], False
    if set(names) - set(cases):
        sys.exit(f"the cases are {', '.join(cases)}")
    for name in names or cases:
        faults = _faults(name)
        verdict = "the same as on x86-64" if name in _SAME_ON_BOTH else "passes, and repeats exactly"
        print(f"{name}: {', '.join(faults) or verdict}", flush=True)
        failed |= bool(faults)
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
