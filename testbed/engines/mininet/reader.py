"""Where a Topo's code runs: in a guest of its own, unless it is Mininet's or the user has asked for it by name."""

import json
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

from testbed.engines.guest import image, qemu, snapshots
from testbed.engines.guest.hardware import Hardware, fastest_accelerator
from testbed.engines.mininet import script
from testbed.engines.native.requirements import SYSTEM_PYTHON
from testbed.engines.protocol import Say
from testbed.errors import MachineError
from testbed.paths import cache_folder
from testbed.scenario.mininet import Topo, TopoRecipe
from testbed.system import cache
from testbed.system.archives import archive

PATIENCE_S = 30
_SCRIPT = Path(script.__file__)
_SYSTEM_MININET = Path("/usr/lib/python3/dist-packages/mininet")


def read(source: TopoRecipe | Topo, say: Say = lambda _: None) -> Any:
    """A `TopoReader`."""
    if not isinstance(source, TopoRecipe):
        return script.describe(source, [])
    request = json.dumps({"choice": source.choice, "file": source.file, "code": source.code, "patience_s": PATIENCE_S})
    if (source.file is None or source.named_by_user) and _SYSTEM_MININET.exists():
        # Not cached: here it can read other files, which may have changed.
        return _described(_run_here(request))

    def build(folder: Path) -> None:
        (folder / "topo.json").write_text(json.dumps(_described(_run_in_guest(source, request, say))))

    entry = cache.cached("topologies", cache.digest(_SCRIPT.read_bytes(), request), build, say)
    return json.loads((entry / "topo.json").read_bytes())


def _described(reply: bytes) -> Any:
    described = json.loads(reply)
    if isinstance(described, str):
        raise ValueError(described)
    return described


def _run_here(request: str) -> bytes:
    done = subprocess.run([SYSTEM_PYTHON, "-I", _SCRIPT], input=request.encode(), stdout=subprocess.PIPE)
    if done.returncode:
        raise MachineError(f"{SYSTEM_PYTHON} could not run Mininet. Next: sudo apt-get install --reinstall mininet")
    return done.stdout


def _run_in_guest(source: TopoRecipe, request: str, say: Say) -> bytes:
    if not qemu.is_installed():
        raise MachineError(_without_qemu(source))
    hardware = Hardware(image.ensure(say).system, fastest_accelerator())
    console = cache_folder() / "console.log"
    with closing(snapshots.restore(hardware, [], console, say)) as guest:
        say(f"running {source.file or source.choice} in the guest")
        # The script takes the agent's place, so this guest has an ordinary clock, on which a deadline can pass.
        guest.send(archive({"testbed/engines/guest/inside.py": _SCRIPT}))
        list(guest.replies())
        guest.send(request.encode())
        return next(guest.replies())


def _without_qemu(source: TopoRecipe) -> str:
    if source.file is None or source.named_by_user:
        return "a Mininet topology needs Mininet or QEMU, and neither is installed. Next: sudo apt-get install mininet"
    return (
        f"{source.file} is code, which a scenario runs only in the guest, and QEMU is not installed. "
        f"Next: {qemu.how_to_install()}. Or, if you trust the file, `testbed import mininet` runs it here"
    )
