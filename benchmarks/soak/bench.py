"""The `testbed` command with a cache of its own, which trials may ruin."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from testbed.engines.guest import image

SMALL = ("drop-one-packet",)


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.cache = folder, folder.parent / "cache"
        self.environment = os.environ | {"TESTBED_CACHE": str(self.cache)}
        built = image.ensure(print)
        for entry in (built.system, built.programs.parent, built.modules.parent):
            if not (copy := self.cache / entry.parent.name / entry.name).exists():
                shutil.copytree(entry, copy)

    def start(self, *arguments: object, prefix: list[str] | None = None) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [*(prefix or []), sys.executable, "-m", "testbed", *map(str, arguments)],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def call(self, *arguments: object, prefix: list[str] | None = None) -> tuple[int, str]:
        process = self.start(*arguments, prefix=prefix)
        printed = process.communicate(timeout=3600)[0]
        return process.returncode, printed

    def run_small(self, name: str = "check") -> tuple[list[str], str]:
        """What is wrong with an ordinary run, and what it printed."""
        status, printed = self.call("run", *SMALL, "--force", "-o", self.folder / name)
        return [f"the next run ended with {status}: {printed[-400:]}"] if status else [], printed

    def snapshots(self) -> list[Path]:
        """From the first that was built."""
        return sorted(self.cache.glob("snapshots/*/memory"), key=lambda path: path.stat().st_mtime)

    def processes(self) -> dict[int, str]:
        """All that were started from here, however far down."""
        found, mark = {}, f"TESTBED_CACHE={self.cache}".encode()
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (folder / "environ").read_bytes().split(b"\0"):
                    found[int(folder.name)] = (folder / "comm").read_text().strip()
        return found

    def leftovers(self) -> list[str]:
        deadline = time.monotonic() + 20
        while (left := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return [f"{name} ({pid}) is still running" for pid, name in left.items()]
