"""BPF ring buffers. The agent moves their bytes in bulk, and the orchestrator splits them into records."""

import mmap
import struct
from collections.abc import Iterator

_POSITION = struct.Struct("=Q")
_HEADER = struct.Struct("=I4x")
_BUSY = 1 << 31


def _padded(size: int) -> int:
    return _HEADER.size + (size + 7) // 8 * 8


class Ring:
    def __init__(self, fd: int, size: int, concurrent: bool) -> None:
        """With `concurrent`, another CPU may be in the middle of a record."""
        self.fd = fd
        self._size = size
        self._concurrent = concurrent
        self._consumer = mmap.mmap(fd, mmap.PAGESIZE)
        # The kernel maps the data twice in a row, so that no read has to wrap.
        self._producer = mmap.mmap(fd, mmap.PAGESIZE + 2 * size, prot=mmap.PROT_READ, offset=mmap.PAGESIZE)

    def take(self) -> bytes:
        (consumed,) = _POSITION.unpack_from(self._consumer)
        ready = _POSITION.unpack_from(self._producer)[0] - consumed
        start = mmap.PAGESIZE + consumed % self._size
        if self._concurrent:
            ready = self._finished(start, ready)
        taken = self._producer[start : start + ready]
        _POSITION.pack_into(self._consumer, 0, consumed + ready)
        return taken

    def _finished(self, start: int, ready: int) -> int:
        length = 0
        while length < ready and not (size := _HEADER.unpack_from(self._producer, start + length)[0]) & _BUSY:
            length += _padded(size)
        return length


def records(taken: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(taken):
        (size,) = _HEADER.unpack_from(taken, at)
        yield taken[at + _HEADER.size : at + _HEADER.size + size]
        at += _padded(size)
