"""What to do about a program that was built elsewhere and does not run on a host, from how it failed."""

import errno
import os
import re
import signal

from testbed.scenario.traffic.commands import Command

_ITS_OWN_SYSTEM = "run it in a container of the system that it was built on, with setup.containers"
_OTHER_CPU = "It is no program for the hosts' CPU. Build it for their architecture, or give a script a #! line"
_OTHER_LOADER = (
    "If the file is there, the loader or interpreter that it names is not: "
    f"list that in setup.folders, or {_ITS_OWN_SYSTEM}"
)
_NEWER_CPU = "The guest's CPU lacks recent instructions, such as AVX. If it was built with -march=native, drop that"
_NO_PROVIDER = "A container needs rdma-core's rxe provider: ibverbs-providers, or libibverbs on Red Hat's systems"
_LACKING = re.compile(r"([^\s:]{1,255}): cannot open shared object file|Error loading shared library ([^\s:]+)")
_SHELLS_SIGNALS = 128  # a shell reports a signal by this plus its number


def unstarted(command: Command, cause: str) -> str:
    if cause == os.strerror(errno.ENOEXEC):
        return _OTHER_CPU
    if command.container:
        shell = ", and sh to run text. Without sh, give `run` as a list" if isinstance(command.run, str) else ""
        return f"The container {command.container} must have it{shell}"
    usual = "List its package in setup.packages, or its file in setup.files and call it as ./NAME"
    is_path = not isinstance(command.run, str) and "/" in command.run[0]
    return f"{usual}. {_OTHER_LOADER}" if is_path and cause == os.strerror(errno.ENOENT) else usual


def ended(command: Command, status: int, stderr: str) -> str:
    """What to add to the error of a command that failed. It is empty unless the cause is a known one."""
    found = _from_complaint(command, status, stderr)
    if not found and status in (-signal.SIGILL, _SHELLS_SIGNALS + signal.SIGILL):
        found = _NEWER_CPU
    return f". {found}" if found else ""


def _from_complaint(command: Command, status: int, stderr: str) -> str:
    # Some programs go on without a library, and fail of something else.
    if (lacking := _LACKING.search(stderr)) and (status == 127 or "ImportError" in stderr):
        return _missing_library(command, lacking[1] or lacking[2])
    if old := re.search(r"([^\s/]+): version `([^']+)' not found \(required by ([^)]+)\)", stderr):
        library, version, user = old.groups()
        if user.endswith("/fabric_time.so"):
            return f"The container's {library} is too old for the native engine's clock. Set `fabric_time: false`"
        if user.endswith("/traffic_class.so"):
            return f"The container's {library} is too old for with-dscp. Let the program set its own traffic class"
        if command.container:
            return f"It needs {version}, and the container's {library} is older. Build it in that container"
        return f"It needs {version}, and the hosts' {library}, from Debian 13, lacks that. Next: {_ITS_OWN_SYSTEM}"
    if command.container and re.search(r"no (IB|RDMA) device|IB device \S+ not found|libibverbs: Warn", stderr, re.I):
        return _NO_PROVIDER
    if "Exec format error" in stderr:
        return _OTHER_CPU
    if status == 127 and not command.container and re.search(r"/\S+: (not found|cannot execute)", stderr):
        return _OTHER_LOADER
    return ""


def _missing_library(command: Command, library: str) -> str:
    if command.container:
        return f"The container lacks {library}. Install it there, or name its folder in LD_LIBRARY_PATH in `env`"
    return (
        f"The hosts lack {library}. List its Debian package in setup.packages; or list its folder in setup.folders, "
        f"and name that in LD_LIBRARY_PATH in `env`; or {_ITS_OWN_SYSTEM}"
    )
