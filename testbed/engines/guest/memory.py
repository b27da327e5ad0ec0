"""The guest's memory, which is a file that QEMU maps.

A run maps its snapshot's file privately: it starts at once, and pays only for the pages that it writes to. A guest that
will be saved needs its writes in a file, so it gets a copy that it shares with QEMU.
"""

import os
from pathlib import Path

from testbed.system import descriptors, sparse


class Memory:
    def __init__(self, size_mib: int, saved: Path | None, will_be_saved: bool) -> None:
        """Starts as the file `saved`, or as zeros."""
        self._size_mib = size_mib
        # Before version 8.2, QEMU opens even a private file for writing, and a cache may be read-only.
        if saved and not will_be_saved and os.access(saved, os.W_OK):
            self.fd, self._is_shared = os.open(saved, os.O_RDONLY), False
            return
        self.fd, self._is_shared = descriptors.memfd_create("testbed-memory"), True
        try:
            if saved:
                with saved.open("rb") as file:
                    sparse.copy(file.fileno(), self.fd)
        except BaseException:
            self.close()
            raise

    def arguments(self) -> list[str]:
        file = f"mem-path=/proc/self/fd/{self.fd},size={self._size_mib}M,share={'on' if self._is_shared else 'off'}"
        return ["-object", f"memory-backend-file,id=memory,{file}"]

    def save(self, path: Path) -> None:
        assert self._is_shared
        with path.open("w+b") as file:
            sparse.copy(self.fd, file.fileno())

    def close(self) -> None:
        os.close(self.fd)
