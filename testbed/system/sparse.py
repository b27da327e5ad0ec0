"""Files that are mostly zeros, such as a guest's memory. Reading their holes would fill the page cache."""

import errno
import os
from collections.abc import Iterator

_PAGE_BYTES, _READ_BYTES = 4096, 1 << 20
_ZEROS = bytes(_PAGE_BYTES)


def pages_with_data(fd: int) -> Iterator[tuple[int, bytes]]:
    """The offset and content of each page that is not all zeros. These are the same whether or not a file has holes."""
    for start, end in _extents(fd):
        for offset in range(start, end, _READ_BYTES):
            block = os.pread(fd, min(_READ_BYTES, end - offset), offset)
            for at in range(0, len(block), _PAGE_BYTES):
                if not _ZEROS.startswith(page := block[at : at + _PAGE_BYTES]):
                    yield offset + at, page


def copy(source: int, target: int) -> None:
    """Fill an empty file, with holes in the place of zeros."""
    os.ftruncate(target, os.fstat(source).st_size)
    with open(target, "r+b", buffering=_READ_BYTES, closefd=False) as file:
        for offset, page in pages_with_data(source):
            file.seek(offset)
            file.write(page)


def _extents(fd: int) -> Iterator[tuple[int, int]]:
    """The stretches between holes, in whole pages."""
    end = 0
    while True:
        try:
            start = os.lseek(fd, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:  # only a hole is left
                return
            raise
        end = os.lseek(fd, start, os.SEEK_HOLE)
        end += -end % _PAGE_BYTES
        yield start - start % _PAGE_BYTES, end
