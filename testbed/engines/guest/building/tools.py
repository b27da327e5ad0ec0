"""The build's tools: Debian 13's own dpkg, apt, mke2fs, proot and so on, for this machine's architecture.

They are unpacked into the cache, and each runs through Debian 13's loader with Debian 13's libraries. So they work on
any Linux, and behave alike on all.
"""

import errno
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from testbed.engines.guest.building import architectures, mirror
from testbed.errors import MachineError
from testbed.system.processes import Reader

PACKAGES = ("apt", "coreutils", "dash", "dpkg", "e2fsprogs", "findutils", "grep", "proot", "sed", "tar", "xz-utils")
EMULATOR = "qemu-user"  # only for a guest of another architecture
LAYOUT = "1"  # raise it when `unpack` changes what it makes

_PLACES = {"usr/bin": "libexec", "usr/sbin": "libexec", "usr/share/dpkg": "share", "etc": "share"}
_WRAPPER = """#!/bin/sh
exec "${0%/*}/../lib/LOADER" --library-path '$ORIGIN/../lib' "${0%/*}/../libexec/${0##*/}" "$@"
"""
_SILENCE_S = 1800
_FULL_BYTES = 64 << 20


class StepError(MachineError):
    def __init__(self, printed: str, log: Path) -> None:
        last_lines = "\n  ".join(printed.splitlines()[-12:])
        super().__init__(f"building the guest image failed. The log is {log}\n  {last_lines}")
        self.printed = printed


@dataclass(frozen=True)
class Tools:
    folder: Path
    architecture: str  # the guest's

    def emulator(self) -> list[str]:
        """What to put before one of the guest's programs to run it on this machine."""
        if self.architecture == architectures.host():
            return []
        return [str(self.folder / "libexec" / f"qemu-{architectures.MACHINES[self.architecture]}")]

    def run(self, command: list[str], out: Path, say: Callable[[str], None] = lambda _: None, **variables: str) -> str:
        """Run a tool in the folder `out`, and return what it printed. Lines that start with "== " are progress."""
        environment = {
            "PATH": "/nonexistent",
            "LC_ALL": "C",
            "TOOLS": str(self.folder),
            "EMULATOR": "".join(Path(path).name for path in self.emulator()),
            "ARCHITECTURE": self.architecture,
            "JOBS": str(len(os.sched_getaffinity(0))),
            **{name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},  # Python may need it
            **variables,
        }
        confined = [sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py"))]
        pipe, log_path, lines = subprocess.PIPE, out.with_suffix(".log"), []
        with (
            log_path.open("a", buffering=1, encoding="utf-8") as log,
            subprocess.Popen(
                [*confined, str(self.folder / "bin" / command[0]), *command[1:]],
                cwd=out,
                env=environment,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            ) as step,
        ):
            assert step.stdin
            assert step.stdout
            output = Reader(step.stdout)
            try:
                with suppress(EOFError, TimeoutError):
                    while True:
                        lines.append(line := output.line(_SILENCE_S))
                        print(line, file=log)
                        if line.startswith("== "):
                            say(f"building the guest image: {line[3:]}")
                step.wait(10)
            except subprocess.TimeoutExpired:
                lines.append(f"It printed nothing for {_SILENCE_S} s.")
            finally:
                step.stdin.close()  # which ends every process of the step
                step.wait()
        printed = "\n".join(lines)
        # Some tools, such as debugfs, go on after a failed write and report success.
        is_full = re.search("No space left on device|Disk quota exceeded", printed)
        if is_full or (step.returncode and shutil.disk_usage(out).free < _FULL_BYTES):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if step.returncode and "ptrace(TRACEME)" in printed:
            raise MachineError(
                "building the guest image needs to trace its own processes, which this machine forbids. "
                "Next: build where kernel.yama.ptrace_scope is at most 1 and no debugger is attached, "
                "and bring the image with `testbed image import`"
            )
        if step.returncode and os.statvfs(self.folder).f_flag & os.ST_NOEXEC:
            raise MachineError(f"programs may not run from {self.folder}. Next: move the cache with TESTBED_CACHE")
        if step.returncode:
            raise StepError(printed, log_path)
        return printed

    def copy_out(self, image: Path, files: dict[str, str], folder: Path) -> None:
        """Copy files out of an image. `files` has each one's new name, and its real path in the image."""
        (script := folder / "script").write_text("".join(f"dump -p {path} {name}\n" for name, path in files.items()))
        printed = self.run(["debugfs", "-f", "script", str(image)], folder)
        script.unlink()
        if not all((folder / name).is_file() for name in files):
            raise StepError(printed, folder.with_suffix(".log"))


def unpack(deb: Path, folder: Path, architecture: str) -> None:
    """Add a package's programs and libraries to the tools. The result has only plain files, so it is easy to move."""
    machine = architectures.MACHINES[architectures.host()]
    places, links = _PLACES | {f"usr/lib/{machine}-linux-gnu": "lib"}, {}
    loader = "ld-linux-x86-64.so.2" if machine == "x86_64" else "ld-linux-aarch64.so.1"
    for place in ("bin", *places.values()):
        (folder / place).mkdir(exist_ok=True)
    with mirror.contents(deb.read_bytes()) as files:
        for member in files:
            path = PurePosixPath(member.name)
            place = places.get(str(path.parent), "")
            if not place or (deb.stem == EMULATOR and path.name != f"qemu-{architectures.MACHINES[architecture]}"):
                continue
            if member.issym() and place == "lib":
                links[member.linkname] = path.name
            elif member.isfile() and (content := files.extractfile(member)):
                _write_program(folder / place / path.name, content.read())
                if place == "libexec":
                    _write_program(folder / "bin" / path.name, _WRAPPER.replace("LOADER", loader).encode())
                if deb.stem == EMULATOR:
                    break
    for target, name in links.items():  # the loader looks for a library by the name of its link
        (folder / "lib" / target).rename(folder / "lib" / name)


def _write_program(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.chmod(0o755)
