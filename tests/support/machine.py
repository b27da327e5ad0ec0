"""A guest as a plain Debian machine with the checkout on it, for tests of what runs natively."""

import json
from contextlib import contextmanager
from pathlib import Path

from testbed.engines.guest import image, snapshots
from testbed.engines.guest.hardware import Accelerator, Hardware
from testbed.system.archives import archive

CHECKOUT = Path(__file__).parents[2]
# Compiling them again would take minutes under emulation. `make prove-ssh` does that.
_TAKE_THE_IMAGES_PROGRAMS = """
import os, shutil
from testbed.engines import programs
from testbed.system import cache
copy = lambda folder: shutil.copytree(os.environ["PROGRAMS"], folder, dirs_exist_ok=True)
cache.cached("native", programs.digest(), copy, print)
"""


class Machine:
    def __init__(self, guest):
        self._guest = guest

    def shell(self, command, input=""):
        """The exit status, and all that was printed."""
        return self._ask({"command": command, "input": input})

    def python(self, code):
        """What the code leaves in `answer`. Its other names last."""
        status, answer = self._ask({"python": code})
        assert status == 0, answer
        return answer

    def _ask(self, request):
        self._guest.send(json.dumps(request).encode())
        (reply,) = self._guest.replies()
        return tuple(json.loads(reply))

    def check(self, command, input=""):
        status, printed = self.shell(command, input)
        assert status == 0, printed
        return printed


def debian_machine(console, real_time_cpus=0, packages=()):
    """With a stock kernel: on the wall clock if it has `real_time_cpus`, and otherwise counting instructions."""
    built = image.ensure(print, packages)
    accelerator = Accelerator.EMULATION if real_time_cpus else Accelerator.COUNTING
    return machine_on(Hardware(built.system, accelerator, 1024, real_time_cpus or 1, built.layer), built, console)


@contextmanager
def machine_on(hardware, built, console):
    wanted = ("testbed", "bpf", "topologies", "playbooks", "labs", "tests/bpf", "benchmarks")
    paths = [path for folder in wanted for path in (CHECKOUT / folder).rglob("*") if "__pycache__" not in path.parts]
    files = {f"checkout/{path.relative_to(CHECKOUT)}": path for path in paths if path.is_file()}
    files |= {f"programs/{path.name}": path for path in built.compiled_files()}
    files["testbed/engines/guest/inside.py"] = Path(__file__).with_name("command_server.py")
    for package in ("testbed", "testbed/engines", "testbed/engines/guest"):
        files[f"{package}/__init__.py"] = Path(__file__).with_name("__init__.py")
    guest = snapshots.restore(hardware, [], console, print)
    try:
        guest.send(archive(files))
        assert not list(guest.replies())
        machine = Machine(guest)
        if hardware.cpus > 1:
            machine.check("python3", _TAKE_THE_IMAGES_PROGRAMS)
        yield machine
    finally:
        guest.close()
