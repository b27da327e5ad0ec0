"""A TCP flow, by unmodified iperf3."""

import json
import os
import time

from testbed.model import addresses
from testbed.workloads.base import Connection, Workload
from testbed.workloads.listening import await_listener

_FIRST_PORT = 5201
_DAY_MS = 86_400_000


class Iperf(Workload):
    _due_ns: int | None = None
    _exit_fd: int | None = None

    def connect(self) -> list[Connection]:
        (self._flow,) = self.flows
        port = _FIRST_PORT + self._flow["number"]
        self._common = ["iperf3", f"--port={port}", "--interval=0", f"--rcv-timeout={_DAY_MS}"]
        server = self.spawn(self._flow["from"], "server", [*self._common, "--server", "--one-off"])
        await_listener(server, port, lambda: self.output("server"))
        return []

    def start(self, origin_ns: int) -> None:
        self._due_ns = origin_ns + self._flow["start_ns"]

    def descriptors(self) -> list[int]:
        return [] if self._exit_fd is None else [self._exit_fd]

    def due_ns(self) -> int | None:
        return self._due_ns

    def attend(self) -> None:
        if self._exit_fd is None:
            self._start_client()
        else:
            self.outcomes[self._flow["number"]] = {"end_ns": time.monotonic_ns(), **self._read_report()}

    def _start_client(self) -> None:
        flow = self._flow
        # In reverse, because only then does iperf3 wait until the last byte has arrived.
        options = [
            *("--reverse", "--json", f"--bytes={sum(flow['streams'])}", f"--tos={flow['tos']}"),
            f"--parallel={len(flow['streams'])}",
            f"--client={addresses.fabric_address(self.host(flow['from']).number)}",
        ]
        client = self.spawn(flow["to"], "client", [*self._common, *options])
        self._due_ns, self._exit_fd = None, os.pidfd_open(client.pid)
        self.undo.callback(os.close, self._exit_fd)

    def _read_report(self) -> dict[str, str | float | None]:
        try:
            report, _ = json.JSONDecoder().raw_decode(self.output("client"))
        except ValueError:
            return {"problem": f"iperf3: {self.output('client').strip()[-200:]}"}
        if "error" in report:
            return {"problem": f"iperf3: {report['error']}"}
        bits_per_second = report["end"]["sum_received"]["bits_per_second"]
        return {"problem": None, "reported_gbps": bits_per_second * self.setting.clock.factor / 1e9}
