"""One command, as the orchestrator follows it: its output, its deadlines and its verdict."""

import re
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from testbed.agent.messages import CommandNews, Ending, Input, ReadySign, Signal, StartCommand, TellCommand, WindowSize
from testbed.engines.agent_link import AgentLink
from testbed.engines.protocol import Terms
from testbed.experiment import advice
from testbed.experiment.measuring import printed
from testbed.scenario.result_types import CommandResult
from testbed.scenario.traffic.commands import Command, as_arguments
from testbed.scenario.values.clock import NEVER, SECOND, microseconds
from testbed.scenario.values.units import TIME

MOST_OUTPUT_BYTES = 16 << 20
STREAMS = ("stdout", "stderr")
_TAIL_BYTES = 4000


@dataclass(frozen=True)
class Attendance:
    """A person is at this command, so it has no deadlines and its input stays open."""

    terminal: WindowSize | None
    show: Callable[[str, bytes], None]


class Execution:
    def __init__(
        self, command: Command, number: int, link: AgentLink, terms: Terms, folder: Path, attended: Attendance | None
    ) -> None:
        self.command, self.number, self._link, self._terms, self._attended = command, number, link, terms, attended
        self.status, self.is_ready, self.unfed = "running", False, 0
        self.error: str | None = None
        self.exit_status: int | None = None
        self.figures: dict[str, float] = {}
        self._ending: Ending | None = None
        self._verdict: tuple[str, str | None] | None = None  # why the kit is ending it
        self._size, self._kill_at = 0, NEVER
        job = StartCommand(
            number=number,
            host=command.host,
            arguments=as_arguments(command.run),
            env=command.env,
            user=command.user,
            container=command.container,
            fabric_time=command.fabric_time,
            ready=ReadySign(**command.ready.model_dump()) if command.ready else None,
            eager=attended is not None,
            terminal=attended.terminal if attended else None,
        )
        self.began = link.call(job)
        # A server that is ready has no deadlines, until somebody waits for it to end.
        self._timed_from: tuple[int, float] | None = None if attended else (self.began, time.monotonic())
        (folder / "output").mkdir(exist_ok=True)
        stem = f"{number}-{re.sub(r'[^A-Za-z0-9_-]', '_', command.name)}"
        self.paths = {stream: folder / "output" / f"{stem}.{stream}" for stream in STREAMS}
        self._files: dict[str, IO[bytes]] = {stream: path.open("wb", 0) for stream, path in self.paths.items()}
        if attended is None:
            self.tell(Input(command.input.encode(), is_last=True))

    def tell(self, what: Input | Signal | WindowSize) -> None:
        self._link.call(TellCommand(self.number, what))

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def take(self, news: CommandNews) -> None:
        self.unfed = news.unfed
        if news.became_ready:
            self.is_ready, self._timed_from = True, None
        for stream, data in news.output.items():
            if data and self.status == "running":
                self._files[stream].write(data[: max(0, MOST_OUTPUT_BYTES - self._size)])
                self._size += len(data)
                if self._attended:
                    self._attended.show(stream, data)
        if news.ending:
            self._ending, self.exit_status = news.ending, news.ending.exit_status
            self.status, self.error = self._verdict or self._judge(news.ending)
            if self.status in ("ok", "stopped") and self.command.rdma and not news.ending.roce_bytes:
                self.status = "failed"
                self.error = f"it should use RDMA, but {self.command.host} moved no RoCE bytes while it ran"
            self.close()
            if self.status in ("ok", "stopped"):
                self._take_figures()

    def due(self) -> int:
        """The fabric time at which `enforce` has something to do."""
        if self._verdict:
            return self._kill_at
        return self._timed_from[0] + self.command.deadline if self._timed_from else NEVER

    def await_end(self, now: int) -> None:
        self._timed_from = self._timed_from or (now, time.monotonic())

    def enforce(self, now: int) -> None:
        what = "was not ready" if self.command.ready and not self.is_ready else "was still running"
        if self._verdict:
            if now >= self._kill_at:
                self._kill()
        elif self._attended:
            return
        elif self._size > MOST_OUTPUT_BYTES:
            self._kill(("flooded", "it printed more than the limit of 16 MiB, and was killed"))
        elif now >= self.due():
            self._kill(
                ("timeout", f"it {what} at its `deadline`, {TIME.rounded(self.command.deadline)} of fabric time")
            )
        elif self._timed_from and (time.monotonic() - self._timed_from[1]) * SECOND > self.command.timeout:
            self._kill(("timeout", f"it {what} at its `timeout`, {TIME.rounded(self.command.timeout)} of wall time"))

    def stop(self, now: int) -> None:
        """Ask it to end, and soon make it."""
        if self.status == "running" and not self._verdict:
            self._verdict, self._kill_at = ("stopped", None), now + self._terms.time_to_terminate
            self.tell(Signal(signal.SIGTERM))

    def cut_off(self, why: str) -> None:
        self._kill(self._verdict or ("timeout", why))

    def text(self, stream: str, most_bytes: int = MOST_OUTPUT_BYTES) -> str:
        with self.paths[stream].open("rb") as file:
            file.seek(max(0, self.paths[stream].stat().st_size - most_bytes))
            return file.read().decode(errors="replace")

    def result(self) -> CommandResult:
        ending = self._ending
        return CommandResult(
            name=self.command.name,
            host=self.command.host,
            status=self.status,
            error=self.error,
            start_us=microseconds(self.began),
            exit_status=self.exit_status,
            roce_bytes=ending.roce_bytes if ending else None,
            time_us=microseconds(ending.span) if ending else None,
            printed=self.figures,
            stdout=self.text("stdout", _TAIL_BYTES),
            stderr=self.text("stderr", _TAIL_BYTES),
            files=[f"output/{path.name}" for path in self.paths.values()],
        )

    def _take_figures(self) -> None:
        for figure in self.command.figures:
            try:
                self.figures[figure.name] = printed.take(figure, self.text(figure.stream))
            except printed.NoFigureError as error:
                self.status, self.error = "failed", self.error or str(error)

    def _kill(self, verdict: tuple[str, str | None] | None = None) -> None:
        self._verdict, self._kill_at = verdict or self._verdict, NEVER
        self.tell(Signal(signal.SIGKILL))

    def _judge(self, ending: Ending) -> tuple[str, str | None]:
        status = ending.exit_status
        if cause := ending.unstarted:
            return "missing", f"{as_arguments(self.command.run)[0]}: {cause}. {advice.unstarted(self.command, cause)}"
        hint = advice.ended(self.command, status, self.text("stderr", _TAIL_BYTES)) if status else ""
        if status < 0:
            return "crashed", f"it was killed by signal {-status} ({signal.strsignal(-status)}){hint}"
        if status:
            return "failed", f"it exited with status {status}{hint}"
        if self.command.ready and not self.is_ready:
            return "failed", "it ended before it was ready"
        return "ok", None
