"""The files of a folder on this machine: listed, hashed, and copied into a volume."""

import fnmatch
import hashlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from testbed.engines.volumes.erofs import Inode, UnfitError, Writer, check_size
from testbed.paths import cache_folder

_KEPT_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
_USUAL_MTIME = 1_735_689_600  # a year before the guest's first date


class Listing:
    """A folder with all that is in it, or one file. Links are not followed. Raises OSError and UnfitError."""

    def __init__(self, top: Path, exclude: Sequence[str] = ()) -> None:
        self.top, self._exclude = top, exclude
        self._statuses = {"": top.stat()}  # by their paths from the top; a folder comes before what is in it
        self.size = self._statuses[""].st_size
        cache, unread = str(cache_folder().resolve()), [""] if top.is_dir() else []
        while unread:
            folder = unread.pop()
            for name in sorted(os.listdir(self._whole(folder))):  # noqa: PTH208 - a Path for each file is slow
                if self._is_excluded(path := f"{folder}/{name}", name):
                    continue
                status = os.lstat(whole := self._whole(path))
                if stat.S_ISDIR(status.st_mode):
                    if name == ".git" or whole == cache or _is_run_folder(whole):
                        continue
                    unread.append(path)
                if stat.S_IFMT(status.st_mode) in _KEPT_KINDS:
                    self._statuses[path] = status
                    self.size += status.st_size
                    check_size(self.size, len(self._statuses))

    def stamp(self) -> str:
        """Changes whenever a file does, and reads none."""
        hashed = hashlib.sha256(os.fsencode(self.top))
        for path, status in self._statuses.items():
            changes = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            hashed.update(repr((path, status.st_mode, stat.S_ISDIR(status.st_mode) or changes)).encode())
        return hashed.hexdigest()[:16]

    def last_change_ns(self) -> int:
        return max((each.st_ctime_ns for each in self._statuses.values() if not stat.S_ISDIR(each.st_mode)), default=0)

    def digest(self) -> str:
        """Of all that the hosts will see, and nothing else."""
        hashed = hashlib.sha256()
        for path, status in self._statuses.items():
            inode = self._inode(path)
            hashed.update(repr((path, inode.mode, inode.mtime, inode.size, inode.target)).encode())
            if stat.S_ISREG(status.st_mode):
                with open(self._whole(path), "rb", buffering=0) as file:  # noqa: PTH123
                    while piece := file.read(1 << 20):
                        hashed.update(piece)
        return hashed.hexdigest()[:16]

    def copy(self, writer: Writer) -> Inode:
        """Returns the top folder."""
        inodes = {path: self._inode(path) for path in self._statuses}
        for path, inode in list(inodes.items())[1:]:
            parent, _, name = path.rpartition("/")
            inodes[parent].children[os.fsencode(name)] = inode
            if stat.S_ISREG(inode.mode):
                with open(self._whole(path), "rb", buffering=0) as file:  # noqa: PTH123
                    writer.store(inode, file, inode.size)
        return inodes[""]

    def require_unchanged(self) -> None:
        if Listing(self.top, self._exclude).stamp() != self.stamp():
            raise UnfitError("it changed while it was being read. Wait for whatever writes there, and run again")

    def _inode(self, path: str) -> Inode:
        """Files lose their times, so that a rebuild with the same result changes nothing.

        Python's sources keep theirs, or it would distrust its compiled modules, and compile them under emulation.
        """
        status = self._statuses[path]
        inode = Inode(status.st_mode, max(0, int(status.st_mtime)) if path.endswith(".py") else _USUAL_MTIME)
        if stat.S_ISLNK(status.st_mode):
            inode.target = os.readlink(os.fsencode(self._whole(path)))  # noqa: PTH115 - a Path would tidy it
        elif stat.S_ISREG(status.st_mode):
            inode.size = status.st_size
        return inode

    def _whole(self, path: str) -> str:
        return f"{self.top}{path}"

    def _is_excluded(self, path: str, name: str) -> bool:
        """As in .gitignore, a pattern with a slash is a path from the top, and any other is a name at any depth."""
        return any(
            fnmatch.fnmatchcase(path[1:] if "/" in pattern.rstrip("/") else name, pattern.strip("/"))
            for pattern in self._exclude
        )


def _is_run_folder(folder: str) -> bool:
    return os.path.lexists(f"{folder}/run.json") and os.path.lexists(f"{folder}/scenario.yaml")
