"""The format of lab.yaml, in which an instructor defines a lab.

A lab has tasks, which are judged by running the student's work, and questions, which are judged against answers. It may
also have an incident: a hidden fault that the student finds from counters.
"""

import json
import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from typing_extensions import Self

from testbed.scenario.document import Document
from testbed.scenario.expectations import Expectation
from testbed.scenario.values.fields import MAYBE_LIST, MAYBE_MAPPING, Problem, Section, require_known, suggestion, whole
from testbed.scenario.values.validation import within

FORMAT = 1
NOT_QUESTIONS = ("lab", "seed")  # the other keys of answers.yaml
_NEVER_CHANGED = ("setup", "expect", "format")
_MOST_CASES = 1000


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(f"{name!r} is not a plain name. Use up to 64 letters, digits, '-', '_' and '.', and no folder")
    return name


def _changeable(key: str) -> str:
    section = key.partition(".")[0]
    if section in _NEVER_CHANGED:
        raise ValueError(f"students cannot change `{section}`. Name the files that they hand in under `files`")
    if section not in Document.key_names():
        raise ValueError(f"a scenario has no key {section!r}. {suggestion(section, Document.key_names())}")
    if "" in key.split("."):
        raise ValueError(f"{key!r} is not a key. Write it like switch.pfc.xoff or flows.*.dscp")
    return key


def _as_expectation(given: Any) -> Any:
    """An answer is an `expect` item without its `value`. A plain value, or a list of words, is short for `is`."""
    if given is None:
        return None
    checks = given if isinstance(given, dict) else {"is": given}
    for key in checks:
        require_known((key,), "key", key, ("is", "min", "max", "near", "within"))
    exact = checks.get("is")
    is_words = isinstance(exact, list) and exact and all(isinstance(each, str) for each in exact)
    if isinstance(exact, list | dict) and not is_words:
        raise ValueError("an answer is one number, one word, or a list of words of which any is right")
    return checks | {"value": "answer"}


PlainName = Annotated[str, AfterValidator(_plain_name)]
Answer = Annotated[Expectation | None, BeforeValidator(_as_expectation)]
Changes = Annotated[dict[str, Any], MAYBE_MAPPING]


def as_word(value: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).removesuffix(".")


def accepted_words(answer: Expectation) -> list[str]:
    return [as_word(each) for each in (answer.is_ if isinstance(answer.is_, list) else [answer.is_])]


class Goal(Expectation):
    goal: str
    hint: str = ""

    @model_validator(mode="after")
    def _counts_are_numbers(self) -> Self:
        if isinstance(self.is_, str) and self.is_.isdecimal() and not self.value.endswith(("stdout", "stderr")):
            self.is_ = int(self.is_)
        return self


class Task(Section):
    name: PlainName = ""
    scenario: PlainName
    may_change: Annotated[list[Annotated[str, AfterValidator(_changeable)]], MAYBE_LIST] = Field(default_factory=list)
    files: Annotated[list[PlainName], MAYBE_LIST] = Field(default_factory=list)
    set: Changes = Field(default_factory=dict)
    goals: list[Goal] = Field(min_length=1)
    no_warnings: bool = False

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if not self.may_change and not self.files:
            raise ValueError("a task needs `may_change` or `files`, or students can do nothing about it")
        self.name = self.name or self.scenario.rsplit(".", 1)[0]
        return self


class Mistake(Section):
    """A wrong answer that is common enough to have its own hint."""

    answer: Annotated[Expectation, BeforeValidator(_as_expectation)]
    hint: str


class Question(Section):
    name: PlainName
    ask: str
    unit: str = ""
    choices: Annotated[list[str], MAYBE_LIST] = Field(default_factory=list)
    answer: Answer = None
    hint: str = ""
    mistakes: Annotated[list[Mistake], MAYBE_LIST] = Field(default_factory=list)

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.name in NOT_QUESTIONS:
            raise Problem(("name",), f"answers.yaml has a key {self.name!r} of its own. Choose another name")
        self.require_offered(("answer",), self.answer)
        for index, mistake in enumerate(self.mistakes):
            self.require_offered(("mistakes", index, "answer"), mistake.answer)
        return self

    def require_offered(self, place: tuple[str | int, ...], answer: Expectation | None) -> None:
        if self.choices and answer:
            for word in accepted_words(answer):
                require_known(place, "choice", word, [as_word(each) for each in self.choices])


class Case(Section):
    set: Changes
    answers: dict[str, Answer] = Field(min_length=1)
    places: Annotated[list[str], MAYBE_LIST] = Field(default_factory=list, max_length=_MOST_CASES)

    def spelled_out(self) -> list["Case"]:
        """One case for each of `places`, with that place put in for `$place`."""
        answers = {
            name: answer and answer.model_dump(by_alias=True, exclude_none=True, exclude={"value"})
            for name, answer in self.answers.items()
        }
        text = json.dumps({"set": self.set, "answers": answers})
        copies = (json.loads(text.replace("$place", json.dumps(place)[1:-1])) for place in self.places)
        return [Case.model_validate(each) for each in copies] or [self]


class Incident(Section):
    scenario: PlainName
    cases: list[Case] = Field(min_length=1, max_length=_MOST_CASES)


class Definition(Section):
    format: Annotated[int, whole(1, FORMAT)] = FORMAT
    title: str
    tasks: Annotated[list[Task], MAYBE_LIST] = Field(default_factory=list)
    questions: Annotated[list[Question], MAYBE_LIST] = Field(default_factory=list)
    incident: Incident | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_not_newer(cls, given: Any) -> Any:
        if isinstance(version := given.get("format"), int) and version > FORMAT:
            raise Problem(("format",), f"this is format {version}, from a newer testbed. This one reads up to {FORMAT}")
        return given

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.tasks and not self.questions:
            raise ValueError("a lab needs `tasks` or `questions`")
        for section in ("tasks", "questions"):
            names = [each.name for each in getattr(self, section)]
            for index, name in enumerate(names):
                if name in names[:index]:
                    raise Problem((section, index, "name"), f"two {section} are named {name!r}")
        cases = self.incident.cases if self.incident else []
        if sum(len(case.places) or 1 for case in cases) > _MOST_CASES:
            raise Problem(("incident", "cases"), f"the limit is {_MOST_CASES} cases, counting each place")
        for index, case in enumerate(cases):
            with within("incident", "cases", index):
                self._check_case(case, cases[0])
        return self

    def _check_case(self, case: Case, first: Case) -> None:
        questions = {each.name: each for each in self.questions}
        for each in case.spelled_out():
            for name, answer in each.answers.items():
                require_known(("answers", name), "question", name, questions)
                if answer is None:
                    raise Problem(("answers", name), "the answer is missing")
                questions[name].require_offered(("answers", name), answer)
        if case.answers.keys() != first.answers.keys():
            raise Problem(("answers",), f"every case must answer the same questions: {', '.join(first.answers)}")
