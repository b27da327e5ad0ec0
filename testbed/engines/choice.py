"""Which engine a run gets."""

from testbed.engines.guest import qemu
from testbed.engines.guest.engine import GuestEngine
from testbed.engines.native.engine import NativeEngine
from testbed.engines.protocol import Engine
from testbed.errors import InputError
from testbed.scenario.values.fields import suggestion

_GUEST, _NATIVE = GuestEngine(), NativeEngine()
ENGINES: dict[str, Engine] = {each.name: each for each in (_GUEST, _NATIVE)}


def choose(wanted: str) -> Engine:
    if wanted == "auto":
        # If neither can run, choose the guest: its error gives advice that works on any machine.
        return _GUEST if qemu.is_installed() or _NATIVE.obstacles() else _NATIVE
    if wanted not in ENGINES:
        raise InputError(f"unknown engine {wanted!r}. {suggestion(wanted, ('auto', *ENGINES))}")
    return ENGINES[wanted]


def choose_portable(wanted: str) -> Engine:
    """For runs on a cluster or of a student's code, where `auto` must not fall back on this machine's kernel."""
    return _GUEST if wanted == "auto" else choose(wanted)
