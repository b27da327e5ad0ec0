"""One run of a sweep, with all that it needs, and the process of its own in which it happens.

That process is this module. Whatever befalls it costs only that run, and it dies with whoever started it.
"""

import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from testbed import __version__
from testbed.engines import programs
from testbed.engines.volumes import packing
from testbed.errors import MachineError, TestbedError
from testbed.experiment.run import Run
from testbed.paths import DATA, PACKAGE
from testbed.scenario import spelling
from testbed.scenario.loading import Scenario, load_beside, resolved
from testbed.system import cache, files
from testbed.system.processes import DIE_WITH_PARENT, RUN_MODULE

POLL_S = 0.2
_TEARDOWN_S = 10


@dataclass(frozen=True)
class Job:
    name: str
    engine: str
    scenario: bytes  # spelled out, as compressed JSON
    files: dict[str, bytes | None]  # by the names that it has for them. None is a folder
    volumes: tuple[str, ...] = ()  # digests of its folders and containers, which are too large to carry


@dataclass(frozen=True)
class FailedRun:
    message: str
    exit_status: int = MachineError.exit_status
    is_general: bool = False  # every other run on that machine would fail too


def pack(scenario: Scenario, engine: str, read: Callable[[Path], bytes]) -> Job:
    inner = resolved(scenario)
    spelled_out = spelling.spelled_out(inner, for_copy=True)
    carried: dict[str, bytes | None] = {f"files/{name}": None for name in inner.document.setup.names()}
    carried |= {f"files/{name}": read(path) for name, path in inner.files.items()}
    carried |= {name: trace.stored for name, trace in inner.traffic.trace_files.items()}
    carried |= {
        spelled_out["faults"][index]["program"]: text.encode() for index, (_, text) in inner.fault_plan.programs.items()
    }
    carried |= {name: text.encode() for name, text in spelling.plugin_copies(inner).items()}
    return Job(
        scenario.name, engine, zlib.compress(json.dumps(spelled_out).encode()), carried, tuple(packing.digests(inner))
    )


@functools.cache
def kit_version() -> str:
    """A checkout changes without changing its number, so this has a digest of the sources too."""
    paths = [path for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".sh")]
    sources = (path.read_bytes() for path in paths if not path.is_relative_to(PACKAGE / "data"))
    packages = (DATA / "playbooks" / "packages.txt").read_bytes()
    compiled = programs.digest_of(programs.sources() | programs.module_sources())
    return f"{__version__}+{cache.digest(compiled, packages, *sources)[:8]}"


def attempt(job: Job, folder: Path, should_stop: Callable[[], bool]) -> FailedRun | None:
    """Run it into `folder`, in the place of any earlier attempt. Raises OSError."""
    inputs = folder.with_suffix(".partial")
    try:
        for stale in (folder, inputs):
            shutil.rmtree(stale, ignore_errors=True)
        _unpack(job, inputs)
        return _supervise([kit_version(), job.name, job.engine, str(inputs), str(folder), *job.volumes], should_stop)
    finally:
        shutil.rmtree(inputs, ignore_errors=True)


def _unpack(job: Job, folder: Path) -> None:
    for name, content in (job.files | {"scenario.json": zlib.decompress(job.scenario)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / name).mkdir(exist_ok=True)
        else:
            (folder / name).write_bytes(content)


def _supervise(arguments: list[str], should_stop: Callable[[], bool]) -> FailedRun | None:
    with subprocess.Popen(
        [*DIE_WITH_PARENT, *RUN_MODULE, __name__, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,  # Ctrl-C is for the sweep
    ) as process:
        while not should_stop():
            with suppress(subprocess.TimeoutExpired):
                return _failure(*process.communicate(timeout=POLL_S), process.returncode)
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_TEARDOWN_S)
        process.kill()
    return FailedRun("it was interrupted")


def _failure(told: str, complaints: str, status: int) -> FailedRun | None:
    if not status:
        return FailedRun(*json.loads(told)) if told else None
    how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return FailedRun(": ".join([f"its process {how}", *complaints.splitlines()[-1:]]))


def _main(version: str, name: str, engine: str, inputs: str, folder: str, *volumes: str) -> FailedRun | None:
    signal.signal(signal.SIGTERM, lambda received, _: sys.exit(128 + received))
    if version != kit_version():
        return FailedRun(f"testbed was {version} when this began, and has changed to {kit_version()}", is_general=True)
    written: dict[str, Any] = json.loads(Path(inputs, "scenario.json").read_bytes())
    try:
        scenario = Scenario(name, resolved(load_beside(Path(inputs), written, None, None)))
        if tuple(packing.digests(resolved(scenario))) != volumes:
            return FailedRun(
                "setup.folders or setup.containers differ from what they were when this began", is_general=True
            )
        Run(scenario, engine, None, with_report=False).execute(folder, overwrite=False)
    except TestbedError as error:
        return FailedRun(str(error), error.exit_status, files.is_disk_full(error.__cause__))
    return None


if __name__ == "__main__" and (_outcome := _main(*sys.argv[1:])):
    print(json.dumps(astuple(_outcome)))
