"""Marks one student's submission, and prints its row of grades.csv as JSON.

`lab grade` runs this module as a separate process, so that it can end a check that takes too long.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from testbed.engines import choice
from testbed.errors import InputError, TestbedError
from testbed.labs import answers, tasks
from testbed.labs.lab import ANSWERS, Lab


def mark(lab: Lab, submission: Path, runs: Path, engine: str) -> dict[str, Any]:
    work = _work_in(submission, lab)
    answered, run_task = answers.mark(lab, work), tasks.runner(runs, engine)
    allows_code = choice.choose(engine).isolates
    done = [tasks.check(lab, task, work, run_task, allows_code) for task in lab.definition.tasks]
    reasons = [f"{task.name}: {point}" for task in done for point in task.points if not point.ok]
    reasons += [str(point) for point in answered.points if not point.ok]
    reasons += [*(f"{task.name}: {note}" for task in done for note in task.notes), *answered.notes]
    return {
        "status": "passed" if answered.ok and all(task.ok for task in done) else "failed",
        "tasks_passed": sum(task.ok for task in done),
        "answers_right": sum(point.ok for point in answered.points) - len(answered.written),
        "seed": answered.seed,
        "reasons": reasons,
        "written": answered.written,
    }


def _work_in(submission: Path, lab: Lab) -> Path:
    """An unpacked archive often has the work one folder down."""
    if submission.is_symlink() or not submission.is_dir():
        raise InputError("this is a link or a file. A submission is a folder, so unpack an archive first")
    if os.path.lexists(submission / ANSWERS):
        return submission
    inner = [each for each in submission.iterdir() if not each.is_symlink() and os.path.lexists(each / ANSWERS)]
    inner = [each for each in inner if each.name == lab.name] or inner
    return inner[0] if len(inner) == 1 else submission


def main(lab: str, submission: str, runs: str, engine: str) -> None:
    try:
        row = mark(Lab(Path(lab)), Path(submission), Path(runs), engine)
    except (TestbedError, OSError) as error:
        row = {"status": "error", "reasons": [str(error)]}
    print(json.dumps(row))


if __name__ == "__main__":
    main(*sys.argv[1:])
