"""Linux namespaces for the hosts. File descriptors keep them alive, not processes, so none can be left behind."""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_FLAGS = {"net": 0x40000000, "mnt": 0x00020000, "uts": 0x04000000, "ipc": 0x08000000}
_CLONE_FS = 0x200
_MS_BIND, _MS_RECURSIVE = 0x1000, 0x4000
_MS_RECURSIVELY_PRIVATE = _MS_RECURSIVE | 0x40000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def mount(kind: str, target: str) -> None:
    Path(target).mkdir(parents=True, exist_ok=True)
    _check(_libc.mount(kind.encode(), target.encode(), kind.encode(), 0, None), f"mounting {target}")


def bind(source: str, target: str, is_recursive: bool = False) -> None:
    flags = _MS_BIND | _MS_RECURSIVE * is_recursive
    _check(_libc.mount(os.fsencode(source), os.fsencode(target), None, flags, None), f"mounting {target}")


def unshare() -> None:
    """Move the calling thread into new namespaces, with a /sys that shows them."""
    _check(_libc.unshare(sum(_FLAGS.values())), "making namespaces")
    _check(_libc.mount(None, b"/", None, _MS_RECURSIVELY_PRIVATE, None), "making mounts private")
    mount("sysfs", "/sys")


def in_new_thread(function: Callable[[], T]) -> T:
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


class Namespaces:
    """A set of network, mount, UTS and IPC namespaces."""

    def __init__(self) -> None:
        def make() -> dict[str, int]:
            unshare()
            return {kind: os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY) for kind in _FLAGS}

        self.fds = in_new_thread(make)

    def call(self, function: Callable[[], T]) -> T:
        """Call the function inside. Sockets and processes that it makes stay there."""

        def enter_and_call() -> T:
            _check(_libc.unshare(_CLONE_FS), "entering a host")
            for kind, fd in self.fds.items():
                _check(_libc.setns(fd, _FLAGS[kind]), "entering a host")
            return function()

        return in_new_thread(enter_and_call)

    def close(self) -> None:
        while self.fds:
            os.close(self.fds.popitem()[1])
