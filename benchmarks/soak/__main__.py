"""`make soak`, or `python -m benchmarks.soak [PART...]`. What a failed part leaves is kept, for a closer look."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.rdma_core import suite
from benchmarks.soak import damaged_cache, full_disk, keys, kills, native_cycles, random_scenarios

PARTS = {
    "random": random_scenarios.soak,
    "keys": keys.soak,
    "rdma-core": suite.soak,
    "kills": kills.soak,
    "disk": full_disk.soak,
    "damage": damaged_cache.soak,
    "native": native_cycles.soak,
}


def main(wanted: list[str]) -> int:
    if unknown := set(wanted) - set(PARTS):
        print(f"unknown part {min(unknown)}. Choose from {', '.join(PARTS)}", file=sys.stderr)
        return 2
    top, failed = Path(tempfile.mkdtemp(prefix="testbed-soak-")), False
    try:
        for name in dict.fromkeys(wanted or PARTS):
            failed |= not _passes(name, top / name)
    finally:
        shutil.rmtree(top / "cache", ignore_errors=True)
    if not failed:
        shutil.rmtree(top)
    return int(failed)


def _passes(name: str, folder: Path) -> bool:
    print(f"{name}:", flush=True)
    folder.mkdir()
    began = time.monotonic()
    outcome = PARTS[name](folder)
    verdict = f"{len(outcome.faults)} FAULTS, with their runs in {folder}" if outcome.faults else "no fault"
    print(f"{name}: {verdict}. {outcome.summary}; {time.monotonic() - began:.0f} s", flush=True)
    for fault in outcome.faults:
        print(f"  {fault}")
    return not outcome.faults


sys.exit(main(sys.argv[1:]))
