"""Runs a step of a build, and ends all its processes when it ends or when standard input closes.

Usage: python confine.py COMMAND...

The step gets an empty folder in $SCRATCH, which is removed afterwards.
Standard input closes however the caller dies, even by SIGKILL. The step runs without root's powers even if root started
it, and under a seccomp filter that makes it behave alike for every user. Neither needs a privilege.
"""

import ctypes
import errno
import fcntl
import os
import select
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

# chown in all its forms reports success and does nothing, since only root could really do it.
_PRETENDED = {"x86_64": (92, 93, 94, 260), "aarch64": (54, 55)}
# setxattr fails, as on a file system without extended attributes. If it pretended, `cp -p` would not set modes.
_UNSUPPORTED = {"x86_64": (188, 189, 190), "aarch64": (5, 6, 7)}
# proot does not know newer system calls, and would let their paths lead out of the tree. These fail as on an old
# kernel, and the C library then uses older ones: statx, execveat, and all from this number on.
_UNKNOWN, _FIRST_UNKNOWN = {"x86_64": (332, 322), "aarch64": (291, 281)}, 424

_LOAD_NUMBER, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06  # classic BPF
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 22, 2, 36, 38
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
_MEMORY, _ROOM_BYTES, _PREFIX = "/dev/shm", 4 << 30, "roce-testbed-scratch-"
_libc = ctypes.CDLL(None, use_errno=True)


def _prctl(option: int, first: int, second: int = 0) -> None:
    if _libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))):
        raise OSError(ctypes.get_errno(), f"prctl({option}): {os.strerror(ctypes.get_errno())}")


def _drop_capabilities() -> None:
    """Root keeps only its access to files, as the cache may be in another user's home."""
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _libc.capget(header, sets)
    kept = sets[0] & _CAP_DAC_OVERRIDE
    _libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept))
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)


def _filter_system_calls() -> None:
    machine = os.uname().machine
    rules = [(_IF_EQUAL, number, 0) for number in _PRETENDED[machine]]
    rules += [(_IF_EQUAL, number, errno.ENOTSUP) for number in _UNSUPPORTED[machine]]
    rules += [(_IF_EQUAL, number, errno.ENOSYS) for number in _UNKNOWN[machine]]
    program = [(_LOAD_NUMBER, 0, 0, 0)]
    for test, number, error in [*rules, (_IF_AT_LEAST, _FIRST_UNKNOWN, errno.ENOSYS)]:
        program += [(test, 0, 1, number), (_RETURN, 0, 0, _FAIL_WITH | error)]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(header))


def _end_all(group: int) -> None:
    """Orphans become this process's children, even those that have left the group."""
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError, FileNotFoundError):
        while True:
            for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
                os.kill(int(child), signal.SIGKILL)
            os.wait()


def _lock(folder: str | Path) -> None:
    """Until this process ends. Raises BlockingIOError if another has the folder."""
    fcntl.flock(os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW), fcntl.LOCK_EX | fcntl.LOCK_NB)


def _free_memory() -> None:
    """Remove the scratch folders of steps that were killed together with this program."""
    for folder in Path(_MEMORY).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.geteuid() and time.time() - status.st_mtime > 60:  # a new one is not yet locked
                _lock(folder)
                shutil.rmtree(folder, ignore_errors=True)


def _scratch_parent() -> str:
    """Memory if there is plenty: a disk can take a minute just to delete a tree's 40,000 files."""
    with suppress(OSError):
        may_run = not os.statvfs(_MEMORY).f_flag & os.ST_NOEXEC
        if may_run and os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > _ROOM_BYTES:
            return _MEMORY
    return os.curdir


def main(command: list[str]) -> int:
    ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _drop_capabilities()
    _filter_system_calls()
    _free_memory()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=_scratch_parent()) as scratch:
        _lock(scratch)
        os.environ["SCRATCH"] = scratch
        step = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, umask=0o022)
        while step.poll() is None and 0 not in select.select([0, ended], [], [])[0]:
            if signal.SIGTERM in os.read(ended, 4096):
                break
        status = step.poll()
        _end_all(step.pid)
    return 0 if status == 0 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
