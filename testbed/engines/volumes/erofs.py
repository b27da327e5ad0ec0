"""Writes an uncompressed EROFS file system, as Linux's fs/erofs/erofs_fs.h describes it.

mkfs.erofs and mke2fs would need the files unpacked on the user's disk, where only root can keep their owners, and where
a hostile name could do harm. Here a name is only ever a key in a dictionary, and the same files give the same bytes.

The layout is: the superblock, each file's contents as they arrive, the folders' entries, and the table of inodes.
"""

import io
import stat
import struct
from collections import Counter
from dataclasses import dataclass, field
from typing import IO

from testbed.agent.messages import VOLUME_ID_OFFSET

MOST_BYTES, MOST_FILES = 16 << 30, 1_000_000
BLOCK = 4096
_MAGIC, _INODES_HAVE_MTIME, _EXTENDED_INODE = 0xE0F5E1E2, 2, 1
_SUPERBLOCK = struct.Struct("<IIIBBHQQIIII")  # up to the UUID
_INODE = struct.Struct("<HHHHQIIIIQII16x")
_ENTRY = struct.Struct("<QHBx")
_ENTRY_TYPES = {stat.S_IFREG: 1, stat.S_IFDIR: 2, stat.S_IFLNK: 7}
_NUMBER_STEP = _INODE.size // 32  # an inode's number is its offset in the table, in units of 32 bytes


class UnfitError(Exception):
    """These files cannot become a volume. The message says why, and what to do."""


@dataclass(eq=False, slots=True)
class Inode:
    """A file, a folder or a symbolic link. Hard links are several names for one Inode."""

    mode: int
    mtime: int = 0
    uid: int = 0
    gid: int = 0
    size: int = 0
    block: int = 0
    target: bytes = b""
    children: dict[bytes, "Inode"] = field(default_factory=dict)


def check_size(size: int, count: int) -> None:
    if size > MOST_BYTES or count > MOST_FILES:
        raise UnfitError(f"it is over the limit of {MOST_BYTES >> 30} GiB and {MOST_FILES:,} files")


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._blocks = file, 1

    def store(self, inode: Inode, content: IO[bytes], size: int) -> None:
        """Copy a file's contents in. Raises EOFError if there are fewer bytes than that."""
        inode.block, inode.size = self._blocks, size
        self._blocks += -(-size // BLOCK)
        self._file.seek(inode.block * BLOCK)
        while size:
            if not (piece := content.read(min(size, 1 << 20))):
                raise EOFError("a file is cut short")
            size -= self._file.write(piece)

    def finish(self, root: Inode, uuid: bytes) -> int:
        """Write what leads to the contents. Returns the size of the file system."""
        inodes, parents, links = [root], {root: root}, Counter[Inode]()
        for parent in inodes:  # the list grows as it is read
            for _, child in sorted(parent.children.items()):
                if child not in parents:
                    parents[child] = parent
                    inodes.append(child)
        # The C library skips an entry whose number is 0.
        numbers = {inode: _NUMBER_STEP * place for place, inode in enumerate(inodes, 1)}
        for inode in inodes:
            content = inode.target
            if stat.S_ISDIR(inode.mode):
                entries = inode.children | {b".": inode, b"..": parents[inode]}
                links.update(entries.values())
                content = _directory(entries, numbers)
            if content:
                self.store(inode, io.BytesIO(content), len(content))
        self._file.seek(self._blocks * BLOCK + _INODE.size)
        for each in inodes:
            where = (each.size, each.block, numbers[each])
            self._file.write(
                _INODE.pack(_EXTENDED_INODE, 0, each.mode, 0, *where, each.uid, each.gid, each.mtime, 0, links[each])
            )
        blocks = -(-self._file.tell() // BLOCK)
        kind = (_MAGIC, 0, _INODES_HAVE_MTIME, BLOCK.bit_length() - 1, 0)
        self._file.seek(VOLUME_ID_OFFSET - _SUPERBLOCK.size)
        self._file.write(_SUPERBLOCK.pack(*kind, numbers[root], len(inodes), 0, 0, blocks, self._blocks, 0) + uuid)
        return blocks * BLOCK


def _directory(entries: dict[bytes, Inode], numbers: dict[Inode, int]) -> bytes:
    """Each block has a table of entries and then their names. The kernel searches them by bisection."""
    blocks: list[list[bytes]] = []
    room = 0
    for name in sorted(entries):
        if room < _ENTRY.size + len(name):
            blocks.append([])
            room = BLOCK
        blocks[-1].append(name)
        room -= _ENTRY.size + len(name)
    content = bytearray()
    for names in blocks:
        offset = _ENTRY.size * len(names)
        for name in names:
            content += _ENTRY.pack(numbers[entries[name]], offset, _ENTRY_TYPES[stat.S_IFMT(entries[name].mode)])
            offset += len(name)
        content += b"".join(names) + bytes(BLOCK - offset)
    return bytes(content)
