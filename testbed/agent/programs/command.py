"""Any program on a host. Its output goes to the orchestrator as it comes."""

import fcntl
import os
import pwd
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress
from typing import Any

from testbed.agent.messages import CommandNews, Ending, Input, ReadySign, Signal, StartCommand, WindowSize
from testbed.agent.programs import listening, volumes, workspace
from testbed.agent.programs.base import Setting
from testbed.errors import InputError
from testbed.system import processes

_NOT_FOUND, _NOT_RUNNABLE = 127, 126
_MOST_UNSENT_BYTES = 1 << 18


class HostProcess:
    """Like a FlowProgram, it is attended to when one of its descriptors is readable, or when it is due."""

    def __init__(self, setting: Setting, job: StartCommand) -> None:
        self._setting, self._job, self._host = setting, job, setting.network[job.host]
        self._began_ns = self._due_ns = time.monotonic_ns()
        self._sources: dict[int, str] = {}
        self._sink: int | None = None
        self._unfed, self._input_ended = bytearray(), False
        self._became_ready = False
        self._ending: Ending | None = None
        self._unsent = {"stdout": bytearray(), "stderr": bytearray()}
        self._awaited = job.ready
        self._tails = {"stdout": b"", "stderr": b""}
        self._roce_before = self._roce_bytes()
        self._exit_fd: int | None = None
        try:
            self._process = self._spawn()
            self._exit_fd = os.pidfd_open(self._process.pid)
        except OSError as error:
            self._end(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE, error.strerror)

    def descriptors(self) -> list[int]:
        return [*self._sources, *([] if self._exit_fd is None else [self._exit_fd])]

    def unfed_descriptors(self) -> list[int]:
        """It is attended to when one of these is writable, too."""
        return [self._sink] if self._unfed and self._sink is not None else []

    def due_ns(self) -> int | None:
        looking = self._awaited is not None and not self._awaited.output
        return self._due_ns if looking and self._exit_fd is not None else None

    def has_news(self) -> bool:
        is_due = sum(map(len, self._unsent.values())) > (0 if self._job.eager else _MOST_UNSENT_BYTES)
        return is_due or self._became_ready or self._ending is not None

    def take_news(self) -> CommandNews:
        output = {stream: bytes(unsent) for stream, unsent in self._unsent.items() if unsent}
        news = CommandNews(self._job.number, output, len(self._unfed), self._became_ready, self._ending)
        self._unsent = {stream: bytearray() for stream in self._unsent}
        self._became_ready, self._ending = False, None
        return news

    def attend(self) -> None:
        # First, so that all that it wrote before it ended is read below.
        status = self._process.poll() if self._exit_fd is not None else None
        for fd, stream in list(self._sources.items()):
            self._read(fd, stream)
        self._write()
        now_ns = time.monotonic_ns()
        if status is not None:
            self._end(status)
        elif self._awaited and now_ns >= self._due_ns and self._is_listening(self._awaited):
            self._become_ready()
        if now_ns >= self._due_ns:
            self._due_ns = now_ns + listening.pause_ns(self._setting.timebase, now_ns - self._began_ns)

    def tell(self, what: Input | Signal | WindowSize) -> None:
        match what:
            case Input():
                self._unfed += what.data
                self._input_ended |= what.is_last
                self._write()
            case WindowSize() if self._sink is not None and self._job.terminal:
                fcntl.ioctl(self._sink, termios.TIOCSWINSZ, struct.pack("4H", what.rows, what.columns, 0, 0))
            case Signal() if self._exit_fd is not None:  # once it has ended, its number may be another process's
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, what.number)

    def kill(self) -> None:
        if self._exit_fd is not None:
            self.tell(Signal(signal.SIGKILL))
            processes.await_end(self._process, 60)

    def _spawn(self) -> "subprocess.Popen[bytes]":
        job = self._job
        try:
            user = pwd.getpwuid(int(job.user)) if job.user.isdecimal() else pwd.getpwnam(job.user)
        except (KeyError, OverflowError):
            raise InputError(f"the hosts have no user {job.user!r}. They all have `nobody`") from None
        environment = workspace.environment(self._host) | (self._setting.time_variables() if job.fabric_time else {})
        if job.container:
            environment |= volumes.variables(job.container)
        options: dict[str, Any] = {"env": environment | job.env, "cwd": workspace.WORK}
        if user.pw_uid:
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        if job.terminal:
            main, other = os.openpty()
            self._sources, self._sink, ends = {main: "stdout"}, os.dup(main), [other, os.dup(other), os.dup(other)]
            self.tell(job.terminal)
        else:
            (stdin, self._sink), (out, stdout), (err, stderr) = (os.pipe() for _ in range(3))
            self._sources, ends = {out: "stdout", err: "stderr"}, [stdin, stdout, stderr]
        for fd in (*self._sources, self._sink):
            os.set_blocking(fd, False)
        arguments = ["setsid", "--ctty", *job.arguments] if job.terminal else job.arguments
        options |= dict(zip(("stdin", "stdout", "stderr"), ends, strict=True), start_new_session=not job.terminal)
        try:
            for fd in ends:  # so that it can open /dev/stdout
                os.fchown(fd, user.pw_uid, -1)
            if job.container:
                return volumes.popen(self._host, job.container, arguments, self._setting.timebase, **options)
            return self._host.popen(arguments, **options)
        finally:
            for fd in ends:
                os.close(fd)

    def _read(self, fd: int, stream: str) -> None:
        try:
            data = os.read(fd, 1 << 20)
        except BlockingIOError:
            return
        except OSError:  # a terminal's way to end
            data = b""
        if not data:
            os.close(fd)
            del self._sources[fd]
        self._unsent[stream] += data
        if self._awaited and (text := self._awaited.output):
            seen = self._tails[stream] + data
            self._tails[stream] = seen[-len(text.encode()) :]
            if text.encode() in seen:
                self._become_ready()

    def _write(self) -> None:
        if self._sink is None:
            self._unfed.clear()
            return
        try:
            del self._unfed[: os.write(self._sink, self._unfed)]
        except BlockingIOError:
            return
        except OSError:  # it does not want any more
            self._unfed.clear()
        if self._input_ended and not self._unfed:
            os.close(self._sink)
            self._sink = None

    def _is_listening(self, sign: ReadySign) -> bool:
        if sign.rdma_port:
            return listening.is_listening_for_rdma(self._host, self._process.pid, sign.rdma_port)
        return sign.port is not None and listening.is_listening(self._process.pid, sign.port)

    def _become_ready(self) -> None:
        self._awaited, self._became_ready = None, True

    def _end(self, status: int, unstarted: str | None = None) -> None:
        while self._job.terminal and any(map(self._drain, list(self._sources))):
            pass
        for fd in (self._exit_fd, self._sink):
            if fd is not None:
                os.close(fd)
        self._exit_fd = self._sink = None
        self._unfed.clear()
        span = self._setting.timebase.fabric_span(time.monotonic_ns() - self._began_ns)
        self._ending = Ending(status, span, self._roce_bytes() - self._roce_before, unstarted)

    def _drain(self, fd: int) -> bool:
        """A terminal gives at most a few KB to each read. Returns whether there may be more."""
        before = len(self._unsent["stdout"])
        self._read(fd, "stdout")
        return before < len(self._unsent["stdout"]) < 4 * _MOST_UNSENT_BYTES

    def _roce_bytes(self) -> int:
        return sum(self._setting.roce_bytes(nic.number) for nic in self._host.nics)
