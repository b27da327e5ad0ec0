import json
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.scenarios import TESTBED


@contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def sweeping(*arguments, **options):
    return started(TESTBED, "sweep", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def descendants(pid, containing):
    """Those with these words in their command line."""
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child] * (containing.encode() in Path(f"/proc/{child}/cmdline").read_bytes())
                found += descendants(child, containing)
    return found


def finished(folder):
    """When each finished run's result was written."""
    records = (path for path in folder.glob("runs/*/run.json") if path.parent.suffix != ".partial")
    times = {}
    for path in records:
        with suppress(FileNotFoundError, ValueError):
            if json.loads(path.read_text())["status"] == "finished":
                times[path.parent.name] = path.with_name("result.json").stat().st_mtime_ns
    return times
