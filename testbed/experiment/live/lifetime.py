"""Bringing a live fabric up in a process of its own."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from testbed.errors import MachineError, TestbedError
from testbed.experiment.live import sockets
from testbed.experiment.live.fabric import Fabric, session_of
from testbed.experiment.live.keeper import Keeper
from testbed.experiment.live.requests import WentDown
from testbed.results.result import Result
from testbed.scenario.loading import Scenario


def up(
    name: str,
    scenario: Scenario,
    folder: Path | None,
    engine: str,
    overwrite: bool,
    progress: Callable[[], AbstractContextManager[Callable[[str], None]]],
) -> None:
    """Returns when the fabric is up. Until then the keeper shares the terminal, for progress and Ctrl-C."""
    listener = sockets.claim(name)
    is_up, says_up = os.pipe()
    if keeper := os.fork():
        listener.close()
        os.close(says_up)
        if os.read(is_up, 1):
            return
        status = os.waitstatus_to_exitcode(os.waitpid(keeper, 0)[1])
        if status < 0:
            raise MachineError(f"the fabric's keeper was killed by signal {-status}")
        sys.exit(status)  # it has said why
    listener.listen()
    with progress() as say:
        speakers = [say]
        fabric = Fabric(scenario, folder, engine=engine, overwrite=overwrite, progress=lambda text: speakers[-1](text))
    speakers.append(lambda _: None)
    with fabric:
        _detach(fabric.folder / "console.log")
        with suppress(BrokenPipeError):
            os.write(says_up, b"1")
        caller = Keeper(fabric, listener, name, scenario.name).serve()
        reply = _close(fabric)
    listener.close()
    with suppress(OSError):
        caller.send(reply)
    sys.exit()


def _detach(log: Path) -> None:
    os.setsid()
    with Path(os.devnull).open() as nothing, log.open("a") as output:
        for fd, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), fd)


def _close(fabric: Fabric) -> WentDown:
    trouble = session_of(fabric).link.broken_by
    try:
        fabric.close()
        warnings = (
            [trouble] if trouble else [f"not valid: {why}" for why in Result(fabric.folder).data["invalid_because"]]
        )
    except TestbedError as error:
        warnings = [str(error)]
    return WentDown(str(fabric.folder.absolute()), warnings)
