"""`lab start`: a folder for a student to work in."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from testbed.errors import InputError
from testbed.experiment.run import run
from testbed.labs import answers, incident
from testbed.labs.lab import ANSWERS, Lab


def start(lab: Lab, folder: Path, seed: int, engine: str, say: Callable[[str], None] | None = None) -> None:
    _require_unused(folder)
    given = {str(path.relative_to(lab.starter)): path.read_bytes() for path in lab.starter.rglob("*") if path.is_file()}
    given[ANSWERS] = answers.form(lab, seed).encode()
    if lab.definition.incident:
        scenario = lab.scenario(lab.definition.incident.scenario, lab.case(seed).set)
        # The run folder names the fault, so it is deleted before the student can see it.
        with tempfile.TemporaryDirectory(prefix="testbed-lab-") as hidden:
            counters = incident.evidence(run(scenario, hidden, engine=engine, progress=say), f"{lab.name}, seed {seed}")
        given |= {f"counters/{name}": text.encode() for name, text in counters.items()}
    _require_unused(folder)
    try:
        for name, content in given.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(content)
        _hand_over(folder)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or folder}: {error.strerror}. Choose another with -o") from None


def _require_unused(folder: Path) -> None:
    try:
        is_used = os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir()))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder with -o") from None
    if is_used:
        raise InputError(
            f"{folder} is there already, and was left as it is. For a fresh copy, name a new folder with -o"
        )


def _hand_over(folder: Path) -> None:
    """Under sudo, which the native engine needs, give the files to the student so that they can edit them."""
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and user.isdecimal() and group.isdecimal():
        for path in (folder, *folder.rglob("*")):
            os.lchown(path, int(user), int(group))
