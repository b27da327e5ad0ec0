"""Running programs, always with a deadline."""

import ctypes
import errno
import os
import select
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import IO

from testbed.errors import InputError, MachineError
from testbed.system import descriptors

COMMAND_DEADLINE_S = 600
# Ordinary accounts on Debian lack these in their PATH.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Put before a command, this kills it when the thread that started it ends.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
# Put before a module's name, this is `python -P -m`, which Python 3.10 lacks: nothing comes from the current folder.
RUN_MODULE = (
    *(sys.executable, "-c"),
    "import sys; sys.path[:] = filter(None, sys.path); "
    "import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)",
)
_PR_SET_TIMERSLACK = 29
_libc = ctypes.CDLL(None, use_errno=True)


def silence_deadline_s() -> float:
    """How long an engine may say nothing before it counts as hung."""
    text = os.environ.get("TESTBED_DEADLINE", "300")
    if not text.isdecimal() or not 0 < int(text) <= 86400:
        raise InputError(f"TESTBED_DEADLINE is {text!r}; it must be a number of seconds from 1 to 86400")
    return int(text)


def run(*command: str) -> str:
    """Return the command's output, or raise with what it printed."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_DEADLINE_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MachineError(f"`{shlex.join(command)}` failed: {error}") from error
    if done.returncode:
        raise MachineError(f"`{shlex.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


class Reader:
    """Reads a pipe with a deadline. Raises TimeoutError, or EOFError when the writer has gone."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._unread = bytearray()

    def fileno(self) -> int:
        return self._pipe.fileno()

    def exactly(self, size: int, deadline_s: float) -> bytes:
        while len(self._unread) < size:
            self._fill(deadline_s)
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    def line(self, deadline_s: float) -> str:
        end = time.monotonic() + deadline_s
        while (newline := self._unread.find(b"\n")) < 0:
            self._fill(end - time.monotonic())
        return self.exactly(newline + 1, 0).decode(errors="replace").rstrip("\n")

    def _fill(self, deadline_s: float) -> None:
        if not readable([self.fileno()], deadline_s):
            raise TimeoutError
        if not (piece := os.read(self.fileno(), 1 << 16)):
            raise EOFError
        self._unread += piece


class _Watch(ctypes.Structure):
    _fields_ = (("fd", ctypes.c_int), ("events", ctypes.c_short), ("seen", ctypes.c_short))


def readable(fds: Sequence[int], deadline_s: float, or_writable: Sequence[int] = ()) -> list[int]:
    """Wait for any descriptor, and return the ready ones. Python's own poll() would round to a millisecond."""
    wanted = [*((fd, select.POLLIN) for fd in fds), *((fd, select.POLLOUT) for fd in or_writable)]
    watches = (_Watch * len(wanted))(*(_Watch(*each) for each in wanted))
    end_ns = time.monotonic_ns() + round(max(deadline_s, 0) * 1e9)
    while True:
        left = (ctypes.c_long * 2)(*divmod(max(end_ns - time.monotonic_ns(), 0), 10**9))
        if _libc.ppoll(watches, ctypes.c_ulong(len(watches)), left, None) >= 0:
            return [watch.fd for watch in watches if watch.seen]
        if (error := ctypes.get_errno()) != errno.EINTR:
            raise OSError(error, os.strerror(error))


def await_end(process: "subprocess.Popen[bytes]", deadline_s: float) -> int | None:
    """The exit status, or None if the process is still running. Popen.wait would check only every few ms."""
    if process.poll() is None:
        fd = descriptors.pidfd_open(process.pid)
        try:
            readable([fd], deadline_s)
        finally:
            os.close(fd)
    return process.poll()


def set_timer_slack(nanoseconds: int) -> None:
    """How late the timers of this thread, and of what it starts, may be. Linux's default is 50 us."""
    _libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(nanoseconds))
