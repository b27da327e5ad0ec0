"""Requests to the kernel over netlink, in the network namespace in which the socket was made.

A host takes about ten requests. Under emulation pyroute2 spends several times as long on them as the kernel does, and
so does starting `ip` or `rdma`.
"""

import os
import socket
import struct
from collections.abc import Iterator

ACK, DUMP, CREATE_NEW = 0x4, 0x300, 0x600
_REQUEST = 0x1
_ERROR, _DONE = 2, 3
_HEADER, _ATTRIBUTE, _NUMBER = struct.Struct("=IHH8x"), struct.Struct("=HH"), struct.Struct("=I")

Attributes = dict[int, bytes | str | int]  # a number takes 32 bits


class NetlinkSocket:
    def __init__(self, family: int) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family)

    def close(self) -> None:
        self._socket.close()

    def ask(self, command: int, flags: int, body: bytes) -> list[bytes]:
        """The bodies of the replies. `flags` must have ACK or DUMP. Raises OSError."""
        self._socket.send(_HEADER.pack(_HEADER.size + len(body), command, _REQUEST | flags) + body)
        replies: list[bytes] = []
        while True:
            received = self._socket.recv(1 << 16)
            while received:
                size, kind, _ = _HEADER.unpack_from(received)
                body, received = received[_HEADER.size : size], received[size + -size % 4 :]
                if kind in (_ERROR, _DONE):
                    if error := -struct.unpack_from("=i", body)[0]:
                        raise OSError(error, os.strerror(error))
                    return replies
                replies.append(body)


def pack(attributes: Attributes) -> bytes:
    packed = b""
    for number, value in attributes.items():
        if isinstance(value, int):
            value = _NUMBER.pack(value)
        elif isinstance(value, str):
            value = value.encode() + b"\0"
        packed += _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), number) + value + bytes(-len(value) % 4)
    return packed


def unpack(packed: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(packed):
        size, number = _ATTRIBUTE.unpack_from(packed, at)
        yield number & 0x3FFF, packed[at + _ATTRIBUTE.size : at + size]  # less the flag for nesting
        at += size + -size % 4
