"""A lab's folder, and where labs are found."""

import hashlib
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.labs import files
from testbed.labs.definition import Case, Definition, Task
from testbed.paths import DATA
from testbed.scenario import loading
from testbed.scenario.expectations import Expectation, result_levels
from testbed.scenario.loading import Scenario
from testbed.scenario.values.fields import Place, Problem, suggestion
from testbed.scenario.values.validation import within

DEFINITION, HANDOUT, ANSWERS = "lab.yaml", "README.md", "answers.yaml"
_BUNDLED = DATA / "labs"


class Lab:
    """A lab's definition and starter files. Raises InputError if the definition is wrong."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.name, self.starter = self.folder.name, self.folder / "starter"
        self.is_bundled = self.folder.parent == _BUNDLED.resolve()
        self._source = files.read(folder / DEFINITION)
        try:
            with within():
                self.definition = Definition.model_validate(self._source.data)
        except Problem as problem:
            raise self._source.error(problem) from None

    def verified(self) -> "Lab":
        """The slower checks: of the starter's files, and of what the definition says about them."""
        if not (self.starter / HANDOUT).is_file():
            raise InputError(f"{self.starter / HANDOUT} is missing. It is the lab's handout")
        if (self.starter / ANSWERS).exists():
            raise InputError(f"{self.starter / ANSWERS}: `lab start` writes this file from the questions. Remove it")
        try:
            for index, task in enumerate(self.definition.tasks):
                with within("tasks", index):
                    self._verify_task(task)
            if incident := self.definition.incident:
                self._require_file(("incident", "scenario"), incident.scenario)
                for index, case in enumerate(incident.cases):
                    with within("incident", "cases", index):
                        for each in case.spelled_out():
                            self.scenario(incident.scenario, each.set)
        except Problem as problem:
            raise self._source.error(problem) from None
        return self

    def scenario(self, name: str, changes: dict[str, Any]) -> Scenario:
        try:
            return loading.load(self.starter / name, changes=changes)
        except InputError as error:
            if str(error).startswith("--set "):
                raise Problem(("set",), str(error).removeprefix("--set ")) from None
            raise

    def cases(self) -> list[Case]:
        """The hidden faults in a fixed, shuffled order. Seed n gets the nth, so consecutive seeds never share one."""
        written = self.definition.incident.cases if self.definition.incident else []
        numbered = enumerate(each for case in written for each in case.spelled_out())
        return [case for _, case in sorted(numbered, key=lambda each: hashlib.sha256(b"%d" % each[0]).digest())]

    def case(self, seed: int) -> Case:
        cases = self.cases()
        return cases[seed % len(cases)]

    def right_answers(self, seed: int | None) -> dict[str, Expectation | None]:
        """By question. None means that the instructor marks the answer by hand."""
        fixed = {each.name: each.answer for each in self.definition.questions}
        return fixed | (self.case(seed or 0).answers if self.definition.incident else {})

    def _verify_task(self, task: Task) -> None:
        self._require_file(("scenario",), task.scenario)
        for index, name in enumerate(task.files):
            self._require_file(("files", index), name)
            if name == task.scenario:
                raise Problem(("files", index), "the scenario is changed through `may_change`, and not as a file")
        for index, key in enumerate(task.may_change):
            self._require_key(("may_change", index), task.scenario, key)
        resolved = loading.resolved(self.scenario(task.scenario, task.set))
        for index, goal in enumerate(task.goals):
            with within("goals", index):
                goal.check_against(result_levels(resolved.graph, resolved.traffic, len(resolved.document.faults)))

    def _require_key(self, place: Place, scenario: str, key: str) -> None:
        """A mistyped key would make every student's change count for nothing."""
        try:
            loading.load(self.starter / scenario, changes={key.partition(".*")[0]: None})
        except InputError as error:
            cause = str(error).partition(": ")[2]
            if cause.startswith(("unknown key", "there is no item")):  # any other error is about the value None
                raise Problem(place, cause) from None

    def _require_file(self, place: Place, name: str) -> None:
        if not (self.starter / name).is_file():
            present = sorted(path.name for path in self.starter.iterdir())
            raise Problem(place, f"starter/ has no file {name!r}. {suggestion(name, present)}")


def opened(folder: Path) -> Lab:
    """Verifies the lab unless it is bundled: the test suite verifies those."""
    lab = Lab(folder)
    return lab if lab.is_bundled else lab.verified()


def folders(own: Path | None) -> dict[str, Path]:
    """The bundled labs, and an instructor's own, which take the place of any with the same name."""
    found = {path.parent.name: path.parent for path in sorted(_BUNDLED.glob(f"*/{DEFINITION}"))}
    if own is None:
        return found
    paths = [own.resolve() / DEFINITION] if (own / DEFINITION).is_file() else sorted(own.glob(f"*/{DEFINITION}"))
    if not paths:
        raise InputError(f"--labs {own}: it has no folder with a {DEFINITION}")
    return found | {path.parent.name: path.parent for path in paths}


def named(name: str, own: Path | None) -> Lab:
    """Find 04-incast as 04-incast, 4 or incast. Paths are not taken, because the name may come from a submission."""
    known = folders(own)
    if name in known:
        return opened(known[name])
    halves = {each: each.partition("-") for each in known}
    matches = [
        each
        for each, (number, _, words) in halves.items()
        if number.isdecimal() and (name == words or name.lstrip("0") == number.lstrip("0"))
    ]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be {' or '.join(matches)}. Give the whole name")
    if not matches:
        raise InputError(
            f"unknown lab {name[:80]!r}. {suggestion(name[:80], known)} For your instructor's own labs, add --labs DIR"
        )
    return opened(known[matches[0]])
