"""The agent runs beside the fabric, as root, in Debian's Python. Both engines start this same code.

Python starts slowly under emulation, so nothing here imports the scenario model's libraries.
"""

import io
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from testbed.agent.operations import Operations
from testbed.errors import TestbedError
from testbed.fabric import rxe
from testbed.system import channel
from testbed.system.channel import Message


class Mailbox(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes: ...


def serve(receive: Callable[[], Message], send: Callable[[Message], None], programs: Path, label: str) -> None:
    """Answer each request with a reply or an error."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # As on any RDMA host, so that ordinary accounts can register memory.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    operations = Operations(programs, label)
    try:
        while True:
            request = receive()
            try:
                reply = getattr(operations, request.pop("do"))(**request)
            except TestbedError as error:
                reply = {"error": str(error), "exit_status": error.exit_status}
            except Exception as error:
                traceback.print_exc()
                reply = {"error": f"the agent failed: {error!r}", "exit_status": TestbedError.exit_status}
            send(reply)
    finally:
        operations.close()


def serve_guest(mailbox: Mailbox, programs: str) -> None:
    if Path(programs, "large").exists():
        rxe.use_rebuilt_module(Path("/opt/rdma_rxe.ko"))
    serve(
        lambda: channel.decode(io.BytesIO(mailbox.receive()).read),
        lambda message: mailbox.send(channel.encode(message)),
        Path(programs),
        label="",
    )


def serve_native(programs: str) -> None:
    """Talk on standard input and output. Their closing, for whatever reason, takes the fabric down."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def read_exactly(size: int) -> bytes:
        if len(data := sys.stdin.buffer.read(size)) < size:
            sys.exit()
        return data

    def send(message: Message) -> None:
        try:
            replies.write(channel.encode(message))
            replies.flush()
        except BrokenPipeError:
            sys.exit()

    try:
        serve(lambda: channel.decode(read_exactly), send, Path(programs), label=os.urandom(3).hex())
    except TestbedError as error:
        sys.exit(str(error))
