"""The user's side of `testbed cli`: it runs Mininet's prompt on a live fabric, and answers the prompt's requests."""

import os
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from testbed.agent.messages import Input
from testbed.agent.mininet.messages import GetPortsDown, GetWiring, ReadScript, SetLink, SetSwitch
from testbed.errors import InputError, MachineError, TestbedError
from testbed.experiment.live import client
from testbed.experiment.live.requests import Exec, Exited, Printed, Tell
from testbed.scenario import yaml_source
from testbed.system import channel
from testbed.system.channel import Failure, Request

_PATIENCE_TO_END_S = 10
_FOR_THE_KEEPER: tuple[type[Request[Any]], ...] = (GetWiring, GetPortsDown, SetLink, SetSwitch)


def open_prompt(name: str) -> int:
    """With this process's input and output. Returns its exit status."""
    host, pairing = client.call(name, GetWiring()).hosts[0], os.urandom(6).hex()
    prompt = {
        "name": "mininet-prompt",
        "host": host,
        "run": ["mininet-prompt", pairing],
        "env": {"TERM": os.environ.get("TERM", "dumb")},
    }
    with closing(_Answerer(name, host, pairing)):
        return client.execute(name, prompt, on_terminal=os.isatty(0) and os.isatty(1))


class _Answerer:
    """Runs the relay, and answers what comes through it."""

    def __init__(self, name: str, host: str, pairing: str) -> None:
        self._name, self._peer, self._unread = name, client.connect(name), bytearray()
        relay = {"name": "mininet-relay", "host": host, "run": ["mininet-relay", pairing], "fabric_time": False}
        self._peer.send(Exec(relay, None))
        self._read(1)  # the line with which it says that it is ready
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        with suppress(OSError):
            self._peer.send(Tell(Input(b"", is_last=True)))
        self._thread.join(_PATIENCE_TO_END_S)
        self._peer.socket.close()

    def _serve(self) -> None:
        with suppress(TestbedError, OSError):  # the relay or the fabric has ended
            while True:
                request = channel.decode(self._read)
                try:
                    reply = self._answer(request)
                except TestbedError as error:
                    reply = Failure(str(error), error.exit_status)
                self._peer.send(Tell(Input(channel.encode(reply), is_last=False)))

    def _answer(self, request: object) -> object:
        if isinstance(request, _FOR_THE_KEEPER):
            return client.call(self._name, request)
        if not isinstance(request, ReadScript):
            raise InputError("the prompt may not ask for that")
        try:
            return yaml_source.read_text(Path(os.path.expanduser(request.path)))  # noqa: PTH111  Path's can raise
        except ValueError as error:
            raise InputError(f"{request.path}: {error}") from None

    def _read(self, size: int) -> bytes:
        while len(self._unread) < size:
            message = client.receive(self._peer, self._name)
            if isinstance(message, Exited):
                raise MachineError(f"the relay of Mininet's prompt ended with status {message.status}")
            if isinstance(message, Printed) and message.stream == "stdout":
                self._unread += message.data
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken
