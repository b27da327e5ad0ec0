"""The CPU architectures that an image can be built on and for, by Debian's names."""

import os
import platform

from testbed.errors import InputError, MachineError

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}  # the names that Linux, gcc and QEMU use


def host() -> str:
    for name, machine in MACHINES.items():
        if machine == platform.machine():
            return name
    raise MachineError(f"the guest needs an x86-64 or arm64 machine, and this is {platform.machine()}")


def guest() -> str:
    """The host's, unless TESTBED_ARCHITECTURE asks for the other."""
    wanted = os.environ.get("TESTBED_ARCHITECTURE") or host()
    if wanted not in MACHINES:
        raise InputError(f"TESTBED_ARCHITECTURE is {wanted!r}; it must be {' or '.join(MACHINES)}")
    return wanted
