"""Waiting for a server to be ready, without connecting to it."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from testbed.agent.datapath.timebase import Timebase
from testbed.agent.fabric.network import Host
from testbed.errors import MachineError
from testbed.scenario.values.clock import US
from testbed.system import processes

_DEADLINE_NS, _LONGEST_PAUSE_NS = 120 * 10**9, 10**9
_LISTENING = "0A"


def is_listening(pid: int, port: int) -> bool:
    """Whether anything in that process's network namespace listens on the TCP port."""
    tables = [Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6")]
    try:
        rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()]
    except OSError:  # it has just ended
        return False
    return any(row[1].endswith(f":{port:04X}") and row[3] == _LISTENING for row in rows)


def is_listening_for_rdma(host: Host, session: int, port: int) -> bool:
    """A listener on any address shows on every host's device, so only the server's own processes count."""
    listed = host.namespaces.call(lambda: processes.run("rdma", "-j", "resource", "show", "cm_id"))
    for each in json.loads(listed):
        if each.get("state") == "LISTEN" and each.get("src-addr", "").endswith(f":{port}"):
            with suppress(ProcessLookupError):
                if "pid" not in each or os.getsid(each["pid"]) == session:  # the kernel's have no process
                    return True
    return False


def pause_ns(timebase: Timebase, waited_ns: int) -> int:
    """How long to wait before the next look at a server. Looks are expensive, so each wait doubles."""
    return min(max(waited_ns, timebase.kernel_span_ns(US)), _LONGEST_PAUSE_NS)


def await_listener(timebase: Timebase, server: "subprocess.Popen[bytes]", port: int, output: Callable[[], str]) -> None:
    began_ns = time.monotonic_ns()
    while server.poll() is None and (waited_ns := time.monotonic_ns() - began_ns) < _DEADLINE_NS:
        if is_listening(server.pid, port):
            return
        time.sleep(pause_ns(timebase, waited_ns) / 1e9)
    raise MachineError(f"a server never listened on port {port}:\n{output()[-1000:]}")
