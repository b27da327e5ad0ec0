"""A live fabric, for Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from typing_extensions import Self

from testbed.errors import InputError, WorkloadError
from testbed.experiment.execution import Execution
from testbed.experiment.live import changes
from testbed.experiment.play import play
from testbed.experiment.run import Run
from testbed.experiment.session import Session
from testbed.results.counters import Counters, troubles
from testbed.results.result import explain_command
from testbed.scenario.loading import Scenario, Source
from testbed.scenario.values.units import TIME

Items = Sequence[Mapping[str, Any]]


class Process:
    """A command on a host, as `Fabric.start` and `Fabric.exec` return it."""

    def __init__(self, session: Session, execution: Execution) -> None:
        self._session, self._execution = session, execution

    @property
    def status(self) -> str:
        """running, ok, stopped, failed, crashed, timeout, flooded or missing."""
        return self._execution.status

    @property
    def exit_status(self) -> int | None:
        """Negative for a signal."""
        return self._execution.exit_status

    @property
    def stdout(self) -> str:
        return self._execution.text("stdout")

    @property
    def stderr(self) -> str:
        return self._execution.text("stderr")

    def wait(self, *, check: bool = True) -> Self:
        """Let time pass until it ends. With `check`, raise WorkloadError unless it ended well."""
        __tracebackhide__ = True
        self._execution.await_end(self._session.time)
        self._session.await_ends([self._execution])
        if check and self._execution.error:
            raise WorkloadError(explain_command(self._execution.result().as_json(), self._session.folder))
        return self

    def stop(self) -> Self:
        """End it and its children: by SIGTERM, and then SIGKILL."""
        self._execution.stop(self._session.time)
        return self.wait(check=False)


class Fabric:
    """A fabric that is up until it is closed. In the guest, its time passes only during these methods.

    It has the scenario's topology, settings and faults. The scenario's traffic starts only with `run()`.
    Closing it writes result.json into `folder`.
    """

    def __init__(
        self,
        scenario: Scenario | Source,
        folder: str | os.PathLike[str] | None = None,
        *,
        engine: str = "auto",
        overwrite: bool = False,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        with ExitStack() as undo:
            run = Run(scenario, engine, progress, live=True)
            self._session = undo.enter_context(run.opened(folder, overwrite))
            self._undo: ExitStack | None = undo.pop_all()
        self.folder: Path = run.folder
        self.hosts: list[str] = list(self._session.scenario.graph.hosts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        undo, self._undo = self._undo, None
        if undo:
            undo.close()

    def run(
        self,
        *,
        flows: Items = (),
        workloads: Items = (),
        commands: Items = (),
        limit: str | None = None,
        check: bool = True,
    ) -> Counters:
        """Run these sections of a scenario to their end, or with none the scenario's own.

        Returns their results, how far the counters moved meanwhile, and the peaks and findings of that span. With
        `check`, raises WorkloadError unless everything ended well.
        """
        __tracebackhide__ = True
        session = self._open()
        sections = {"flows": flows, "workloads": workloads, "commands": commands, "limit": limit}
        traffic, time_limit = changes.traffic(session.scenario, sections, session.time)
        start = session.begin_span()
        moved = Counters(session.measure_span(start, play(session, traffic, time_limit, is_whole_run=False)))
        if check and (found := troubles(moved, self.folder)):
            raise WorkloadError("\n".join(found))
        return moved

    def start(self, host: str, run: str | Sequence[str | int], **options: Any) -> Process:
        """Start a command. A list runs as typed, and text is a script for sh.

        The options are the keys of a scenario's command. With `ready`, this returns when the server is.
        """
        __tracebackhide__ = True
        session = self._open()
        execution = session.start(changes.command(session.scenario, {"host": host, "run": run, **options}))
        process = Process(session, execution)
        if execution.command.ready:
            session.wait_until(lambda: execution.is_ready or execution.status != "running")
            return process if execution.is_ready else process.wait()
        return process

    def exec(self, host: str, run: str | Sequence[str | int], *, check: bool = True, **options: Any) -> Process:
        """Start a command, and wait for it."""
        __tracebackhide__ = True
        return self.start(host, run, **options).wait(check=check)

    def inject(self, **fault: Any) -> int:
        """Add a fault, with the keys of a scenario's. `start` and `end` count from now. Returns its number."""
        return changes.inject(self._open(), fault)

    def clear(self, fault: int | None = None) -> None:
        """End that fault now, or all of them."""
        changes.clear(self._open(), fault)

    def wait(self, time: str) -> None:
        """Let that much fabric time pass, such as "100us"."""
        session = self._open()
        try:
            span = TIME.parse(time)
        except ValueError as error:
            raise InputError(f"wait: {error}") from None
        session.catch_up()
        session.wait_until(lambda: False, session.time + span)

    def counters(self) -> Counters:
        """The counters, peaks and findings of its whole life. Subtract an earlier reading for the counts since."""
        return Counters(self._open().measure())

    def _open(self) -> Session:
        if self._undo is None:
            raise InputError("this fabric is closed")
        return self._session


def session_of(fabric: Fabric) -> Session:
    """The kit's own view of a fabric, which is not part of the public surface."""
    return fabric._open()
