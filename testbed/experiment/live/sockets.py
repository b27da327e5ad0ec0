"""How commands find a live fabric. Its keeper listens on an abstract socket, so a kill leaves no file behind."""

import errno
import os
import re
import socket
import struct
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.paths import cache_folder
from testbed.system import cache, channel


def _prefix() -> str:
    return f"roce-testbed/{os.geteuid()}/{cache.digest(os.fsencode(cache_folder()))}/"


def _address(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,47}", name):
        raise InputError(f"{name!r} cannot name a fabric. Use up to 48 letters, digits, '.', '-' and '_'")
    return f"\0{_prefix()}{name}"


def names() -> list[str]:
    """Of this account's fabrics that are up."""
    return sorted(set(re.findall(rf"@{_prefix()}(\S+)", Path("/proc/net/unix").read_text(errors="replace"))))


def claim(name: str) -> socket.socket:
    """The keeper must call listen() itself: that makes it the process that clients see, and may kill."""
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(_address(name))
    except OSError as error:
        listener.close()
        if error.errno != errno.EADDRINUSE:
            raise
        raise InputError(f"the fabric {name!r} is up already. Use `testbed down`, or another --name") from None
    return listener


class Peer:
    """One end of a connection. Raises EOFError or OSError when the other has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.pid, uid, _ = struct.unpack("iII", credentials)
        self.is_trusted = uid == os.geteuid()  # an abstract socket has no permissions

    def send(self, message: object) -> None:
        self.socket.sendall(channel.encode(message))

    def receive(self) -> Any:
        return channel.decode(self._read_exactly)

    def _read_exactly(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (piece := self.socket.recv(size - len(data))):
                raise EOFError
            data += piece
        return bytes(data)


def connect(name: str) -> Peer | None:
    connection = socket.socket(socket.AF_UNIX)
    if not connection.connect_ex(_address(name)) and (peer := Peer(connection)).is_trusted:
        return peer
    connection.close()
    return None
