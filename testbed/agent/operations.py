"""What the orchestrator can ask of the agent. Each public method is one request, and returns its reply."""

from collections.abc import Callable
from pathlib import Path

from testbed.agent.traffic import Traffic, Watcher
from testbed.datapath.loaded import Datapath
from testbed.datapath.tracing import RxeTracer
from testbed.datapath.user_programs import UserProgram
from testbed.fabric import frames, rxe
from testbed.fabric.network import Network
from testbed.system import namespaces
from testbed.system.channel import Message
from testbed.system.kernel_log import KernelLog
from testbed.workloads.base import Setting


class Operations:
    def __init__(self, programs: Path, label: str, report: Callable[[Message], None]) -> None:
        """`label` goes into the names that the whole machine shares: the qdisc's and the devices'."""
        self._programs = programs
        self._label = label
        self._report = report
        self._user_programs: dict[int, UserProgram] = {}
        self._watchers: list[Watcher] = []
        self._log = KernelLog()
        self._datapath = Datapath(programs, f"fabric{label}")
        self.network = Network(self._datapath, f"rxe{label}_")

    def build(self, shape: Message) -> Message:
        namespaces.unshare()
        self.network.build(shape)
        return {}

    def describe(self) -> Message:
        return {"btf": self._datapath.btf}

    def write_tables(self, **tables: bytes) -> Message:
        for name, content in tables.items():
            self._datapath.write(name, content)
        if "engine" in tables:
            self._datapath.start_clock()
        return {}

    def exchange_lldp(self, **sent: bytes) -> Message:
        received = frames.exchange_lldp({int(port): frame for port, frame in sent.items()})
        return {str(port): frame for port, frame in received.items()}

    def attach_program(self, fault: int, port: int, name: str, text: str) -> Message:
        self._user_programs[fault] = UserProgram(name, text, self._datapath.layout, self.network.ifindex(port))
        return {}

    def trace(self, text: str) -> Message:
        self._watchers.append(RxeTracer(text, self._datapath))
        return {}

    def run(self, flows: list[Message], limit: int, tick_ns: int, longest_tick_ns: int) -> Message:
        setting = Setting(self.network, self._datapath.clock, self._programs)
        traffic = Traffic(self._datapath, setting, self._report, self._watchers)
        return traffic.run(flows, limit, tick_ns, longest_tick_ns)

    def read_out(self, **rows: int) -> Message:
        engine = self._datapath.engine
        rows |= {"lanes": engine.lanes_used + 1, "packets": engine.packets_used + 1}
        devices = rxe.counters()
        return {
            "engine": self._datapath.read("engine"),
            **{table: self._datapath.read(table, count) for table, count in rows.items()},
            "rxe": {host.name: devices[host.device] for host in self.network.hosts},
            "maps": [(fault, program.maps()) for fault, program in self._user_programs.items()],
            "kernel_warnings": self._log.new_warnings(),
        }
