"""What a Dask worker does for a sweep. Only plain data is sent, so the scheduler does not need the kit."""

import io
import tempfile
import zipfile
from dataclasses import astuple
from pathlib import Path
from typing import Any

from distributed import get_worker

from testbed.engines import choice
from testbed.studies.sweep import job as jobs


def obstacles(engine: str) -> list[str]:
    return choice.choose(engine).obstacles()


def run(*job: Any) -> tuple[tuple[Any, ...] | None, bytes]:
    """The failure, if any, and the run folder as a zip file."""
    worker = get_worker()
    key = worker.get_current_task()

    def is_unwanted() -> bool:
        # Dask cannot stop a running task, and only marks it when its client has gone.
        return getattr(worker.state.tasks.get(key), "state", None) in (None, "cancelled")

    packed = io.BytesIO()
    try:
        # Dask clears its own folder after a worker that was killed.
        with tempfile.TemporaryDirectory(dir=worker.local_directory) as scratch:
            folder = Path(scratch, "run")
            failure = jobs.attempt(jobs.Job(*job), folder, is_unwanted)
            with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zipped:
                for path in sorted(folder.rglob("*")):
                    zipped.write(path, path.relative_to(folder))
    except OSError as error:
        return astuple(jobs.FailedRun(str(error))), b""
    if not failure:
        return None, packed.getvalue()
    message = failure.message.replace(f"{folder}/", "")
    return astuple(jobs.FailedRun(message, failure.exit_status)), packed.getvalue()
