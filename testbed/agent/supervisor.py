"""All that runs on the fabric. The orchestrator starts things, and then lets time pass in slices."""

import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from testbed.agent.datapath.loaded import Datapath
from testbed.agent.datapath.tracing import RxeTracer
from testbed.agent.fabric.network import Network
from testbed.agent.messages import FlowsEnded, Launch, ProgramOutput, Progress, StartCommand
from testbed.agent.programs.base import Connection, FlowProgram, Setting
from testbed.agent.programs.command import HostProcess
from testbed.agent.programs.executor import Executor
from testbed.agent.programs.iperf import Iperf
from testbed.agent.programs.perftest import WriteBandwidth
from testbed.agent.progress import Say, counted
from testbed.errors import MachineError
from testbed.scenario.values.clock import LONGEST_KERNEL_RUN, NEVER
from testbed.system import processes

_ONE_FLOW_EACH = {"ib_write_bw": WriteBandwidth, "iperf3": Iperf}
_STOP_DEADLINE_S = 60


class Supervisor:
    def __init__(self, datapath: Datapath, network: Network, programs: Path) -> None:
        self._datapath, self._engine, self._network = datapath, datapath.engine, network
        self._setting, self._timebase = Setting(network, datapath, programs), datapath.timebase
        self.tracer: RxeTracer | None = None
        self.commands: dict[int, HostProcess] = {}
        self._flow_programs: list[FlowProgram] = []
        self._undo = ExitStack()

    def now(self) -> int:
        """Fabric time since the origin."""
        return int(min(self._timebase.fabric_time(time.monotonic_ns()), self._engine.stop_at) - self._engine.origin)

    def launch(self, request: Launch, say: Say) -> int:
        """Connect the flows, and return the time from which their starts count. The first such is the origin."""
        self._flow_programs = [Executor(self._setting, job) for job in request.schedules if not job.is_workload]
        self._flow_programs += [_ONE_FLOW_EACH[flow.program](self._setting, [flow]) for flow in request.flows]
        self._flow_programs += [Executor(self._setting, job) for job in request.schedules if job.is_workload]
        self._network.wake()
        planned: Counter[int] = Counter()
        total = sum(len(flow.streams) for program in self._flow_programs for flow in program.flows)
        made = (
            each for program in self._flow_programs for each in self._undo.enter_context(closing(program)).connect()
        )
        for connection in counted(made, total, 1000, "connecting: {} queue pairs", say):
            self._plan(connection, planned[connection.flow.number])
            planned[connection.flow.number] += 1
        base_ns = time.monotonic_ns() + self._timebase.start_margin_ns
        base = self._timebase.fabric_time(base_ns)
        if self._engine.origin == NEVER:
            self._engine.origin = base
        if request.limit is not None:
            self._engine.stop_at = min(base + request.limit, self._end_of_time())
        self._network.wake()
        for program in self._flow_programs:
            program.start(base_ns)
        return int(base - self._engine.origin)

    def start_command(self, job: StartCommand) -> int:
        began = self.now()
        self.commands[job.number] = HostProcess(self._setting, job)
        return began

    def advance(self, until: int) -> Progress:
        """Returns at that time, at the end of the timebase's slice, or sooner if there is news."""
        if self._engine.origin + self.now() >= self._end_of_time():
            raise MachineError(f"this fabric's clock has run out, after {self.now() // 10**12:,} s")
        end_ns = self._timebase.kernel_time_ns(min(self._engine.origin + until, self._end_of_time()))
        slice_end_ns, enders = self._timebase.begin_slice()
        end_ns = min(end_ns, slice_end_ns or end_ns)
        enders.append(self._datapath.rings_filling.fileno())
        had_flows = not self._flows_done()
        while True:
            tasks: list[FlowProgram | HostProcess] = [each for each in self._flow_programs if not each.is_done()]
            tasks += self.commands.values()
            urgent = any(command.has_news() for command in self.commands.values())
            wake_ns = 0 if urgent else min([end_ns, *(each.due_ns() or end_ns for each in tasks)])
            watched = [*enders, *(fd for each in tasks for fd in each.descriptors())]
            sinks = {fd: command for command in self.commands.values() for fd in command.unfed_descriptors()}
            ready = set(processes.readable(watched, (wake_ns - time.monotonic_ns()) / 1e9, list(sinks)))
            now_ns, fed = time.monotonic_ns(), [sinks[fd] for fd in ready.intersection(sinks)]
            for task in tasks:
                if ready.intersection(task.descriptors()) or task in fed or (task.due_ns() or now_ns + 1) <= now_ns:
                    task.attend()
            if urgent or now_ns >= end_ns or ready.intersection(enders) or (had_flows and self._flows_done()):
                self._network.wake()
                return self.progress()

    def progress(self) -> Progress:
        self._datapath.rings_filling.poll(0)  # all is taken below
        progress = Progress(
            time=self.now(),
            origin=self._engine.origin,
            packets=self._engine.from_hosts,
            flows_ended=sum(len(program.outcomes) for program in self._flow_programs),
            all_ended=self._flows_done(),
            commands=[command.take_news() for command in self.commands.values()],
            rings={name: ring.take() for name, ring in self._datapath.rings.items()},
            trace=self.tracer.take_events() if self.tracer else [],
        )
        self.commands = {number: command for number, command in self.commands.items() if command.descriptors()}
        return progress

    def end_flows(self) -> FlowsEnded:
        programs, self._flow_programs = self._flow_programs, []
        with self._undo:
            for program in programs:
                program.finish()
        self._network.wake()  # the data path takes in their last packets while it still has their plans
        self._datapath.forget_plans()
        outputs = [
            ProgramOutput(each.flows[0].number, role, text)
            for each in programs
            for role, text in each.outputs().items()
        ]
        schedules = [each.outcome() for each in programs if isinstance(each, Executor) and each.job.is_workload]
        return FlowsEnded([outcome for each in programs for outcome in each.outcomes.values()], schedules, outputs)

    def stop_fabric(self) -> None:
        self._engine.stop_at = self._engine.origin + max(0, self.now())
        deadline = time.monotonic() + _STOP_DEADLINE_S
        self._network.wake()
        while not self._engine.stopped:
            if time.monotonic() > deadline:
                raise MachineError("the data path did not stop")
            time.sleep(0.02)
            self._network.wake()

    def close(self) -> None:
        for command in self.commands.values():
            command.kill()
        self._undo.close()

    def _end_of_time(self) -> int:
        return LONGEST_KERNEL_RUN >> self._timebase.shift

    def _flows_done(self) -> bool:
        return all(program.is_done() for program in self._flow_programs)

    def _plan(self, connection: Connection, stream: int) -> None:
        flow = connection.flow
        source, target = (self._network[host].number for host in (flow.source, flow.target))
        self._datapath.plan(flow, source, target, connection.source_qpn, flow.ports_out[stream])
        self._datapath.plan(flow, target, source, connection.target_qpn, flow.ports_back[stream])
