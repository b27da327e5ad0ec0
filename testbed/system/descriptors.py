"""File descriptors for processes and for memory.

`os` has these calls too, but not in a Python that was built against an old C library, as conda-forge's is.
"""

import ctypes
import os

_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434  # on x86-64 and on arm64
_MFD_CLOEXEC = 1
_libc = ctypes.CDLL(None, use_errno=True)


def memfd_create(name: str) -> int:
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def pidfd_open(pid: int) -> int:
    return _checked(_libc.syscall(*map(ctypes.c_long, (_PIDFD_OPEN, pid, 0))))


def pidfd_send_signal(pidfd: int, number: int) -> None:
    _checked(_libc.syscall(*map(ctypes.c_long, (_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0))))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
