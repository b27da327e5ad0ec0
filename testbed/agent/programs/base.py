"""What the agent needs of any program that moves flows."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from testbed.agent.datapath.loaded import Datapath
from testbed.agent.datapath.timebase import Timebase
from testbed.agent.fabric.network import Host, Network
from testbed.agent.messages import FlowJob, FlowOutcome
from testbed.agent.programs import workspace
from testbed.errors import MachineError
from testbed.system import processes
from testbed.system.processes import Reader

SET_UP_DEADLINE_S = 240
_MOST_OUTPUT_BYTES = 1 << 20


@dataclass(frozen=True)
class Setting:
    network: Network
    datapath: Datapath
    programs: Path

    @property
    def timebase(self) -> Timebase:
        return self.datapath.timebase

    def time_variables(self, *first_preloads: str) -> dict[str, str]:
        """Those that put a program on fabric time."""
        preloads = ":".join(str(workspace.LIBRARIES / name) for name in (*first_preloads, *self.timebase.preloads()))
        return {"TESTBED_SHIFT": str(self.timebase.shift)} | ({"LD_PRELOAD": preloads} if preloads else {})

    def roce_bytes(self, host: int) -> int:
        return int(self.datapath.nodes[host].count.command_roce_bytes)


def retry_count(flow: FlowJob) -> int:
    """For ever is 7 as well. Stock rxe takes it so, and the guest's hears from its NIC which is meant."""
    return 7 if flow.retries is None else flow.retries


@dataclass(frozen=True)
class Connection:
    flow: FlowJob
    source_qpn: int
    target_qpn: int


class FlowProgram:
    """Goes through connect, start, any number of `attend`, finish and close."""

    def __init__(self, setting: Setting, flows: list[FlowJob]) -> None:
        self.setting = setting
        self.flows = flows
        self.outcomes: dict[int, FlowOutcome] = {}  # by flow number
        self.undo = ExitStack()
        self._outputs: dict[str, IO[bytes]] = {}

    def connect(self) -> Iterable[Connection]:
        return []

    def start(self, origin_ns: int) -> None:
        raise NotImplementedError

    def descriptors(self) -> list[int]:
        """`attend` is called when one of these is readable."""
        raise NotImplementedError

    def due_ns(self) -> int | None:
        """`attend` is called at this time too."""
        return None

    def attend(self) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Called when the fabric has stopped."""

    def flow_ended(self, flow: FlowJob, end_ns: int, problem: str | None) -> FlowOutcome:
        """Only a flow's first end counts."""
        return self.outcomes.setdefault(flow.number, FlowOutcome(flow.number, self.since_origin(end_ns), problem))

    def since_origin(self, kernel_ns: int) -> int:
        return int(self.setting.timebase.fabric_time(kernel_ns) - self.setting.datapath.engine.origin)

    def start_ns(self, flow: FlowJob) -> int:
        """How long after the others' origin the flow starts, on the kernel's clock."""
        return self.setting.timebase.kernel_span_ns(flow.start)

    def is_done(self) -> bool:
        return len(self.outcomes) == len(self.flows)

    def close(self) -> None:
        self.undo.close()

    def outputs(self) -> dict[str, str]:
        return {name: self.output(name) for name in self._outputs}

    def output(self, name: str) -> str:
        return os.pread(self._outputs[name].fileno(), _MOST_OUTPUT_BYTES, 0).decode(errors="replace")

    def host(self, name: str) -> Host:
        host: Host = self.setting.network[name]
        return host

    def spawn(self, host: str, name: str, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        """Start a program on a host, with its output kept under `name`."""
        self._outputs[name] = output = tempfile.TemporaryFile()  # noqa: SIM115 - read after close()
        options = {"stdin": subprocess.DEVNULL, **options}
        try:
            process = self.host(host).popen(command, stdout=output, stderr=output, **options)
        except FileNotFoundError:
            raise MachineError(f"{command[0]} is not installed. Next: testbed doctor") from None
        self.own(process)
        return process

    def own(self, process: "subprocess.Popen[bytes]") -> None:
        self.undo.callback(processes.await_end, process, SET_UP_DEADLINE_S)
        self.undo.callback(process.kill)


class ReportingProgram(FlowProgram):
    """Its program reports in the lines that c/executor.c describes, and is told the origin on its input."""

    reports: Reader
    commands: IO[bytes]

    def start(self, origin_ns: int) -> None:
        os.write(self.commands.fileno(), f"{origin_ns}\n".encode())

    def descriptors(self) -> list[int]:
        return [self.reports.fileno()]

    def attend(self) -> None:
        with suppress(TimeoutError):
            while not self.is_done():
                self.take_report(self._report(0))

    def take_report(self, line: str) -> None:
        word, stream, end_ns, problem = [*line.split(" ", 3), ""][:4]
        self.stream_ended(int(stream), int(end_ns), problem if word == "failed" else None)

    def stream_ended(self, stream: int, end_ns: int, problem: str | None) -> None:
        raise NotImplementedError

    def read_connection(self, flow: FlowJob) -> Connection:
        _, source_qpn, target_qpn = self.read_line().split()
        return Connection(flow, int(source_qpn), int(target_qpn))

    def read_line(self) -> str:
        """One of those that it prints while it connects."""
        try:
            return self._report(SET_UP_DEADLINE_S)
        except TimeoutError:
            raise self._failure("did not connect its queue pairs in time") from None

    def name(self) -> str:
        return self.flows[0].program

    def _report(self, deadline_s: float) -> str:
        try:
            line = self.reports.line(deadline_s)
        except EOFError:
            raise self._failure("ended early") from None
        if line.startswith("error "):
            raise self._failure(f"failed at {line.removeprefix('error ')}")
        return line

    def _failure(self, what: str) -> MachineError:
        printed = "".join(f"\n{name}: {text[-1000:]}" for name, text in self.outputs().items())
        return MachineError(f"the {self.name()} program {what}{printed}")
