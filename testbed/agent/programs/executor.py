"""The kit's own verbs program, c/executor.c. One process carries out one schedule."""

import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from testbed.agent.messages import FlowJob, ScheduleJob, ScheduleOutcome
from testbed.agent.programs.base import SET_UP_DEADLINE_S, Connection, ReportingProgram, Setting, retry_count
from testbed.system import processes
from testbed.system.processes import Reader

_MOST_COMPLETIONS = 32767  # in one of rxe's queues
_TIMES_BYTES = 16  # of an operation: its start and its end


def _memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("schedule"), "r+b")


class Executor(ReportingProgram):
    def __init__(self, setting: Setting, job: ScheduleJob) -> None:
        super().__init__(setting, job.flows)
        self.job = job
        self._end: int | None = None
        self._times = b""
        channels = Counter(job.routes)
        self._routes = [(at, job.flows[at], len(job.flows[at].streams) // channels[at]) for at in job.routes]

    def name(self) -> str:
        return "executor"

    def connect(self) -> Iterator[Connection]:
        job, timebase = self.job, self.setting.timebase
        completions: Counter[str] = Counter()
        for _, flow, qps in self._routes:
            completions[flow.source] += flow.depth * qps
            completions[flow.target] += flow.depth * qps
        places = {name: place for place, name in enumerate(completions)}
        columns, self._times_file = (self.undo.enter_context(_memory_file()) for _ in range(2))
        columns.write(job.columns)
        columns.flush()
        self._times_file.truncate(_TIMES_BYTES * job.operations)
        files = [columns.fileno(), self._times_file.fileno()]
        self._open([*files, *{fd for name in places for fd in self.host(name).namespaces.fds.values()}])
        lines = [
            (len(places), len(self.flows), len(self._routes), timebase.shift, timebase.kernel_span_ns(job.start)),
            (job.operations, job.dependencies, job.streams, *files),
            *(self._describe_nic(*each) for each in completions.items()),
            *(self._describe_route(*each, places) for each in self._routes),
        ]
        self.commands.write("".join(f"{' '.join(map(str, line))}\n" for line in lines).encode())
        self.commands.flush()
        yield from (self.read_connection(flow) for _, flow, qps in self._routes for _ in range(qps))
        self.read_line()  # that it is ready

    def finish(self) -> None:
        if not self.is_done():
            self.commands.close()
            processes.await_end(self._process, SET_UP_DEADLINE_S)
            with suppress(EOFError):
                while True:
                    self.take_report(self.reports.line(0))
        if self.job.is_workload:
            self._times_file.seek(0)
            self._times = self._times_file.read()

    def outcome(self) -> ScheduleOutcome:
        return ScheduleOutcome(self._end, self._times)

    def is_done(self) -> bool:
        """A workload may still compute when its flows have ended, unless one of them failed."""
        return self._end is not None or (super().is_done() and any(each.problem for each in self.outcomes.values()))

    def take_report(self, line: str) -> None:
        if line.startswith("over "):
            self._end = self.since_origin(int(line.split()[2]))
        else:
            super().take_report(line)

    def stream_ended(self, stream: int, end_ns: int, problem: str | None) -> None:
        self.flow_ended(self.flows[stream], end_ns, problem)
        if problem and self.job.is_workload and not super().is_done():
            for flow in self.flows:  # the others would wait for ever
                self.flow_ended(flow, end_ns, problem)

    def _open(self, descriptors: list[int]) -> None:
        self._process = process = subprocess.Popen(
            [self.setting.programs / "executor"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=descriptors,
            pipesize=1 << 20,  # so that it seldom has to wait for the agent
        )
        self.own(process)
        assert process.stdin and process.stdout
        self.commands, self.reports = process.stdin, Reader(self.undo.enter_context(process.stdout))
        self.undo.enter_context(self.commands)

    def _describe_nic(self, name: str, completions: int) -> tuple[object, ...]:
        nic = self.host(name)
        namespaces = nic.namespaces.fds
        return namespaces["net"], namespaces["mnt"], nic.device, nic.gid_index, min(completions, _MOST_COMPLETIONS)

    def _describe_route(self, place: int, flow: FlowJob, qps: int, nics: dict[str, int]) -> tuple[object, ...]:
        timeout = flow.timeout_code + self.setting.timebase.shift  # it runs on the kernel's clock
        messages = (flow.verb, qps, flow.message, flow.depth, flow.landing_bytes)
        return place, nics[flow.source], nics[flow.target], *messages, flow.mtu, flow.tos, timeout, retry_count(flow)
