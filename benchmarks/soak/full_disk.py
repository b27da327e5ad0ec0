"""A disk that fills up at each stage of a run: under the run folder, under a sweep's, and under the cache."""

import json
from pathlib import Path

from benchmarks.soak.bench import SMALL, Bench
from benchmarks.soak.outcome import Outcome
from tests.support.disks import small_disk

_ROOM_KIB = (0, 4, 8, 12, 20, 40, 200, 1100)  # the capture alone takes more
_SNAPSHOT_ROOM = ("4k", "100m", "250m", "450m")
_CAPTURED = (*SMALL, "--set", "capture=[leaf2:h4]")


def soak(folder: Path) -> Outcome:
    outcome, bench = Outcome(), Bench(folder)
    for trial in (_fill_run_folder, _fill_sweep_folder, _fill_cache):
        trial(bench, outcome)
    outcome.summary = f"the disk filled at {len(_ROOM_KIB) + len(_SNAPSHOT_ROOM) + 3} sizes"
    return outcome


def _fill_run_folder(bench: Bench, outcome: Outcome) -> None:
    with small_disk(bench.folder / "runs", "16m") as disk:
        arguments = ("run", *_CAPTURED, "--force", "-o", disk.folder / "run")
        outcome.note("a first run", _judge(bench, *bench.call(*arguments, prefix=disk.inside()), wanted=0))
        earlier = (disk.seen / "run/result.json").read_bytes()
        for room in _ROOM_KIB:
            disk.leave_room(room << 10)
            faults = _judge(bench, *bench.call(*arguments, prefix=disk.inside())) + _half_written(disk.seen)
            if [path.read_bytes() for path in disk.seen.glob("run/**/result.json")] != [earlier]:
                faults.append("the earlier result is lost")
            outcome.note(f"a run with {room} KiB of room", faults)


def _fill_sweep_folder(bench: Bench, outcome: Outcome) -> None:
    with small_disk(bench.folder / "sweeps", "1500k") as disk:
        arguments = ("sweep", *_CAPTURED, "--seeds", 2, "--jobs", 1, "-o", disk.folder)
        faults = _judge(bench, *bench.call(*arguments, prefix=disk.inside())) + _half_written(disk.seen)
        disk.resize("16m")
        status, printed = bench.call(*arguments, prefix=disk.inside())
        faults += _judge(bench, status, printed, wanted=0) + [printed] * ("holds 1 of the 2 runs" not in printed)
        outcome.note("a sweep with room for one run, and then for all", faults)


def _fill_cache(bench: Bench, outcome: Outcome) -> None:
    arguments = ("run", *SMALL, "--force", "-o", bench.folder / "run")
    with small_disk(bench.cache / "snapshots", "4k") as disk:
        for size in _SNAPSHOT_ROOM:
            disk.resize(size)
            faults = _judge(bench, *bench.call(*arguments, prefix=disk.inside())) + _half_written(disk.seen)
            outcome.note(f"snapshots on a disk of {size}", faults)
        disk.resize("2g")
        outcome.note("and with room", _judge(bench, *bench.call(*arguments, prefix=disk.inside()), wanted=0))
        disk.leave_room(0)
        larger = bench.call(*arguments, "--set", "flows.a.bytes=20MB", prefix=disk.inside())
        outcome.note("a run that needs more of the snapshot's holes, which tmpfs must fill", _judge(bench, *larger))
    with small_disk(bench.cache / "systems", "4k") as disk:
        faults = _judge(bench, *bench.call("setup", prefix=disk.inside())) + _half_written(disk.seen)
        outcome.note("an image on a disk of 4k", faults)


def _judge(bench: Bench, status: int, printed: str, wanted: int = 3) -> list[str]:
    is_clear = status == wanted and ("is full" in printed) == bool(wanted) and "Traceback" not in printed
    return [f"it ended with {status}: {printed[-600:]}"] * (not is_clear) + bench.leftovers()


def _half_written(top: Path) -> list[str]:
    """An empty run.json is the claim on a folder."""
    faults = []
    for path in top.rglob("*"):
        if path.suffix == ".partial" or (path.suffix in (".csv", ".yaml", ".txt") and path.read_bytes()[-1:] != b"\n"):
            faults.append(f"{path.relative_to(top)} is half-written")
        elif path.suffix == ".json" and path.stat().st_size:
            json.loads(path.read_bytes())
    return faults
