"""A fabric that is up: its tables, its time, and what has been started on it."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from testbed.engines.agent_link import AgentLink
from testbed.engines.protocol import Terms
from testbed.experiment import dcbx
from testbed.experiment.compiler import amendments, tables
from testbed.experiment.estimate import Estimate
from testbed.experiment.execution import Execution
from testbed.experiment.measuring import judge
from testbed.experiment.measuring.readout import Launched, Readout
from testbed.experiment.measuring.recorder import Recorder, TraceEvent
from testbed.paths import DATA
from testbed.scenario.resolved import Resolved
from testbed.scenario.traffic.commands import Command
from testbed.scenario.traffic.sections import Traffic
from testbed.scenario.values.clock import NEVER, US
from testbed.system.btf import Layout
from testbed.system.channel import Message


@dataclass
class Play:
    """One start of a scenario's traffic, or of a part that a live fabric was given."""

    traffic: Traffic
    base: int
    flows: list[Launched]
    executions: dict[str, Execution] = field(default_factory=dict)
    estimate: Estimate = field(default_factory=Estimate)


class Session:
    def __init__(
        self,
        scenario: Resolved,
        link: AgentLink,
        terms: Terms,
        folder: Path,
        say: Callable[[str], None],
        on_trace: Callable[[TraceEvent], None] | None,
    ) -> None:
        self.scenario, self.link, self.terms = scenario, link, terms
        self.folder, self.say = folder, say
        self.time = self.packets = self.flows_ended = 0
        self.plays: list[Play] = []
        self.executions: list[Execution] = []
        self._running: dict[int, Execution] = {}
        self._kernel_warnings: list[str] = []
        self._attached: set[int] = set()
        described = link.call("describe")
        self._layout, self._devices = Layout(described["btf"]), described["devices"]
        self._attach_programs(scenario)
        if on_trace:
            say("compiling the tracer with BCC")
            link.call("trace", text=(DATA / "bpf" / "runtime" / "trace_rxe.c").read_text())
        self._tables = tables.Tables(scenario, self._layout, scenario.devices.ports)
        link.call("write_tables", **self._tables.as_bytes())
        link.call("start_clock", **terms.timebase)
        self._agreed = dcbx.Negotiation(scenario.devices.ports, {})
        if any(port.dcbx != "off" for port in scenario.devices.ports.values()):
            self._agreed = dcbx.negotiate(link, scenario.graph, scenario.devices.ports)
            self._tables = tables.Tables(scenario, self._layout, self._agreed.settings)
            link.call("write_tables", ports=bytes(self._tables.ports))
        self._recorder = Recorder(scenario, self._layout, folder, on_trace)

    def close(self) -> None:
        self._recorder.close()
        for execution in self.executions:
            execution.close()

    def launch(self, traffic: Traffic, stop_after: int | None = None) -> Play:
        """Connect and start the flows. Only the scenario's own keep their numbers, which its faults name."""
        is_own = traffic is self.scenario.traffic and not any(play.traffic is traffic for play in self.plays)
        first = 1 if is_own else max([len(self.scenario.traffic.flows), *self._recorder.flows]) + 1
        flows = dict(enumerate(traffic.flows, first))
        self._recorder.flows |= flows
        places = {flow.name: place for place, flow in enumerate(traffic.flows)}
        schedules = [
            each.schedule | {"flows": [places[flow.name] for flow in each.flows]}
            for _, each in traffic.workloads
            if each.schedule
        ]
        jobs = [tables.flow_job(self.scenario, number, flow) for number, flow in flows.items()]
        base = self.link.call("launch", flows=jobs, schedules=schedules, limit=stop_after)["base"]
        self.flows_ended = 0
        self.plays.append(Play(traffic, base, [Launched(number, flow, base) for number, flow in flows.items()]))
        return self.plays[-1]

    def end_flows(self, play: Play, limit: int) -> None:
        ended = self.link.call("end_flows")
        outcomes = dict(ended["outcomes"])
        for launched in play.flows:
            launched.outcome, launched.cut_off = outcomes.get(launched.number, {}), min(limit, self.time)
        for number, texts in ended["outputs"]:
            for role, text in texts.items():
                (self.folder / "output").mkdir(exist_ok=True)
                (self.folder / "output" / f"flow{number - 1}-{role}.txt").write_text(text, encoding="utf-8")

    def start(self, command: Command, attended: Message | None = None) -> Execution:
        """`attended` is for a person's command: it has no deadlines, and its input stays open."""
        execution = Execution(command, len(self.executions), self.link, self.terms, self.folder, attended)
        self.executions.append(execution)
        self._running[execution.number] = execution
        return execution

    def advance(self, until: int = NEVER) -> None:
        """Let time pass, up to `until`, for a fraction of a second on the wall."""
        self._take(self.link.call("advance", until=min([until, *(each.due() for each in self._running.values())])))
        for execution in self._running.values():
            execution.enforce(self.time)

    def catch_up(self) -> None:
        """Learn the time and the news, without waiting for more."""
        self.advance(self.time)

    def wait_until(self, condition: Callable[[], bool], until: int = NEVER) -> None:
        began = time.monotonic()
        while not condition() and self.time < until:
            self.advance(until)
            if time.monotonic() - began > 0.1:
                self.say(self.describe_progress())

    def await_ends(self, executions: list[Execution]) -> None:
        self.wait_until(lambda: all(each.status != "running" for each in executions))

    def describe_progress(self) -> str:
        parts = [f"running: {max(0, self.time) / US:,.0f} us"]
        if flows := [each.number for play in self.plays[-1:] for each in play.flows if each.cut_off == NEVER]:
            share = self._recorder.share_arrived(flows)
            parts.append(f"{share:.0%} of the RDMA bytes, {self.flows_ended} of {len(flows)} flows ended")
            if left := self.plays[-1].estimate.time_left(share):
                parts.append(f"about {left} left")
        if self._running:
            parts.append(f"{self.packets:,} packets, commands still running: {len(self._running)}")
        return ", ".join(parts)

    def amend(self, changed: Resolved) -> None:
        """Give the running fabric other faults."""
        self._attach_programs(changed)
        new = tables.Tables(changed, self._layout, self._agreed.settings)
        change_size = ctypes.sizeof(self._layout.struct("change"))
        self.link.call("amend_tables", **amendments.between(self._tables.as_bytes(), new.as_bytes(), change_size))
        self.scenario, self._tables = changed, new

    def stop_fabric(self) -> None:
        self._take(self.link.call("stop_fabric"))

    def read(self) -> Readout:
        rows = {name: len(getattr(self._tables, name)) for name in ("nodes", "ports", "faults", "routes", "groups")}
        state = self.link.call("read_out", **rows)
        state["kernel_warnings"] = self._kernel_warnings = self._kernel_warnings + state["kernel_warnings"]
        return Readout(self.scenario, self._layout, state)

    def measure(self, plays: list[Play] | None = None) -> Message:
        """The body of result.json, with the flows and commands of those plays, or with all."""
        played = [(play.traffic, play.flows, play.executions) for play in (self.plays if plays is None else plays)]
        executions = self.executions if plays is None else [each for _, _, named in played for each in named.values()]
        judged = judge.judge(self.read(), played, executions, self._agreed)
        return {"slowdown": self.terms.slowdown, **judged, "caveats": self.terms.caveats, "devices": self._devices}

    def _take(self, progress: Message) -> None:
        self.time, self.packets, self.flows_ended = (progress[key] for key in ("time", "packets", "flows_ended"))
        self._recorder.take(progress)
        for number, news in progress["commands"]:
            streams = {stream: progress.get(f"{stream} {number}", b"") for stream in ("stdout", "stderr")}
            self.executions[number].take(news, streams)
            if self.executions[number].status != "running":
                self._running.pop(number, None)

    def _attach_programs(self, scenario: Resolved) -> None:
        for index, (name, text) in scenario.fault_plan.programs.items():
            if index not in self._attached:
                self.say(f"compiling {name} with BCC")
                ports = scenario.graph.ports
                far_end = ports[ports[scenario.document.faults[index].target].far_end]
                self.link.call("attach_program", fault=index, port=far_end.number, name=name, text=text)
                self._attached.add(index)
