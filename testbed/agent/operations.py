"""What the orchestrator can ask of the agent. Each public method but `close` is one request, and returns its reply."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from testbed.agent.datapath.loaded import Datapath
from testbed.agent.datapath.timebase import Timebase
from testbed.agent.datapath.tracing import RxeTracer
from testbed.agent.datapath.user_programs import UserProgram
from testbed.agent.fabric import frames
from testbed.agent.fabric.network import Network
from testbed.agent.programs import workspace
from testbed.agent.supervisor import Supervisor
from testbed.system import namespaces
from testbed.system.channel import Message
from testbed.system.kernel_log import KernelLog


class Operations:
    def __init__(self, programs: Path, timebase: Timebase, label: str) -> None:
        """`label` goes into the names that the whole machine shares: the qdisc's and the devices'."""
        self._user_programs: dict[int, UserProgram] = {}
        self._log = KernelLog()
        self._datapath = Datapath(programs, timebase, f"fabric{label}")
        namespaces.unshare()
        workspace.create(programs)
        self._network = Network(self._datapath, f"rxe{label}_")
        self._supervisor = Supervisor(self._datapath, self._network, programs)

    def close(self) -> None:
        try:
            self._supervisor.close()
            if os.getpid() == 1:  # of a PID namespace: what commands left behind would keep the devices busy
                with suppress(ProcessLookupError):
                    os.kill(-1, signal.SIGKILL)
        finally:
            self._network.stop()

    def install(self, archive: bytes, build: list[str] | None) -> Message:
        workspace.fill(archive, build, self._datapath.timebase)
        return {}

    def build(self, shape: Message) -> Message:
        self._network.build(shape)
        workspace.introduce(self._network.hosts)
        self._datapath.timebase.settle()
        return {}

    def describe(self) -> Message:
        devices = {
            host.name: {"address": host.address, "device": host.device, "gid_index": host.gid_index}
            for host in self._network.hosts
        }
        return {"btf": self._datapath.btf, "devices": devices}

    def write_tables(self, **tables: bytes) -> Message:
        for name, content in tables.items():
            self._datapath.write(name, content)
        return {}

    def start_clock(self, **settings: Any) -> Message:
        self._datapath.start_clock(settings)
        return {}

    def exchange_lldp(self, **sent: bytes) -> Message:
        received = frames.exchange_lldp({int(port): frame for port, frame in sent.items()})
        return {str(port): frame for port, frame in received.items()}

    def amend_tables(self, patches: list[tuple[str, int, str]], next_change: int, change_count: int) -> Message:
        """Change settings under a running fabric. Each patch is a table, an offset and hex digits."""
        engine = self._datapath.engine
        engine.change_count = 0
        for table, offset, content in patches:
            self._datapath.write(table, bytes.fromhex(content), offset)
        engine.next_change = min(engine.next_change, next_change)
        engine.change_count, engine.changes_amended = change_count, True
        self._network.wake()
        return {}

    def attach_program(self, fault: int, port: int, name: str, text: str) -> Message:
        self._user_programs[fault] = UserProgram(name, text, self._datapath.layout, self._network.ifindex(port))
        return {}

    def trace(self, text: str) -> Message:
        self._supervisor.watchers.append(RxeTracer(text, self._datapath))
        return {}

    def launch(self, flows: list[Message], schedules: list[Message], limit: int | None) -> Message:
        return {"base": self._supervisor.launch(flows, schedules, limit)}

    def start_command(self, number: int, job: Message) -> Message:
        began = self._supervisor.now()
        self._supervisor.start_command(number, job)
        return {"time": began}

    def tell_command(self, number: int, method: str, **arguments: Any) -> Message:
        """Feed, resize or signal it, unless it has gone."""
        if command := self._supervisor.commands.get(number):
            getattr(command, method)(**arguments)
        return {}

    def advance(self, until: int) -> Message:
        return self._supervisor.advance(until)

    def end_flows(self) -> Message:
        return self._supervisor.end_flows()

    def stop_fabric(self) -> Message:
        self._supervisor.stop_fabric()
        return self._supervisor.progress()

    def read_out(self, **rows: int) -> Message:
        engine = self._datapath.engine
        rows |= {"lanes": engine.lanes_used + 1, "packets": engine.packets_used + 1}
        return {
            "engine": self._datapath.read("engine"),
            **{table: self._datapath.read(table, count) for table, count in rows.items()},
            "rxe": {host.name: host.rxe_counters() for host in self._network.hosts},
            "time": self._supervisor.now(),
            "maps": [(fault, program.maps()) for fault, program in self._user_programs.items()],
            "kernel_warnings": self._log.new_warnings(),
        }
