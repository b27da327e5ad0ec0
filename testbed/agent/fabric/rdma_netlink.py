"""The kernel's RDMA netlink, for the caller's namespace.

pyroute2 does not know this family, and under emulation the `rdma` command takes a tenth of a second for each host.
"""

import os
import socket
import struct
from collections.abc import Iterator

_NETLINK_RDMA, _DEVICE_COMMANDS = 20, 5 << 10
_GET, _NEWLINK, _GET_CHARDEV, _STAT_GET = 1, 3, 15, 17
_DEV_INDEX, _DEV_NAME, _PORT_INDEX, _NDEV_NAME, _LINK_TYPE = 1, 2, 3, 51, 65
_CHARDEV_TYPE, _CHARDEV_NAME = 69, 70
_COUNTERS, _COUNTER_NAME, _COUNTER_VALUE = 80, 82, 83
_REQUEST, _ACK, _DUMP = 0x1, 0x4, 0x300
_ERROR, _DONE = 2, 3
_HEADER, _ATTRIBUTE = struct.Struct("=IHH8x"), struct.Struct("=HH")


class RdmaNetlink:
    """Raises OSError."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_RDMA)

    def close(self) -> None:
        self._socket.close()

    def add_link(self, device: str, kind: str, interface: str) -> None:
        names = {_DEV_NAME: device, _LINK_TYPE: kind, _NDEV_NAME: interface}
        self._ask(_NEWLINK, _ACK, {number: name.encode() + b"\0" for number, name in names.items()})

    def index_of(self, device: str) -> bytes | None:
        """None if this namespace has no such device."""
        devices = self._ask(_GET, _DUMP, {})
        return next((each[_DEV_INDEX] for each in devices if _text(each[_DEV_NAME]) == device), None)

    def verbs_node(self, index: bytes) -> str:
        """The name of the device's file in /dev/infiniband."""
        (reply,) = self._ask(_GET_CHARDEV, _ACK, {_DEV_INDEX: index, _CHARDEV_TYPE: b"uverbs\0"})
        return _text(reply[_CHARDEV_NAME])

    def counters(self, index: bytes) -> dict[str, int]:
        (reply,) = self._ask(_STAT_GET, _ACK, {_DEV_INDEX: index, _PORT_INDEX: struct.pack("=I", 1)})
        entries = (dict(_attributes(entry)) for _, entry in _attributes(reply[_COUNTERS]))
        return {_text(each[_COUNTER_NAME]): struct.unpack("=Q", each[_COUNTER_VALUE])[0] for each in entries}

    def _ask(self, command: int, flags: int, attributes: dict[int, bytes]) -> list[dict[int, bytes]]:
        body = b"".join(
            _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), number) + value + bytes(-len(value) % 4)
            for number, value in attributes.items()
        )
        self._socket.send(_HEADER.pack(_HEADER.size + len(body), _DEVICE_COMMANDS | command, _REQUEST | flags) + body)
        replies: list[dict[int, bytes]] = []
        while True:
            received = self._socket.recv(1 << 16)
            while received:
                size, kind, _ = _HEADER.unpack_from(received)
                body, received = received[_HEADER.size : size], received[size + -size % 4 :]
                if kind in (_ERROR, _DONE):
                    if error := -struct.unpack_from("=i", body)[0]:
                        raise OSError(error, os.strerror(error))
                    return replies
                replies.append(dict(_attributes(body)))


def _attributes(packed: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(packed):
        size, number = _ATTRIBUTE.unpack_from(packed, at)
        yield number & 0x3FFF, packed[at + _ATTRIBUTE.size : at + size]  # less the flag for nesting
        at += size + -size % 4


def _text(value: bytes) -> str:
    return value.rstrip(b"\0").decode()
