"""Running a student's work for one task, and holding the result against its goals."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from testbed.errors import InputError
from testbed.experiment.run import run
from testbed.labs import files
from testbed.labs.definition import Goal, Task
from testbed.labs.grafting import graft
from testbed.labs.lab import Lab
from testbed.labs.verdict import Point, TaskVerdict
from testbed.results import expect
from testbed.results.result import Result
from testbed.scenario import loading
from testbed.scenario.loading import Scenario
from testbed.scenario.resolved import resolve
from testbed.scenario.topology.section import NO_CODE_HERE
from testbed.scenario.values.fields import Problem
from testbed.scenario.values.wording import first_few

Runner = Callable[[Scenario], Result]
_MOST_NAMED = 6


def runner(runs: Path, engine: str, say: Callable[[str], None] | None = None) -> Runner:
    """Each task's run takes the place of its last."""

    def run_task(scenario: Scenario) -> Result:
        folder = runs / f"check-{scenario.name}"
        result = run(scenario, folder, engine=engine, overwrite=True, progress=say)
        if any("fell behind" in reason for reason in result.data["invalid_because"]):
            # A student cannot take the advice to raise it, as the check ignores that key.
            loading.resolved(scenario).document.slowdown = 2 * result["slowdown"]
            result = run(scenario, folder, engine=engine, overwrite=True, progress=say)
        return result

    return run_task


def check(lab: Lab, task: Task, work: Path, run_task: Runner, allows_code: bool = True) -> TaskVerdict:
    """Raises MachineError. Whatever is wrong with the work is in the verdict."""
    verdict = TaskVerdict(task.name, [])
    with tempfile.TemporaryDirectory(prefix="testbed-lab-") as temporary:
        try:
            scenario, ignored = _prepare(lab, task, work, Path(temporary))
            if ignored:
                verdict.notes.append(
                    f"The check kept the lab's own {_some(ignored)}. "
                    f"You may change {', '.join([*task.may_change, *task.files])}."
                )
            if not allows_code and (
                task.files or _commands(scenario) != _commands(lab.scenario(task.scenario, task.set))
            ):
                raise InputError("it has commands of the student's own, which only the guest engine grades")
            result, warnings = run_task(scenario), scenario.warnings
        except InputError as error:
            verdict.points.append(Point("It runs", False, str(error)))
            return verdict
    verdict.run, verdict.points = str(result.folder), _judge(task.goals, result.data)
    if task.no_warnings:  # a run can be lucky
        verdict.points.append(Point("`testbed validate` has no warning", not warnings, " ".join(warnings)))
    return verdict


def _prepare(lab: Lab, task: Task, work: Path, stage: Path) -> tuple[Scenario, list[str]]:
    """The student's scenario is never loaded as it stands, since it could name any file or package."""
    for path in lab.starter.rglob("*"):
        if path.is_file():
            (stage / path.relative_to(lab.starter)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, stage / path.relative_to(lab.starter))
    for name in task.files:
        (stage / name).write_text(files.submitted_text(work, name), encoding="utf-8")
    own = files.read(lab.starter / task.scenario)
    theirs = files.read_submitted(work, task.scenario) if task.may_change else own
    try:
        written, ignored = graft(own.data, theirs.data, task.may_change)
        resolve(loading.plain(written), stage)
    except Problem as problem:
        raise theirs.error(problem) from None
    scenario = loading.load_beside(stage, written, None, task.set | {"expect": []}, _refuse_topo)
    scenario.name = task.name
    return scenario, ignored


def _refuse_topo(_: object) -> NoReturn:
    """The stage holds the student's files."""
    raise ValueError(NO_CODE_HERE)


def _commands(scenario: Scenario) -> list[dict[str, Any]]:
    return [command.model_dump(warnings=False) for command in loading.resolved(scenario).traffic.commands]


def _judge(goals: list[Goal], result: dict[str, Any]) -> list[Point]:
    if not result["valid"]:
        return [
            Point("The run is valid", False, "; ".join(result["invalid_because"]), "Check again on a quiet machine.")
        ]
    outcomes = [expect.evaluate(result, goal) for goal in goals]
    unfinished = [
        f"{each['name']} ({each.get('error') or each['status']})"
        for section in ("flows", "commands")
        for each in expect.unexcused(result | {"expect": outcomes}, section)
    ]
    points = [Point("The traffic finishes", False, f"not {_some(unfinished)}")] if unfinished else []
    return points + [
        Point(goal.goal, outcome["ok"], _measured(goal, outcome["actual"]), "" if outcome["ok"] else goal.hint)
        for goal, outcome in zip(goals, outcomes, strict=True)
    ]


def _measured(goal: Goal, actual: Any) -> str:
    subject = f"{goal.value} / {goal.per}" if goal.per else goal.value
    if actual is None:
        return f"the run gave no {subject}"
    if isinstance(actual, list):
        return f"{subject} = {_some([str(each) for each in actual]) or 'none'}"
    if isinstance(actual, float):
        actual = round(actual, 3 if abs(actual) < 10 else 1)
    return f"{subject} = {actual:,}" if type(actual) in (int, float) else f"{subject} = {str(actual)[-200:]}"


def _some(names: list[str]) -> str:
    return first_few((name[:80] for name in names), _MOST_NAMED)
