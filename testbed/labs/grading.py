"""`lab grade`: a folder of submissions becomes a CSV file."""

import csv
import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from testbed.engines import choice
from testbed.errors import InputError, MachineError
from testbed.labs import tasks
from testbed.labs.lab import ANSWERS, Lab
from testbed.paths import PACKAGE
from testbed.results.spreadsheet import as_text
from testbed.scenario.values.wording import escaped
from testbed.system.processes import DIE_WITH_PARENT, RUN_MODULE

_COLUMNS = ("submission", "lab", "seed", "status", "tasks_passed", "tasks", "answers_right", "questions", "reasons")
_MOST_SUBMISSIONS = 10_000
_MOST_CELL = 10_000  # spreadsheets refuse a cell of 32,768 characters


@dataclass
class _Marks:
    """What marker.py prints for a submission. One that could not be checked has only a status and reasons."""

    status: str
    reasons: list[str]
    seed: int | None = None
    tasks_passed: int | None = None
    answers_right: int | None = None
    written: dict[str, str] = field(default_factory=dict)  # the answers that the instructor marks by hand


def grade(
    lab: Lab, folder: Path, output: Path, *, engine: str, overwrite: bool, timeout_s: int, say: Callable[[str], None]
) -> Counter[str]:
    """Returns how many rows have each status."""
    if output.is_dir() or (os.path.lexists(output) and not overwrite):
        advice = "Name a file with -o" if output.is_dir() else "Name another with -o, or replace it with --force"
        raise InputError(f"{output} is there already. {advice}")
    if any(
        output.resolve().is_relative_to(each.resolve()) for each in (lab.folder, *filter(Path.is_dir, folder.glob("*")))
    ):
        raise InputError(f"{output} is inside the lab or a submission, which grading only reads. Name another with -o")
    submissions, engine = _submissions(folder, output), _engine_for(lab, engine)
    by_hand = [name for name, answer in lab.right_answers(0).items() if answer is None]
    statuses: Counter[str] = Counter()
    first_with_seed: dict[int, str] = {}
    try:
        with tempfile.TemporaryDirectory(prefix=".grading-", dir=output.parent) as beside:
            _warm_up(lab, engine, say)
            partial = Path(beside, "partial")
            with partial.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
                writer = csv.writer(file)
                writer.writerow([*_COLUMNS, *(f"answer:{name}" for name in by_hand)])
                for number, submission in enumerate(submissions, 1):
                    say(f"grading {number} of {len(submissions)}: {escaped(submission.name)}")
                    marks = _mark(lab, submission, engine, timeout_s)
                    seed = marks.seed
                    if seed is not None and first_with_seed.setdefault(seed, submission.name) != submission.name:
                        marks.reasons.append(f"it has the same seed as {first_with_seed[seed]}")
                    writer.writerow(_cells(lab, submission.name, marks, by_hand))
                    statuses[marks.status] += 1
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
    """Run the starter, so that a faulty machine fails here and building the guest uses up no student's timeout."""
    with tempfile.TemporaryDirectory(prefix="testbed-lab-") as runs:
        for task in {task.scenario: task for task in lab.definition.tasks}.values():
            say(f"trying the starter's {task.scenario}")
            tasks.check(lab, task, lab.starter, tasks.runner(Path(runs), engine, say))


def _mark(lab: Lab, submission: Path, engine: str, timeout_s: int) -> _Marks:
    """Run marker.py in a process of its own. It dies with this process, and its engine dies with it."""
    with tempfile.TemporaryDirectory(prefix="testbed-lab-") as scratch:
        # The current folder, which may be a student's, stays out of Python's path.
        command = [*DIE_WITH_PARENT, *RUN_MODULE, "testbed.labs.marker"]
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
            return _Marks("error", [f"it was stopped after {timeout_s} s (--timeout sets that)"])
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return _Marks("error", [f"its check ended with status {done.returncode}. {last_line}".strip()])
    return _Marks(**json.loads(done.stdout))


def _cells(lab: Lab, submission: str, marks: _Marks, by_hand: list[str]) -> list[object]:
    row = asdict(marks) | {"submission": submission, "lab": lab.name, "tasks": len(lab.definition.tasks)}
    row["questions"] = len(lab.definition.questions) - len(by_hand)
    row["reasons"] = " | ".join(" ".join(reason.split())[:500] for reason in marks.reasons)
    cells = [row[column] for column in _COLUMNS] + [" ".join(marks.written.get(name, "").split()) for name in by_hand]
    return [as_text(escaped(cell[:_MOST_CELL])) if isinstance(cell, str) else cell for cell in cells]
