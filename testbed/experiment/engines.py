"""Which engine a run gets, and what keeps it from working."""

import shutil

from testbed.errors import InputError, MachineError
from testbed.guest import image, qemu
from testbed.model.fields import suggestion
from testbed.native import requirements

ENGINES = ("auto", "guest", "native")


def choose(wanted: str) -> str:
    if wanted not in ENGINES:
        raise InputError(f"unknown engine {wanted!r}. {suggestion(wanted, ENGINES)}")
    if wanted != "auto":
        return wanted
    # With neither, the guest's advice is the one that works anywhere.
    return "guest" if shutil.which(qemu.QEMU) or requirements.obstacles() else "native"


def obstacles(wanted: str) -> list[str]:
    if choose(wanted) == "native":
        return requirements.obstacles()
    try:
        qemu.version()
    except MachineError as error:
        return [str(error)]
    return [] if image.is_built() else list(filter(None, [image.build_obstacle()]))
