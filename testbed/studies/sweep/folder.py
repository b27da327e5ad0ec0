"""A sweep's folder. Only the runs' own folders say which are done, so a kill at any moment loses none."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from testbed.errors import InputError
from testbed.results import folder as run_folders
from testbed.results.result import FORMAT, Result
from testbed.studies.sweep.job import kit_version
from testbed.studies.sweep.plan import Plan, Trial
from testbed.system import cache, files

_RECORD = "sweep.json"


@contextmanager
def claim(wanted: Path | None, plan: Plan) -> Iterator[Path]:
    """Lock a new folder, or one that holds the same sweep. The same sweep gets the same default name, and resumes."""
    record: dict[str, object] = {
        "format": FORMAT,
        "scenario": plan.name,
        "set": plan.grid.fixed,
        "vary": plan.grid.varied,
        "seeds": list(dict.fromkeys(trial.seed for trial in plan.trials)),
        "engine": plan.engine,
        "testbed": kit_version(),
        "digest": plan.digest(),
    }
    folder = wanted or Path("runs", f"{plan.name}-sweep-{cache.digest(kit_version(), str(record['digest']))[:8]}")
    with ExitStack() as undo:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            undo.callback(os.close, lock := os.open(folder, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _begin_or_resume(folder, record)
        except BlockingIOError:
            raise InputError(f"another sweep is running in {folder}. Wait for it, or choose another with -o") from None
        except OSError as error:
            if files.is_disk_full(error):
                raise run_folders.disk_full(folder) from None
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"cannot use the folder {folder}: {cause}. Choose another with -o") from None
        undo.callback(_withdraw_if_unused, folder)
        yield folder


def of_run(folder: Path, trial: Trial) -> Path:
    return folder / "runs" / trial.name


def finished(folder: Path, trial: Trial) -> Result | None:
    try:
        record = json.loads((of_run(folder, trial) / "run.json").read_bytes())
        return Result(of_run(folder, trial)) if record["status"] == "finished" else None
    except (FileNotFoundError, ValueError, LookupError, TypeError, InputError):
        return None


def _begin_or_resume(folder: Path, record: dict[str, object]) -> None:
    if (folder / _RECORD).exists():
        _require_same(folder, record)
    elif any(not path.match(f".{_RECORD}.*.partial") for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty, and holds no sweep. Choose another folder")
    else:
        run_folders.write_json(folder / _RECORD, record)
    for path in folder.glob(".*.partial"):
        path.unlink()
    for path in folder.glob("runs/point-*.partial"):
        shutil.rmtree(path)


def _withdraw_if_unused(folder: Path) -> None:
    """A sweep that could not start leaves its folder free for another."""
    if list(folder.iterdir()) == [folder / _RECORD]:
        (folder / _RECORD).unlink()


def _require_same(folder: Path, record: dict[str, object]) -> None:
    try:
        earlier = dict(json.loads((folder / _RECORD).read_bytes()))
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{folder / _RECORD} is damaged, or is not a sweep's. Choose another folder") from None
    differences = {
        "scenario": "is of another scenario",
        "set": "has other --set options",
        "vary": "has other --vary options",
        "seeds": "has other seeds",
        "engine": "ran on another engine",
        "testbed": f"was made by testbed {earlier.get('testbed')}, and this is {kit_version()}",
        "digest": "had other contents in its scenario or files, or its options in another order",
    }
    for key, difference in differences.items():
        if earlier.get(key) != record[key]:
            raise InputError(f"{folder} holds another sweep, which {difference}. Choose another folder")
