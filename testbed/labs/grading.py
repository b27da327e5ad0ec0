"""`lab grade`: a folder of submissions becomes a CSV file."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from testbed.engines import choice
from testbed.errors import InputError, MachineError
from testbed.labs import tasks
from testbed.labs.lab import ANSWERS, Lab
from testbed.paths import PACKAGE
from testbed.results.spreadsheet import as_text
from testbed.scenario.values.wording import escaped

_COLUMNS = ("submission", "lab", "seed", "status", "tasks_passed", "tasks", "answers_right", "questions", "reasons")
_MOST_SUBMISSIONS = 10_000
_MOST_CELL = 10_000  # spreadsheets refuse a cell of 32,768 characters
Row = dict[str, Any]


def grade(
    lab: Lab, folder: Path, output: Path, *, engine: str, overwrite: bool, timeout_s: int, say: Callable[[str], None]
) -> Counter[str]:
    """Returns how many rows have each status."""
    if output.is_dir() or (os.path.lexists(output) and not overwrite):
        advice = "Name a file with -o" if output.is_dir() else "Name another with -o, or replace it with --force"
        raise InputError(f"{output} is there already. {advice}")
    submissions, engine = _submissions(folder, output), _engine_for(lab, engine)
    read = [name for name, answer in lab.right_answers(0).items() if answer is None]
    whole = {
        "lab": lab.name,
        "tasks": len(lab.definition.tasks),
        "questions": len(lab.definition.questions) - len(read),
    }
    statuses: Counter[str] = Counter()
    first_with_seed: dict[int, str] = {}
    try:
        with tempfile.TemporaryDirectory(prefix=".grading-", dir=output.parent) as beside:
            _warm_up(lab, engine, say)
            partial = Path(beside, "partial")
            with partial.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
                writer = csv.writer(file)
                writer.writerow([*_COLUMNS, *(f"answer:{name}" for name in read)])
                for number, submission in enumerate(submissions, 1):
                    say(f"grading {number} of {len(submissions)}: {escaped(submission.name)}")
                    row: Row = whole | {"submission": submission.name} | _mark(lab, submission, engine, timeout_s)
                    seed = row.get("seed")
                    if seed is not None and first_with_seed.setdefault(seed, submission.name) != submission.name:
                        row["reasons"].append(f"it has the same seed as {first_with_seed[seed]}")
                    writer.writerow(_cells(row, read))
                    statuses[row["status"]] += 1
            partial.replace(output)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    return statuses


def _submissions(folder: Path, output: Path) -> list[Path]:
    try:
        found = sorted(path for path in folder.iterdir() if path.name[0] != "." and path.name != "__MACOSX")
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    if (folder / ANSWERS).is_file() and not any(os.path.lexists(path / ANSWERS) for path in found):
        raise InputError(f"{folder} is one student's work. Name the folder that has a folder for each student")
    found = [path for path in found if path.absolute() != output.absolute()]
    if not found or len(found) > _MOST_SUBMISSIONS:
        raise InputError(f"{folder} must have a folder for each student: from 1 to {_MOST_SUBMISSIONS:,}")
    return found


def _engine_for(lab: Lab, wanted: str) -> str:
    """The native engine would run a student's code as root, on the grader's own kernel."""
    if not any(task.files for task in lab.definition.tasks):
        return choice.choose(wanted).name
    why = f"{lab.name} has students' own code, which is graded only in the guest"
    if not (engine := choice.choose_portable(wanted)).isolates:
        raise InputError(f"{why}. Leave out --engine")
    if obstacles := engine.obstacles():
        raise MachineError(f"{why}: {obstacles[0]}")
    return engine.name


def _warm_up(lab: Lab, engine: str, say: Callable[[str], None]) -> None:
    """A machine that cannot run the lab must fail here, and no student's time go on building the guest."""
    with tempfile.TemporaryDirectory(prefix="testbed-lab-") as runs:
        for task in {task.scenario: task for task in lab.definition.tasks}.values():
            say(f"trying the starter's {task.scenario}")
            tasks.check(lab, task, lab.starter, tasks.runner(Path(runs), engine, say))


def _mark(lab: Lab, submission: Path, engine: str, timeout_s: int) -> Row:
    """Either engine ends with the process that started it, and that process with this one."""
    with tempfile.TemporaryDirectory(prefix="testbed-lab-") as scratch:
        # -P keeps the current folder, which may be a student's, out of Python's path.
        command = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-P", "-m", "testbed.labs.marker"]
        command += [str(lab.folder), str(submission.absolute()), scratch, engine]
        path = os.pathsep.join([str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])])
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout_s,
                env=os.environ | {"TMPDIR": scratch, "PYTHONPATH": path},
            )
        except subprocess.TimeoutExpired:
            return {"status": "error", "reasons": [f"it was stopped after {timeout_s} s (--timeout sets that)"]}
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return {"status": "error", "reasons": [f"its check ended with status {done.returncode}. {last_words}".strip()]}
    row: Row = json.loads(done.stdout)
    return row


def _cells(row: Row, read: list[str]) -> list[Any]:
    reasons = " | ".join(" ".join(reason.split())[:500] for reason in row["reasons"])
    cells = [(row | {"reasons": reasons}).get(column) for column in _COLUMNS]
    cells += [" ".join(row.get("written", {}).get(name, "").split()) for name in read]
    return [as_text(escaped(cell[:_MOST_CELL])) if isinstance(cell, str) else cell for cell in cells]
