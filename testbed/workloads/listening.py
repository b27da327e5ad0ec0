"""Waiting for a server to be ready, without connecting to it."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from testbed.errors import MachineError

_DEADLINE_S = 120
_LISTENING = "0A"


def is_listening(pid: int, port: int) -> bool:
    """Whether anything in that process's network namespace listens on the TCP port."""
    tables = [Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6")]
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()]
    return any(row[1].endswith(f":{port:04X}") and row[3] == _LISTENING for row in rows)


def await_listener(server: "subprocess.Popen[bytes]", port: int, output: Callable[[], str]) -> None:
    deadline = time.monotonic() + _DEADLINE_S
    while server.poll() is None and time.monotonic() < deadline:
        if is_listening(server.pid, port):
            return
        time.sleep(0.05)
    raise MachineError(f"a server never listened on port {port}:\n{output()[-1000:]}")
