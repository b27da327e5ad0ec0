"""The orchestrator: claim a folder, open a fabric, run the traffic, judge what happened."""

import os
import platform
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

from testbed import __version__
from testbed.datapath.btf import Layout
from testbed.errors import InputError, MachineError
from testbed.experiment import dcbx, judge, tables
from testbed.experiment.readout import Readout
from testbed.experiment.recorder import Recorder, TraceEvent
from testbed.guest import qemu
from testbed.guest import session as guest
from testbed.model import yaml_source
from testbed.model.clock import Clock
from testbed.model.fields import suggestion
from testbed.model.scenario import Scenario, Source, checked, load
from testbed.native import requirements
from testbed.native import session as native
from testbed.paths import DATA
from testbed.results import folder as folders
from testbed.results.result import FORMAT, Result
from testbed.system import processes
from testbed.system.agent_link import AgentLink
from testbed.system.channel import Message

ENGINES = ("auto", "guest", "native")
_NATIVE_TICK_NS = 250_000_000
_PACKETS_PER_TICK = 2000


def run(
    scenario: Scenario | Source,
    folder: str | os.PathLike[str] | None = None,
    *,
    engine: str = "auto",
    overwrite: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Result:
    """Run a scenario, or anything that `load` takes, and store it in `folder` (by default a new one in runs/).

    A run that fails its expectations still returns: see `Result.passed`. Raises InputError or MachineError.
    """
    loaded = scenario if isinstance(scenario, Scenario) else load(scenario)
    return Run(loaded, engine, progress or (lambda _: None)).execute(folder, overwrite)


class Run:
    def __init__(
        self,
        scenario: Scenario,
        engine: str,
        say: Callable[[str], None],
        on_trace: Callable[[TraceEvent], None] | None = None,
    ) -> None:
        if engine not in ENGINES:
            raise InputError(f"unknown engine {engine!r}. {suggestion(engine, ENGINES)}")
        processes.silence_deadline_s()  # refuses a bad setting before anything starts
        self._name, self._scenario = scenario.name, checked(scenario)
        self._engine = _choose_engine(engine)
        self._say, self._on_trace = say, on_trace
        sizing, limit = self._scenario.sizing, self._scenario.limit
        is_guest = self._engine == "guest"
        self._clock = Clock(
            sizing.guest_shift(limit) if is_guest else sizing.native_shift(limit, native.packet_cost_ns())
        )
        self._about: Message = {
            "format": FORMAT,
            "scenario": scenario.name,
            "seed": self._scenario.document.seed,
            "engine": self._engine,
            "slowdown": self._clock.factor,
            "versions": {"testbed": __version__, "python": platform.python_version()},
        }
        self._wall_s: dict[str, float] = {}

    def execute(self, wanted: str | os.PathLike[str] | None, overwrite: bool) -> Result:
        self.folder = folders.claim(None if wanted is None else Path(wanted), self._name, overwrite)
        self._began, status = time.monotonic(), "interrupted"
        self._started = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        try:
            self._write_record("running")
            self._store_scenario()
            with self._open_fabric() as link:
                self._about["versions"] |= link.versions
                self._write_record("running")
                result = self._measure(link)
            folders.write_json(self.folder / "result.json", self._about | result)
            status = "finished"
        except (InputError, MachineError) as error:
            status = f"failed: {error}"
            raise
        except OSError as error:
            status = f"failed: {error}"
            raise MachineError(f"the run in {self.folder} failed: {error}") from error
        finally:
            with suppress(OSError):  # a full disk has been reported already
                self._write_record(status)
        return Result(self.folder)

    def _write_record(self, status: str) -> None:
        """Wall times go here and not into result.json, which repeats byte for byte."""
        wall_s = self._wall_s | {"total": round(time.monotonic() - self._began, 3)}
        record = self._about | {"status": status, "started": self._started, "wall_s": wall_s}
        if self._engine == "guest":
            record["guest_memory_mib"] = self._scenario.sizing.memory_mib()
        folders.write_json(self.folder / "run.json", record)

    def _store_scenario(self) -> None:
        spelled_out = self._scenario.spelled_out()
        (self.folder / "scenario.yaml").write_text(yaml_source.dump(spelled_out), encoding="utf-8")
        for index, (_, text) in self._scenario.programs.items():
            copy = self.folder / spelled_out["faults"][index]["program"]
            copy.parent.mkdir(parents=True)
            copy.write_text(text, encoding="utf-8")

    def _open_fabric(self) -> AbstractContextManager[AgentLink]:
        shape, console = tables.shape(self._scenario.graph), self.folder / "console.log"
        if self._engine == "native":
            return native.open_fabric(shape, console, self._say)
        return guest.open_fabric(shape, self._scenario.sizing.memory_mib(), console, self._say)

    def _measure(self, link: AgentLink) -> Message:
        scenario, clock = self._scenario, self._clock
        layout = Layout(link.call("describe")["btf"])
        self._attach_programs(link)
        settings = scenario.hardware.ports
        filled = tables.Tables(scenario, layout, clock, settings)
        link.call("write_tables", **filled.as_bytes())
        agreed = dcbx.Negotiation(settings, {})
        if any(port.dcbx != "off" for port in settings.values()):
            agreed = dcbx.negotiate(link, scenario.graph, settings)
            again = tables.Tables(scenario, layout, clock, agreed.settings)
            link.call("write_tables", ports=bytes(again.ports))
        jobs = [tables.flow_job(scenario, clock, n, flow) for n, flow in enumerate(scenario.document.flows, 1)]
        self._say("connecting")
        with closing(Recorder(scenario, layout, self.folder, self._say, self._on_trace)) as recorder:
            began = time.monotonic()
            traffic = link.call("run", recorder.take, flows=jobs, limit=scenario.limit, **self._ticks())
            self._wall_s["traffic"] = round(time.monotonic() - began, 3)
        self._store_outputs(traffic["outputs"])
        state = link.call("read_out", nodes=len(filled.nodes), ports=len(filled.ports), faults=len(filled.faults))
        return judge.judge(Readout(scenario, layout, clock, state), clock, dict(traffic["outcomes"]), agreed)

    def _attach_programs(self, link: AgentLink) -> None:
        graph = self._scenario.graph
        for index, (name, text) in self._scenario.programs.items():
            self._say(f"compiling {name} with BCC")
            far_end = graph.ports[graph.ports[self._scenario.document.faults[index].target].far_end]
            link.call("attach_program", fault=index, port=far_end.number, name=name, text=text)
        if self._on_trace:
            self._say("compiling the tracer with BCC")
            link.call("trace", text=(DATA / "bpf" / "runtime" / "trace_rxe.c").read_text())

    def _ticks(self) -> dict[str, int]:
        """How often the agent reports, in the kernel's time."""
        if self._engine == "native":
            return {"tick_ns": _NATIVE_TICK_NS, "longest_tick_ns": _NATIVE_TICK_NS}
        tick_ns = max(self._clock.kernel_span_ns(self._scenario.sizing.time_for_packets(_PACKETS_PER_TICK)), 10**8)
        return {"tick_ns": tick_ns, "longest_tick_ns": 64 * tick_ns}

    def _store_outputs(self, outputs: list[tuple[int, dict[str, str]]]) -> None:
        for number, texts in outputs:
            for role, text in texts.items():
                (self.folder / "output").mkdir(exist_ok=True)
                (self.folder / "output" / f"flow{number - 1}-{role}.txt").write_text(text, encoding="utf-8")


def _choose_engine(wanted: str) -> str:
    if wanted != "auto":
        return wanted
    # With neither, the guest's advice is the one that works anywhere.
    return "guest" if shutil.which(qemu.QEMU) or requirements.obstacles() else "native"
