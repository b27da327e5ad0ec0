"""Writing files so that a kill or a full disk leaves none half-written."""

import errno
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """The file appears complete or not at all."""
    partial = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")
    try:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """As much of it as this account may. A killed build can leave folders that even their owner cannot enter."""
    if folder.is_symlink():
        return
    for parent, inner, _ in os.walk(folder):
        for path in (Path(parent, name) for name in inner):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_same(fd: int, path: Path) -> bool:
    """Whether the path still leads to what was opened."""
    try:
        return os.path.samestat(os.fstat(fd), path.stat())
    except FileNotFoundError:
        return False
