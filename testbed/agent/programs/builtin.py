"""The kit's own verbs program, c/flows.c. One process moves all its flows."""

import subprocess
from collections import Counter
from contextlib import suppress

from testbed.agent.messages import FlowJob
from testbed.agent.programs.base import SET_UP_DEADLINE_S, Connection, ReportingProgram, retry_count
from testbed.system import processes
from testbed.system.processes import Reader

_MOST_COMPLETIONS = 32767  # in one of rxe's queues


class OwnProgram(ReportingProgram):
    """A program that is built on c/events.c."""

    def connect_program(
        self, program: str, sizes: str, completions: Counter[str], lines: list[str], streams: list[FlowJob]
    ) -> list[Connection]:
        """`completions` has the hosts in order, and `streams` the flow of each queue pair."""
        self._streams = streams
        self._unfinished = {flow.number: len(flow.streams) for flow in self.flows}
        hosts = [self.host(name) for name in completions]
        host_lines = [
            f"{host.namespaces.fds['net']} {host.namespaces.fds['mnt']} {host.gid_index} "
            f"{min(completions[host.name], _MOST_COMPLETIONS)}"
            for host in hosts
        ]
        self._process = process = subprocess.Popen(
            [self.setting.programs / program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[fd for host in hosts for fd in host.namespaces.fds.values()],
            pipesize=1 << 20,  # holds all that it says while it reads, so neither side blocks the other
        )
        self.own(process)
        assert process.stdin and process.stdout
        self.commands, self.reports = process.stdin, Reader(self.undo.enter_context(process.stdout))
        self.undo.enter_context(self.commands)
        self.commands.write("\n".join([f"{len(hosts)} {sizes}", *host_lines, *lines, ""]).encode())
        self.commands.flush()
        return [self.read_connection(flow) for flow in streams]

    def finish(self) -> None:
        if not self.is_done():
            self.commands.close()
            processes.await_end(self._process, SET_UP_DEADLINE_S)
            with suppress(EOFError):
                while True:
                    self.take_report(self.reports.line(0))

    def connection_words(self, flow: FlowJob) -> tuple[int, ...]:
        """MTU TCLASS TIMEOUT RETRIES. The timeout runs on the kernel's clock."""
        return flow.mtu, flow.tos, flow.timeout_code + self.setting.timebase.shift, retry_count(flow)

    def stream_ended(self, stream: int, end_ns: int, problem: str | None) -> None:
        number = self._streams[stream].number
        self._unfinished[number] -= 1
        if problem or not self._unfinished[number]:
            self.flow_ended(self._streams[stream], end_ns, problem)


class Builtin(OwnProgram):
    def connect(self) -> list[Connection]:
        in_order = sorted(self.flows, key=self.start_ns)
        streams = [(flow, size) for flow in in_order for size in flow.streams]
        completions: Counter[str] = Counter()
        for flow, _ in streams:
            completions[flow.source] += flow.depth
            completions[flow.target] += flow.depth
        places = {name: place for place, name in enumerate(completions)}
        sizes = f"{len(streams)} {max(flow.message for flow in self.flows)}"
        lines = [self._describe(flow, size, places) for flow, size in streams]
        return self.connect_program("flows", sizes, completions, lines, [flow for flow, _ in streams])

    def _describe(self, flow: FlowJob, size: int, places: dict[str, int]) -> str:
        messages = (flow.verb, size, flow.message, flow.depth, self.start_ns(flow))
        return " ".join(map(str, (places[flow.source], places[flow.target], *messages, *self.connection_words(flow))))
