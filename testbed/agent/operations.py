"""The agent's answer to each request of `messages`."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from testbed.agent import messages
from testbed.agent.datapath.loaded import Datapath
from testbed.agent.datapath.timebase import Timebase
from testbed.agent.datapath.tracing import RxeTracer
from testbed.agent.datapath.user_programs import UserProgram
from testbed.agent.fabric import frames
from testbed.agent.fabric.network import Network
from testbed.agent.programs import volumes, workspace
from testbed.agent.supervisor import Supervisor
from testbed.system import namespaces
from testbed.system.kernel_log import KernelLog


class Operations:
    def __init__(self, programs: Path, timebase: Timebase, label: str, say: Callable[[str], None]) -> None:
        """`label` goes into the names that the whole machine shares: the qdisc's and the devices'."""
        self._user_programs: dict[int, UserProgram] = {}
        self._log, self._say = KernelLog(), say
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

    @messages.Mount.handler
    def mount(self, request: messages.Mount) -> None:
        volumes.mount(request)

    @messages.Install.handler
    def install(self, request: messages.Install) -> None:
        workspace.fill(request.archive, request.build, self._datapath.timebase)

    @messages.Build.handler
    def build(self, request: messages.Build) -> None:
        self._network.build(request, self._say)
        workspace.introduce(self._network.hosts)
        volumes.share_with_containers(self._network.hosts)
        self._datapath.timebase.settle()

    @messages.Describe.handler
    def describe(self, _: messages.Describe) -> messages.Description:
        devices = {
            host.name: messages.RdmaDevice(host.address, host.device, host.gid_index) for host in self._network.hosts
        }
        return messages.Description(self._datapath.btf, devices)

    @messages.AttachProgram.handler
    def attach_program(self, request: messages.AttachProgram) -> None:
        ifindex = self._network.ifindex(request.port)
        self._user_programs[request.fault] = UserProgram(request.name, request.text, self._datapath.layout, ifindex)

    @messages.LoadPlugin.handler
    def load_plugin(self, request: messages.LoadPlugin) -> messages.LoadedPlugin:
        return self._datapath.slots.load(request)

    @messages.TraceRxe.handler
    def trace_rxe(self, request: messages.TraceRxe) -> None:
        self._supervisor.tracer = RxeTracer(request.text, self._datapath)

    @messages.WriteTables.handler
    def write_tables(self, request: messages.WriteTables) -> None:
        for name, content in request.tables.items():
            self._datapath.write(name, content)

    @messages.StartClock.handler
    def start_clock(self, request: messages.StartClock) -> None:
        self._datapath.start_clock(request)

    @messages.ExchangeLldp.handler
    def exchange_lldp(self, request: messages.ExchangeLldp) -> list[messages.Frame]:
        return frames.exchange_lldp(request.frames)

    @messages.Launch.handler
    def launch(self, request: messages.Launch) -> int:
        return self._supervisor.launch(request, self._say)

    @messages.StartCommand.handler
    def start_command(self, request: messages.StartCommand) -> int:
        return self._supervisor.start_command(request)

    @messages.TellCommand.handler
    def tell_command(self, request: messages.TellCommand) -> None:
        if command := self._supervisor.commands.get(request.number):
            command.tell(request.what)

    @messages.Advance.handler
    def advance(self, request: messages.Advance) -> messages.Progress:
        return self._supervisor.advance(request.until)

    @messages.AmendTables.handler
    def amend_tables(self, request: messages.AmendTables) -> None:
        engine = self._datapath.engine
        engine.change_count = 0
        self.patch_tables(messages.PatchTables(request.patches))
        engine.next_change = min(engine.next_change, request.next_change)
        engine.change_count, engine.changes_amended = request.change_count, True
        self._network.wake()

    @messages.PatchTables.handler
    def patch_tables(self, request: messages.PatchTables) -> None:
        for patch in request.patches:
            self._datapath.write(patch.table, patch.content, patch.offset)

    @messages.StopFabric.handler
    def stop_fabric(self, _: messages.StopFabric) -> messages.Progress:
        self._supervisor.stop_fabric()
        return self._supervisor.progress()

    @messages.EndFlows.handler
    def end_flows(self, _: messages.EndFlows) -> messages.FlowsEnded:
        return self._supervisor.end_flows()

    @messages.ReadOut.handler
    def read_out(self, request: messages.ReadOut) -> messages.State:
        engine = self._datapath.engine
        rows = request.rows | {"send_states": engine.send_states_used + 1, "packets": engine.packets_used + 1}
        tables = {table: self._datapath.read(table, count) for table, count in rows.items()}
        return messages.State(
            time=self._supervisor.now(),
            tables=tables | {"engine": self._datapath.read("engine")},
            samples=self._datapath.rings["samples"].take(),
            rxe_counters={host.name: host.rxe_counters() for host in self._network.hosts},
            maps={str(fault): program.maps() for fault, program in self._user_programs.items()},
            kernel_warnings=self._log.new_warnings(),
        )
