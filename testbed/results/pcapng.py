"""Captured frames as a pcapng file, with an interface for each port and nanosecond times."""

import struct
from pathlib import Path

from testbed.scenario.values.clock import NS

_SECTION, _INTERFACE, _PACKET = 0x0A0D0D0A, 1, 6
_ETHERNET = 1
_NAME, _RESOLUTION = 2, 9


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _option(code: int, value: bytes) -> bytes:
    return struct.pack("<HH", code, len(value)) + _padded(value)


class Capture:
    def __init__(self, path: Path, ports: list[str]) -> None:
        self._file = path.open("wb")
        self._interfaces = {port: number for number, port in enumerate(ports)}
        self._block(_SECTION, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
        for port in self._interfaces:
            options = _option(_NAME, port.encode()) + _option(_RESOLUTION, b"\x09") + _option(0, b"")
            self._block(_INTERFACE, struct.pack("<HHI", _ETHERNET, 0, 0) + options)

    def add(self, port: str, time: int, frame: bytes) -> None:
        high, low = divmod(time // NS, 1 << 32)
        header = struct.pack("<5I", self._interfaces[port], high, low, len(frame), len(frame))
        self._block(_PACKET, header + _padded(frame))

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _block(self, kind: int, body: bytes) -> None:
        length = struct.pack("<I", len(body) + 12)
        self._file.write(struct.pack("<I", kind) + length + body + length)
