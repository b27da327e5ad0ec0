"""The orchestrator: claim a folder, open a fabric, run the traffic, judge what happened."""

import os
import platform
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from testbed import __version__
from testbed.agent.messages import BuildStep, Imports, Install, Launch
from testbed.engines import choice
from testbed.engines.agent_link import AgentLink
from testbed.engines.protocol import Order
from testbed.engines.volumes import packing
from testbed.errors import InputError, MachineError
from testbed.experiment.compiler import jobs
from testbed.experiment.measuring.recorder import TraceEvent
from testbed.experiment.play import play
from testbed.experiment.session import Session
from testbed.results import expect, hpcc_fct, nccl_tests, stored
from testbed.results import folder as folders
from testbed.results.report import run_page
from testbed.results.result import FORMAT, Result
from testbed.scenario import spelling, yaml_source
from testbed.scenario.loading import Scenario, Source, load, resolved
from testbed.scenario.plugins.declaration import Declaration
from testbed.scenario.traffic.commands import as_arguments
from testbed.system import cache, files, processes
from testbed.system.archives import archive
from testbed.system.channel import Request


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
    return Run(scenario, engine, progress).execute(folder, overwrite)


class Run:
    def __init__(
        self,
        source: Scenario | Source,
        engine: str,
        say: Callable[[str], None] | None,
        on_trace: Callable[[TraceEvent], None] | None = None,
        live: bool = False,
        with_report: bool = True,
    ) -> None:
        scenario = source if isinstance(source, Scenario) else load(source)
        processes.silence_deadline_s()  # these refuse a bad setting before anything starts
        cache.limit()
        self._name, self._scenario = scenario.name, resolved(scenario)
        self._engine = choice.choose(engine)
        self._say, self._on_trace, self._live = say or (lambda _: None), on_trace, live
        self._with_report = with_report
        self._terms = terms = self._engine.terms(self._scenario, live)
        self._about: dict[str, Any] = {
            "format": FORMAT,
            "scenario": scenario.name,
            "seed": self._scenario.document.seed,
            "engine": terms.engine,
            "accelerator": terms.accelerator,
            "slowdown": terms.slowdown,
            "versions": {"testbed": __version__, "python": platform.python_version()},
        }
        self._wall_s: dict[str, float] = {}

    def execute(self, wanted: str | os.PathLike[str] | None, overwrite: bool) -> Result:
        with self.opened(wanted, overwrite) as session:
            self._say("connecting")
            began = time.monotonic()
            play(session, self._scenario.traffic, self._scenario.limit, is_whole_run=True)
            self._wall_s["traffic"] = round(time.monotonic() - began, 3)
        return Result(self.folder)

    @contextmanager
    def opened(self, wanted: str | os.PathLike[str] | None, overwrite: bool) -> Iterator[Session]:
        """Leaving the block without an error writes result.json."""
        inputs = (path.resolve() for path in self._scenario.inputs())
        if wanted is not None and any(path.is_relative_to(Path(wanted).resolve()) for path in inputs):
            raise InputError(f"{wanted} holds the scenario, or files that the scenario needs. Choose another folder")
        if wanted is not None:
            folders.refuse_to_damage(Path(wanted))
        self.folder = folders.claim(None if wanted is None else Path(wanted), self._name, overwrite)
        self._began, status = time.monotonic(), "interrupted"
        self._started = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        try:
            self._write_record("running")
            self._store_scenario()
            own = [each for each in self._scenario.plugins.in_use() if not each.is_bundled]
            compiled = {each: self._engine.compile_plugin(each, self._say) for each in own}
            with self._open_engine() as link, closing(self._open_session(link, compiled)) as session:
                yield session
                if not link.broken_by:  # a live fabric's owner has had that error already
                    result = self._about | self._conclude(session)
                    folders.write_json(self.folder / "result.json", result)
                    hpcc_fct.write(self.folder, self._scenario, result)
                    nccl_tests.write(self.folder, result)
            status = f"failed: {link.broken_by}" if link.broken_by else "finished"
            if status == "finished":
                folders.drop_replaced(self.folder)
                if self._with_report:
                    self._write_report()
        except (InputError, MachineError) as error:
            status = f"failed: {error}"
            raise
        except OSError as error:
            is_whole, status = status == "finished", f"failed: {error}"
            if files.is_disk_full(error):
                if not is_whole:
                    folders.abandon(self.folder)
                raise folders.disk_full(self.folder) from error
            raise MachineError(f"the run in {self.folder} failed: {error}") from error
        finally:
            with suppress(OSError):  # a full disk has been reported already
                self._write_record(status)

    def _write_record(self, status: str) -> None:
        """Wall times go here and not into result.json, which repeats byte for byte."""
        wall_s = self._wall_s | {"total": round(time.monotonic() - self._began, 3)}
        record = self._about | {"status": status, "started": self._started, "wall_s": wall_s}
        if status == "finished":
            record["lines"] = stored.line_counts(self.folder)
        folders.write_json(self.folder / "run.json", record | self._terms.record)

    def _write_report(self) -> None:
        began = time.monotonic()
        try:
            text = run_page.render(Result(self.folder), self._scenario)
        except MachineError as error:  # the run itself is whole
            self._say(f"there is no report.html: {error}")
            return
        files.write_whole(self.folder / "report.html", text)
        self._wall_s["report"] = round(time.monotonic() - began, 3)

    def _store_scenario(self) -> None:
        spelled_out = spelling.spelled_out(self._scenario, for_copy=True)
        (self.folder / "scenario.yaml").write_text(yaml_source.dump(spelled_out), encoding="utf-8")
        for index, (_, text) in self._scenario.fault_plan.programs.items():
            copy = self.folder / spelled_out["faults"][index]["program"]
            copy.parent.mkdir(parents=True)
            copy.write_text(text, encoding="utf-8")
        for name, trace in self._scenario.traffic.trace_files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(trace.stored)
        for name, text in spelling.plugin_copies(self._scenario).items():
            (self.folder / name).parent.mkdir(parents=True)
            (self.folder / name).write_text(text, encoding="utf-8")
        for name in self._scenario.document.setup.names():
            if name not in self._scenario.files:
                (self.folder / "files" / name).mkdir(parents=True)
        for name, path in self._scenario.files.items():
            (self.folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, self.folder / "files" / name)

    @contextmanager
    def _open_engine(self) -> Iterator[AgentLink]:
        with packing.packed(self._scenario, self._say) as packed:
            self._about["versions"] |= packed.versions()
            steps = [*packed.steps(as_files=not self._engine.isolates), *self._own_steps()]
            order = Order(self._scenario, self._terms, steps, tuple(packed.files))
            with self._engine.open(order, self.folder / "console.log", self._say) as link:
                yield link

    def _own_steps(self) -> list[tuple[str, Request[None]]]:
        setup = self._scenario.document.setup
        steps: list[tuple[str, Request[None]]] = []
        if setup.imports:  # first, so that a change to the user's files does not repeat it
            steps.append(
                (f"importing {', '.join(setup.imports)}", Install(archive({}), Imports(setup.imports, setup.env)))
            )
        if setup.files or setup.build:
            copies = {name: self.folder / "files" / name for name in self._scenario.files}
            request = Install(archive(copies), BuildStep(as_arguments(setup.build), setup.env) if setup.build else None)
            steps.append(("running the build step" if setup.build else "copying the files", request))
        steps.append(("building the fabric", jobs.build(self._scenario.graph)))
        return steps

    def _open_session(self, link: AgentLink, compiled: dict[Declaration, bytes]) -> Session:
        self._about["versions"] |= link.versions
        self._write_record("running")
        session = Session(self._scenario, link, self._terms, self.folder, self._say, self._on_trace, compiled)
        if self._live:
            link.call(Launch(flows=[], schedules=[], limit=None))
            session.wait_until(lambda: False, 1)
        return session

    def _conclude(self, session: Session) -> dict[str, Any]:
        if self._live:
            running = [each for each in session.executions if each.status == "running"]
            for execution in running:
                execution.stop(session.time)
            session.await_ends(running)
            session.stop_fabric()
        result = session.measure()
        # They speak of the scenario's traffic alone, which a live fabric may never have run.
        expectations = [] if self._live else self._scenario.document.expect
        return result | {"expect": [expect.evaluate(result, each) for each in expectations]}
