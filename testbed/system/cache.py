"""Build-once folders in the user's cache, safe against kills, damage and other runs.

An entry is the folder KIND/KEY. A process that builds or removes an entry locks KEY.lock, and works in KEY.partial.
A process that uses an entry holds a shared lock on the folder itself, which keeps pruning away.
"""

import fcntl
import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from testbed.errors import InputError, MachineError
from testbed.paths import cache_folder
from testbed.scenario.values.units import SIZE
from testbed.system import files, seals

LOCK_DEADLINE_S = 3600
_DEFAULT_LIMIT = "12GB"
# Images count as used this much later than they were: they take minutes to build, and snapshots need them.
_IMAGES_GRACE_S = 86_400
_QUICK = ("snapshots", "volumes", "digests")  # the kinds that are no images
_KEY = "[0-9a-f]" * 16

_in_use: dict[tuple[int, str], int] = {}  # for each thread and kind, the descriptor that locks the entry in use


@dataclass(frozen=True)
class Entry:
    folder: Path
    size: int
    used_at: float

    @property
    def kind(self) -> str:
        return self.folder.parent.name


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:16]


def entry(kind: str, key: str) -> Path:
    return cache_folder() / kind / key


def limit() -> int:
    try:
        return SIZE.parse(os.environ.get("TESTBED_CACHE_LIMIT") or _DEFAULT_LIMIT)
    except ValueError as error:
        raise InputError(f"TESTBED_CACHE_LIMIT: {error}") from None


def cached(kind: str, key: str, build: Callable[[Path], None], say: Callable[[str], None]) -> Path:
    """Return the entry's folder, calling `build` to fill it if need be. It appears whole or not at all.

    The entry is safe from pruning until this thread gets another of the same kind, or the process ends.
    """
    folder, most_bytes = entry(kind, key), limit()
    try:
        if not (_use(folder) and seals.is_intact(folder)):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with _locked(folder, say):
                if not (_use(folder) and seals.is_intact(folder)):
                    if os.path.lexists(folder):
                        say(f"{kind}/{key} in the cache is damaged: making it again")
                    _build_whole(folder, build)
            with suppress(OSError):
                trim(most_bytes)
    except OSError as error:
        if files.is_disk_full(error):
            raise MachineError(
                f"the disk that holds the cache {cache_folder()} is full. "
                "Next: make room, as `testbed cache prune --to SIZE` does, or move the cache with TESTBED_CACHE"
            ) from error
        raise MachineError(f"cannot build {folder}: {error}. TESTBED_CACHE moves the cache.") from error
    with suppress(OSError):  # a read-only cache is still usable
        os.utime(folder)
    return folder


@contextmanager
def kept(folder: Path) -> Iterator[None]:
    """Keep an entry that `cached` has just returned safe from pruning, while this thread gets others of its kind."""
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(fd, fcntl.LOCK_SH)
        yield
    finally:
        os.close(fd)


def entries() -> list[Entry]:
    """The most recently used first. Anything else in the cache's folder is not the kit's to count or remove."""
    found = []
    for folder in _known_folders():
        with suppress(FileNotFoundError):  # not built, or just removed
            used_at = folder.stat().st_mtime
            found.append(Entry(folder, sum(path.lstat().st_blocks * 512 for path in folder.rglob("*")), used_at))
    return sorted(found, key=lambda each: -each.used_at)


def is_in_use(folder: Path) -> bool:
    with suppress(BlockingIOError), _exclusively(folder):
        return False
    return True


def trim(most_bytes: int) -> list[Entry]:
    """Clear up after killed builds, then remove and return the least recently used entries until the rest fits."""
    for folder in _known_folders():
        if not folder.exists() or folder.with_suffix(".partial").exists():
            with suppress(BlockingIOError), _locked(folder):
                files.remove_tree(folder.with_suffix(".partial"))
                if not folder.exists() and not _has_recent_log(folder):
                    _delete_side_files(folder)
    present = sorted(entries(), key=lambda each: each.used_at + _IMAGES_GRACE_S * (each.kind not in _QUICK))
    excess, removed = sum(each.size for each in present) - most_bytes, []
    for each in present:
        if excess > 0 and remove(each.folder):
            excess -= each.size
            removed.append(each)
    return removed


def remove(folder: Path) -> bool:
    """Remove an entry unless it is in use. Returns whether it was removed."""
    with suppress(BlockingIOError), _locked(folder), _exclusively(folder):
        _delete_folder(folder)
        _delete_side_files(folder)
        return True
    return False


def discard(folder: Path) -> None:
    """Remove an entry that has proved to be of no use to anybody."""
    with suppress(BlockingIOError), _locked(folder):
        _delete_folder(folder)


def _known_folders() -> list[Path]:
    marks = (path for suffix in ("lock", "seal") for path in cache_folder().glob(f"*/{_KEY}.{suffix}"))
    return sorted({path.with_suffix("") for path in marks})


def _has_recent_log(folder: Path) -> bool:
    """The error of a failed build points the user to this log, so it is kept for a while."""
    log = folder.with_suffix(".log")
    return log.exists() and time.time() - log.stat().st_mtime < _IMAGES_GRACE_S


def _use(folder: Path) -> bool:
    try:
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    fcntl.flock(fd, fcntl.LOCK_SH)
    user = threading.get_ident(), folder.parent.name
    if user in _in_use:
        os.close(_in_use[user])
    _in_use[user] = fd
    return files.is_same(fd, folder)


@contextmanager
def _exclusively(folder: Path) -> Iterator[None]:
    """Keep other runs from starting to use the folder. Raises BlockingIOError if one is using it already."""
    with ExitStack() as undo:
        with suppress(FileNotFoundError):
            undo.callback(os.close, fd := os.open(folder, os.O_RDONLY))
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _delete_folder(folder: Path) -> None:
    partial = folder.with_suffix(".partial")
    files.remove_tree(partial)
    if folder.is_dir() and not folder.is_symlink():
        folder.rename(partial)
        files.remove_tree(partial)
    folder.unlink(missing_ok=True)
    seals.seal_of(folder).unlink(missing_ok=True)


def _delete_side_files(folder: Path) -> None:
    for suffix in (".seal", ".log", ".lock"):
        folder.with_suffix(suffix).unlink(missing_ok=True)


def _build_whole(folder: Path, build: Callable[[Path], None]) -> None:
    _delete_folder(folder)
    partial = folder.with_suffix(".partial")
    partial.mkdir()
    try:
        build(partial)
        seals.make(partial)
        _use(partial)
        partial.rename(folder)
    finally:
        files.remove_tree(partial)


@contextmanager
def _locked(folder: Path, say: Callable[[str], None] | None = None) -> Iterator[None]:
    """Hold KEY.lock. If another run holds it, wait and tell `say`, or without `say` raise BlockingIOError."""
    deadline, path = time.monotonic() + LOCK_DEADLINE_S, folder.with_suffix(".lock")
    while True:
        with path.open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not say:
                    raise
                if time.monotonic() > deadline:
                    raise MachineError(f"another run has held {path} for an hour") from None
                say("waiting for another run that is building the same thing")
                time.sleep(0.2)
                continue
            if files.is_same(lock.fileno(), path):  # its last holder may have removed it
                yield
                return
