"""The agent runs beside the fabric, as root, in Debian's Python. Each engine starts this same code.

Python starts slowly under emulation, so nothing here imports the scenario model's libraries.
"""

import resource
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from testbed.agent.datapath.timebase import Timebase
from testbed.agent.operations import Operations
from testbed.errors import TestbedError
from testbed.system.channel import Failure, Request, Update


def serve(
    receive: Callable[[], Request[Any]], send: Callable[[object], None], programs: Path, timebase: Timebase, label: str
) -> None:
    """Answer each request with its reply, or with a Failure."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # As on any RDMA host, so that ordinary accounts can register memory.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    operations = Operations(programs, timebase, label, lambda text: send(Update(text)))
    try:
        while True:
            request = receive()
            try:
                reply = request.answer(operations)
            except Exception as error:
                traceback.print_exc()
                reply = Failure(f"the agent failed: {error!r}", TestbedError.exit_status)
            send(reply)
    finally:
        operations.close()
