"""Notices damage in the cache. A folder's seal is a file that lists each of its files with a checksum.

Reading a whole image takes a second, so a file is read again only if its stamp (size, inode and times) has changed.
"""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path

from testbed.system import sparse
from testbed.system.files import write_whole


def seal_of(folder: Path) -> Path:
    """The seal lies beside the folder, so that it survives damage to the folder."""
    return folder.with_suffix(".seal")


def make(folder: Path) -> None:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    record = {str(path.relative_to(folder)): [_stamp(path), _checksum(path)] for path in files}
    write_whole(seal_of(folder), json.dumps(record))


def is_intact(folder: Path, read_all: bool = False) -> bool:
    """`read_all` ignores the stamps, and so also finds what a failing disk has changed."""
    seal = seal_of(folder)
    try:
        if not seal.exists():
            return _adopt(folder)
        sealed_at, record = seal.stat().st_mtime_ns, json.loads(seal.read_bytes())
        is_stale = False
        for name, (stamp, checksum) in record.items():
            now = _stamp(folder / name)
            # A change in the same tick of the clock as the last one leaves the stamp as it was.
            if read_all or now != stamp or now[-1] >= sealed_at:
                if now[0] != stamp[0] or _checksum(folder / name) != checksum:
                    return False
                record[name], is_stale = [now, checksum], True
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return False
    except (ValueError, TypeError, LookupError, AttributeError):  # the seal itself is damaged
        return False
    if is_stale:
        with suppress(OSError):  # a read-only cache is still usable
            write_whole(seal, json.dumps(record))
    return folder.is_dir()


def _adopt(folder: Path) -> bool:
    """Seal a folder that was put into the cache from outside, as `testbed provision` does with a worker's image."""
    if not any(folder.iterdir()):
        return False
    if os.access(folder.parent, os.W_OK):
        with suppress(OSError):
            make(folder)
    return True


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        for offset, page in sparse.pages_with_data(file.fileno()):
            checksum = zlib.crc32(page, zlib.crc32(offset.to_bytes(8, "little"), checksum))
    return checksum
