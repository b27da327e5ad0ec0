"""Warnings that the kernel prints while a run lasts."""

import os
import re

_TROUBLE = re.compile(r"WARNING:|BUG:|Oops|refcount_t:|Out of memory|allocation failure")


class KernelLog:
    def __init__(self) -> None:
        self._fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self._fd, 0, os.SEEK_END)

    def new_warnings(self) -> list[str]:
        warnings: list[str] = []
        while True:
            try:
                record = os.read(self._fd, 8192).decode(errors="replace")
            except BlockingIOError:
                return warnings
            except BrokenPipeError:  # the log wrapped round
                continue
            if _TROUBLE.search(record):
                warnings.append(record.partition(";")[2].partition("\n")[0])
