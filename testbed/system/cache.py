"""Build-once folders in the user's cache, safe against kills and against other runs."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testbed.errors import MachineError
from testbed.paths import cache_folder

LOCK_DEADLINE_S = 3600
_RECENT_S = 600


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:16]


def entry(kind: str, key: str) -> Path:
    return cache_folder() / kind / key


def cached(kind: str, key: str, build: Callable[[Path], None], say: Callable[[str], None]) -> Path:
    """Return the entry's folder, calling `build` to fill it if need be. It appears whole or not at all."""
    folder = entry(kind, key)
    try:
        if not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with _locked(folder, say):
                if not folder.is_dir():
                    _build_whole(folder, build)
    except OSError as error:
        raise MachineError(f"cannot build {folder}: {error}. TESTBED_CACHE moves the cache.") from error
    with suppress(OSError):  # a read-only cache is still usable
        os.utime(folder)
    return folder


def prune(kind: str, most_bytes: int) -> None:
    """Remove what killed builds left, then the entries unused for longest until the rest fits."""
    kept = 0
    with suppress(FileNotFoundError):  # another run is pruning too
        folders = [path for path in (cache_folder() / kind).iterdir() if path.is_dir()]
        for folder in sorted(folders, key=lambda path: -path.stat().st_mtime):
            kept += sum(file.stat().st_size for file in folder.iterdir())
            unwanted = kept > most_bytes or folder.suffix == ".partial"
            # A recent entry may be one that another run is about to open.
            if unwanted and time.time() - folder.stat().st_mtime > _RECENT_S:
                discard(folder)


def discard(folder: Path) -> None:
    with folder.with_suffix(".lock").open("w") as lock, suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        partial = folder.with_suffix(".partial")
        if folder != partial:
            shutil.rmtree(partial, ignore_errors=True)
            folder.rename(partial)
        shutil.rmtree(partial, ignore_errors=True)


def _build_whole(folder: Path, build: Callable[[Path], None]) -> None:
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def _locked(folder: Path, say: Callable[[str], None]) -> Iterator[None]:
    deadline = time.monotonic() + LOCK_DEADLINE_S
    with folder.with_suffix(".lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise MachineError(f"another run has held {lock.name} for an hour") from None
                say("waiting for another run that is building the same thing")
                time.sleep(0.2)
        yield
