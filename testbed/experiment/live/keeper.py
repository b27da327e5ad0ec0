"""The process that holds a live fabric, and serves the commands that address it."""

import os
import socket
import time
from contextlib import suppress
from typing import Any

from testbed.agent.mininet import messages as prompt
from testbed.errors import TestbedError
from testbed.experiment.execution import Attendance, Execution
from testbed.experiment.live import changes, mininet_outages, requests
from testbed.experiment.live.fabric import Fabric, session_of
from testbed.experiment.live.sockets import Peer
from testbed.scenario.values.clock import MS, SECOND, microseconds
from testbed.system import processes
from testbed.system.channel import Failure

# Spans of wall time. While an engine that runs freely is in a slice, it does not hear the user.
_SHORTEST_SLICE, _FREE_RUNNING_SLICE, _LONGEST_SLICE = 20 * MS, 50 * MS, SECOND
_FREE_RUNNING_CHECK_S = 1
_MOST_UNFED_BYTES = 1 << 20
_LONGEST_REST_S = 86_400


class Keeper:
    """An engine that does not run freely is frozen unless somebody waits for a command. Even then its clock is held
    to the wall clock, or a waiting server would burn a core, and its timeouts would pass in an instant.
    """

    def __init__(self, fabric: Fabric, listener: socket.socket, name: str, scenario_name: str) -> None:
        self._fabric, self._session, self._listener = fabric, session_of(fabric), listener
        self._name, self._scenario_name = name, scenario_name
        self._caller = 0  # the descriptor whose request is being answered
        self._peers: dict[int, Peer] = {}
        self._attending: dict[int, Execution] = {}
        self._slice, self._rest_s = _SHORTEST_SLICE, 0.0
        self._terms = self._session.terms

    def serve(self) -> Peer:
        """Until it is told to go down. Returns who said so."""
        while True:
            for fd in processes.readable([self._listener.fileno(), *self._peers_to_hear()], self._rest()):
                if fd == self._listener.fileno():
                    self._accept()
                elif fd in self._peers and self._hear(fd):
                    return self._peers[fd]
            if self._attending or (self._terms.runs_freely and not self._session.link.broken_by):
                self._let_time_pass()

    def _peers_to_hear(self) -> list[int]:
        full = {fd for fd, execution in self._attending.items() if execution.unfed > _MOST_UNFED_BYTES}
        for fd in full:
            self._send(fd, None)  # to learn whether it is still there
        return [fd for fd in self._peers if fd not in full]

    def _rest(self) -> float:
        if self._attending:
            return self._rest_s
        return _FREE_RUNNING_CHECK_S if self._terms.runs_freely else _LONGEST_REST_S

    def _accept(self) -> None:
        peer = Peer(self._listener.accept()[0])
        if peer.is_trusted:
            self._peers[peer.socket.fileno()] = peer
        else:
            peer.socket.close()

    def _hear(self, fd: int) -> bool:
        try:
            request = self._peers[fd].receive()
        except (EOFError, OSError):
            self._drop(fd)
            return False
        if isinstance(request, requests.GoDown):
            return True
        self._slice, self._rest_s, self._caller = _SHORTEST_SLICE, 0, fd
        self._send(fd, request.answer(self))
        return False

    @requests.GetStatus.handler
    def _status(self, _: requests.GetStatus) -> requests.Status:
        with suppress(TestbedError):
            self._session.catch_up()
        return requests.Status(
            name=self._name,
            scenario=self._scenario_name,
            engine=self._terms.engine,
            accelerator=self._terms.accelerator,
            slowdown=self._terms.slowdown,
            hosts=self._fabric.hosts,
            folder=str(self._fabric.folder.absolute()),
            pid=os.getpid(),
            time_us=microseconds(self._session.time),
            running=[each.command.name for each in self._session.executions if each.status == "running"],
            broken_by=self._session.link.broken_by,
        )

    @requests.Read.handler
    def _read(self, _: requests.Read) -> dict[str, Any]:
        return self._fabric.counters().data

    @requests.Inject.handler
    def _inject(self, request: requests.Inject) -> int:
        return changes.inject(self._session, request.fault)

    @requests.Clear.handler
    def _clear(self, request: requests.Clear) -> None:
        self._fabric.clear(request.fault)

    @requests.Exec.handler
    def _exec(self, request: requests.Exec) -> None:
        fd, command = self._caller, changes.command(self._session.scenario, request.command)
        attendance = Attendance(request.terminal, lambda stream, data: self._send(fd, requests.Printed(stream, data)))
        self._attending[fd] = self._session.start(command, attendance)

    @requests.Tell.handler
    def _tell(self, request: requests.Tell) -> None:
        if execution := self._attending.get(self._caller):
            execution.tell(request.what)

    @prompt.GetWiring.handler
    def _wiring(self, _: prompt.GetWiring) -> prompt.Wiring:
        return mininet_outages.wiring(self._session)

    @prompt.GetPortsDown.handler
    def _ports_down(self, _: prompt.GetPortsDown) -> list[str]:
        return mininet_outages.ports_down(self._session)

    @prompt.SetLink.handler
    def _set_link(self, request: prompt.SetLink) -> None:
        mininet_outages.set_link(self._session, request)

    @prompt.SetSwitch.handler
    def _set_switch(self, request: prompt.SetSwitch) -> None:
        mininet_outages.set_switch(self._session, request)

    def _let_time_pass(self) -> None:
        try:
            if self._attending:
                self._advance()
            else:
                self._session.catch_up()
        except TestbedError as error:
            for fd in list(self._attending):
                del self._attending[fd]
                self._send(fd, Failure(str(error), error.exit_status))
        for fd, execution in list(self._attending.items()):
            if execution.status != "running":
                del self._attending[fd]
                complaint = execution.error if execution.status == "missing" else None
                self._send(fd, requests.Exited(execution.exit_status or 0, complaint))

    def _advance(self) -> None:
        session, began, time_before = self._session, time.monotonic(), self._session.time
        session.advance(time_before + self._slice // self._terms.slowdown)
        self._slice = min(2 * self._slice, _FREE_RUNNING_SLICE if self._terms.runs_freely else _LONGEST_SLICE)
        if not self._terms.runs_freely:
            self._rest_s = (session.time - time_before) / SECOND - (time.monotonic() - began)

    def _send(self, fd: int, message: object) -> None:
        if fd in self._peers:
            with suppress(OSError):
                self._peers[fd].send(message)
                return
            self._peers[fd].socket.shutdown(socket.SHUT_RDWR)  # the next round drops it
            if fd in self._attending:
                self._attending[fd].unfed = 0

    def _drop(self, fd: int) -> None:
        self._peers.pop(fd).socket.close()
        if execution := self._attending.pop(fd, None):
            with suppress(TestbedError):
                execution.cut_off("the `testbed exec` that ran it went away")
                self._session.await_ends([execution])
