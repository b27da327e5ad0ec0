"""The agent runs beside the fabric, as root, in Debian's Python. Each engine starts this same code.

Python starts slowly under emulation, so nothing here imports the scenario model's libraries.
"""

import resource
import traceback
from collections.abc import Callable
from pathlib import Path

from testbed.agent.datapath.timebase import Timebase
from testbed.agent.operations import Operations
from testbed.errors import TestbedError
from testbed.system.channel import Message


def serve(
    receive: Callable[[], Message], send: Callable[[Message], None], programs: Path, timebase: Timebase, label: str
) -> None:
    """Answer each request with a reply or an error."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # As on any RDMA host, so that ordinary accounts can register memory.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    operations = Operations(programs, timebase, label)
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
