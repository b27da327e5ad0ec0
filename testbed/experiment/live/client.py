"""Talking to a live fabric's keeper."""

import os
import shutil
import signal
import sys
import termios
import threading
import tty
from contextlib import ExitStack, closing, suppress
from typing import Any

from testbed.agent.messages import Input, WindowSize
from testbed.errors import InputError, MachineError
from testbed.experiment.live import sockets
from testbed.experiment.live.requests import Busy, Exec, Exited, GetStatus, GoDown, Printed, Status, Tell, WentDown
from testbed.system import descriptors, processes
from testbed.system.channel import Failure, Reply, Request

_PATIENCE_FOR_STATUS_S, _PATIENCE_TO_GO_DOWN_S = 10, 60


def call(name: str, request: Request[Reply]) -> Reply:
    peer = connect(name)
    with closing(peer.socket):
        peer.socket.settimeout(processes.silence_deadline_s())
        peer.send(request)
        reply: Reply = receive(peer, name)
        return reply


def statuses() -> list[Status | Busy]:
    """Of every fabric. One that has just gone is left out."""
    found: list[Status | Busy] = []
    for name in sockets.names():
        if peer := sockets.connect(name):
            with closing(peer.socket), suppress(EOFError, ConnectionError):
                peer.socket.settimeout(_PATIENCE_FOR_STATUS_S)
                try:
                    peer.send(GetStatus())
                    found.append(peer.receive())
                except TimeoutError:
                    found.append(Busy(name, peer.pid))
    return found


def down(name: str) -> WentDown | None:
    """None if it was not up. A keeper that does not answer is killed, which ends its engine too."""
    if not (peer := sockets.connect(name)):
        return None
    with ExitStack() as undo:
        undo.callback(peer.socket.close)
        try:
            keeper = descriptors.pidfd_open(peer.pid)
        except ProcessLookupError:
            return None
        undo.callback(os.close, keeper)
        peer.socket.settimeout(min(_PATIENCE_TO_GO_DOWN_S, processes.silence_deadline_s()))
        try:
            peer.send(GoDown())
            reply: WentDown = peer.receive()
        except (EOFError, OSError):
            with suppress(ProcessLookupError):
                descriptors.pidfd_send_signal(keeper, signal.SIGKILL)
            reply = WentDown(None, ["its keeper did not answer, and was killed. The run has no result.json"])
        processes.readable([keeper], _PATIENCE_TO_GO_DOWN_S)
        return reply


def execute(name: str, command: dict[str, Any], on_terminal: bool) -> int:
    """Run a command with this process's input and output, and return its status as a shell would."""
    peer, sending = connect(name), threading.Lock()

    def tell(what: Input | WindowSize) -> None:
        with sending, suppress(OSError):
            peer.send(Tell(what))

    def forward_input() -> None:
        with suppress(OSError):  # closed, or a terminal that this background job may not read
            while data := os.read(0, 1 << 16):
                tell(Input(data, is_last=False))
        tell(Input(b"", is_last=True))

    def window() -> WindowSize:
        return WindowSize(*reversed(shutil.get_terminal_size()))

    with ExitStack() as undo:
        undo.callback(peer.socket.close)
        peer.send(Exec(command, window() if on_terminal else None))
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        if on_terminal:
            undo.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0, termios.TCSADRAIN)
            signal.signal(signal.SIGWINCH, lambda *_: threading.Thread(target=tell, args=[window()]).start())
        threading.Thread(target=forward_input, daemon=True).start()
        while not isinstance(message := receive(peer, name), Exited):
            if isinstance(message, Printed):
                getattr(sys, message.stream).buffer.write(message.data)
                getattr(sys, message.stream).buffer.flush()
    if message.complaint:
        print(f"error: {message.complaint}", file=sys.stderr)
    return message.status if message.status >= 0 else 128 - message.status


def connect(name: str) -> sockets.Peer:
    if peer := sockets.connect(name):
        return peer
    others = sockets.names()
    advice = f"These are: {', '.join(others)}. Choose one with --name" if others else "Next: testbed up SCENARIO"
    raise InputError(f"the fabric {name!r} is not up. {advice}")


def receive(peer: sockets.Peer, name: str) -> Any:
    try:
        message = peer.receive()
    except TimeoutError:
        raise MachineError(f"the fabric {name!r} does not answer. Next: testbed down") from None
    except (EOFError, OSError):
        raise MachineError(f"the fabric {name!r} has gone down") from None
    if isinstance(message, Failure):
        raise message.as_error()
    return message
