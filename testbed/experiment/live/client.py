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

from testbed.errors import InputError, MachineError
from testbed.experiment.live import sockets
from testbed.system import processes
from testbed.system.channel import Message

_PATIENCE_FOR_STATUS_S, _PATIENCE_TO_GO_DOWN_S = 10, 60


def ask(name: str, operation: str, **arguments: Any) -> Message:
    peer = _connect(name)
    with closing(peer.socket):
        peer.socket.settimeout(processes.silence_deadline_s())
        peer.send({"do": operation, **arguments})
        return _receive(peer, name)


def statuses() -> list[Message]:
    """Of every fabric. One that is starting or busy has only its name, and one that has just gone is left out."""
    found = []
    for name in sockets.names():
        if peer := sockets.connect(name):
            with closing(peer.socket), suppress(EOFError, ConnectionError):
                peer.socket.settimeout(_PATIENCE_FOR_STATUS_S)
                try:
                    peer.send({"do": "status"})
                    found.append(peer.receive())
                except TimeoutError:
                    found.append({"name": name, "pid": peer.pid, "busy": True})
    return found


def down(name: str) -> Message | None:
    """None if it was not up. A keeper that does not answer is killed, which ends its engine too."""
    if not (peer := sockets.connect(name)):
        return None
    with ExitStack() as undo:
        undo.callback(peer.socket.close)
        try:
            keeper = os.pidfd_open(peer.pid)
        except ProcessLookupError:
            return None
        undo.callback(os.close, keeper)
        peer.socket.settimeout(min(_PATIENCE_TO_GO_DOWN_S, processes.silence_deadline_s()))
        try:
            peer.send({"do": "down"})
            reply = peer.receive()
        except (EOFError, OSError):
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(keeper, signal.SIGKILL)
            reply = {"warnings": ["its keeper did not answer, and was killed. The run has no result.json"]}
        processes.readable([keeper], _PATIENCE_TO_GO_DOWN_S)
        return reply


def execute(name: str, command: Message, on_terminal: bool) -> int:
    """Run a command with this process's input and output, and return its status as a shell would."""
    peer, sending = _connect(name), threading.Lock()

    def tell(method: str, **arguments: Any) -> None:
        with sending, suppress(OSError):
            peer.send({"do": "tell", "method": method, **arguments})

    def forward_input() -> None:
        with suppress(OSError):  # closed, or a terminal that this background job may not read
            while data := os.read(0, 1 << 16):
                tell("feed", data=data, last=False)
        tell("feed", data=b"", last=True)

    def window() -> dict[str, int]:
        return dict(zip(("columns", "rows"), shutil.get_terminal_size(), strict=True))

    with ExitStack() as undo:
        undo.callback(peer.socket.close)
        size = [window()["rows"], window()["columns"]] if on_terminal else None
        peer.send({"do": "exec", "command": command, "terminal": size})
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        if on_terminal:
            undo.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0, termios.TCSADRAIN)
            signal.signal(
                signal.SIGWINCH, lambda *_: threading.Thread(target=tell, args=["resize"], kwargs=window()).start()
            )
        threading.Thread(target=forward_input, daemon=True).start()
        while "ended" not in (message := _receive(peer, name)):
            for stream in ("stdout", "stderr"):
                getattr(sys, stream).buffer.write(message.get(stream, b""))
                getattr(sys, stream).buffer.flush()
    if message["complaint"]:
        print(f"error: {message['complaint']}", file=sys.stderr)
    return int(message["ended"] if message["ended"] >= 0 else 128 - message["ended"])


def _connect(name: str) -> sockets.Peer:
    if peer := sockets.connect(name):
        return peer
    others = sockets.names()
    advice = f"These are: {', '.join(others)}. Choose one with --name" if others else "Next: testbed up SCENARIO"
    raise InputError(f"the fabric {name!r} is not up. {advice}")


def _receive(peer: sockets.Peer, name: str) -> Message:
    try:
        message = peer.receive()
    except TimeoutError:
        raise MachineError(f"the fabric {name!r} does not answer. Next: testbed down") from None
    except (EOFError, OSError):
        raise MachineError(f"the fabric {name!r} has gone down") from None
    if "error" in message:
        raise (InputError if message["exit_status"] == InputError.exit_status else MachineError)(message["error"])
    return message
