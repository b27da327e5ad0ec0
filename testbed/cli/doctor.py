"""`testbed doctor`: each engine is judged by a real transfer between two namespaces."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.text import Text

from testbed.cli import terminal
from testbed.engines.choice import ENGINES, choose
from testbed.engines.guest import image
from testbed.engines.native import requirements
from testbed.errors import MachineError
from testbed.experiment.run import run

_TRANSFER = {
    "topology": {"leaves": 1, "hosts_per_leaf": 2},
    "flows": [{"from": "h1", "to": "h2", "bytes": "100KB"}],
    "limit": "500us",
}


def examine(out: Console, engine: str) -> bool:
    """Report on one engine, or on both for "auto". Returns whether any of them works."""
    working = []
    for name in ENGINES if engine == "auto" else [engine]:
        if obstacles := ENGINES[name].diagnose(partial(_try_transfer, name)):
            out.print(Text.assemble((f"{name} engine: ", "bold"), ("not ready", "yellow")))
            for obstacle in obstacles:
                out.print(f"  - {obstacle}", soft_wrap=True)
        else:
            working.append(name)
            moved = ". 100 KB crossed by RDMA WRITE between two namespaces."
            out.print(Text.assemble((f"{name} engine: ", "bold"), ("works", "green"), moved))
    if "guest" in working and (differing := image.ensure(print).untested_packages()):
        out.print("warning: the guest image does not have the tested versions of these packages:")
        for name, versions in differing.items():
            out.print(f"  - {name} {versions}", soft_wrap=True)
    if warning := requirements.wrong_bcc():
        out.print(f"warning: {warning}", soft_wrap=True)
    if working:
        out.print(f"Next: testbed demo{'' if working[0] == choose('auto').name else f' --engine {working[0]}'}")
    return bool(working)


def _try_transfer(engine: str) -> list[str]:
    folder = Path(tempfile.mkdtemp(prefix="testbed-doctor-"))
    try:
        with terminal.progress() as say:
            (flow,) = run(_TRANSFER, folder, engine=engine, progress=say).data["flows"]
    except MachineError as error:
        return [str(error)]
    if flow["status"] != "ok":
        return [f"the devices were made, but the transfer {flow['status']}. The run is kept in {folder}"]
    shutil.rmtree(folder)
    return []
