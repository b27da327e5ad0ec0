"""The native engine's side of the agent. It runs as root in Debian's Python, on a kernel that keeps real time."""

import os
import signal
import sys
import time
from pathlib import Path

from testbed.agent.datapath.timebase import Timebase
from testbed.agent.main import serve
from testbed.agent.messages import StartClock
from testbed.errors import TestbedError
from testbed.system import channel

_SLICE_NS = 250_000_000
_PROGRAM_NICENESS = 10  # rxe's workers stand for hardware, which a busy program does not hold up


class SlowedTimebase(Timebase):
    start_margin_ns = 100_000_000

    def begin(self, settings: StartClock) -> None:
        self.shift = settings.shift

    def begin_slice(self) -> tuple[int | None, list[int]]:
        return time.monotonic_ns() + _SLICE_NS, []

    def prepare_launcher(self) -> None:
        os.nice(_PROGRAM_NICENESS)

    def preloads(self) -> list[str]:
        return ["fabric_time.so"]


def main(programs: str) -> None:
    """Talk on standard input and output. Their closing, for whatever reason, takes the fabric down."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def read_exactly(size: int) -> bytes:
        if len(data := sys.stdin.buffer.read(size)) < size:
            sys.exit()
        return data

    def send(message: object) -> None:
        try:
            replies.write(channel.encode(message))
            replies.flush()
        except BrokenPipeError:
            sys.exit()

    try:
        serve(lambda: channel.decode(read_exactly), send, Path(programs), SlowedTimebase(), label=os.urandom(3).hex())
    except TestbedError as error:
        sys.exit(str(error))
