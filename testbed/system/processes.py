"""Running programs, always with a deadline."""

import os
import select
import shlex
import subprocess
import time
from typing import IO

from testbed.errors import InputError, MachineError

COMMAND_DEADLINE_S = 600
# Ordinary accounts on Debian lack these in their PATH.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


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


def readable(fds: list[int], deadline_s: float) -> list[int]:
    poller = select.poll()  # select() stops at descriptor 1023
    for fd in fds:
        poller.register(fd, select.POLLIN)
    return [fd for fd, _ in poller.poll(min(max(deadline_s, 0) * 1000, 2**31 - 1))]
