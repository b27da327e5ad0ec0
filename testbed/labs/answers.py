"""A student's answers.yaml.

`form` writes the empty file from a lab's questions. `mark` judges the filled file, and gives each wrong answer a hint.
"""

import json
import re
import textwrap
import unicodedata
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.labs import files
from testbed.labs.definition import NOT_QUESTIONS, Question, accepted_words, as_word
from testbed.labs.lab import ANSWERS, Lab
from testbed.labs.verdict import AnswersVerdict, Point
from testbed.results import expect
from testbed.scenario.expectations import Expectation
from testbed.scenario.values import units
from testbed.scenario.values.fields import Problem, suggestion
from testbed.scenario.yaml_source import YamlFile

_MOST_NOTES = 10
_WRONG = "is not right"
_PREFIX_FACTORS = (1e-9, 1e-6, 1e-3, 1e3, 1e6)  # as from bytes to KB, or from ms to us


def form(lab: Lab, seed: int) -> str:
    lines = ["# Write each answer after its colon and a space.", f"lab: {json.dumps(lab.name, ensure_ascii=False)}"]
    lines += [f"seed: {seed}   # your counters came from it, so leave it as it is"] if lab.definition.incident else []
    right = lab.right_answers(seed)
    for question in lab.definition.questions:
        is_read = right[question.name] is None
        asked = [
            question.ask,
            f"One of: {', '.join(question.choices)}." if question.choices else "",
            f"In {question.unit}." if question.unit else "",
            "Your instructor reads this one. Write it on the lines below, each after two spaces." if is_read else "",
        ]
        text = " ".join(filter(None, map(str.strip, asked)))
        comment = textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)
        lines += ["", *comment, f"{question.name}: |\n  " if is_read else f"{question.name}: "]
    return "\n".join(lines) + "\n"


def lab_of(folder: Path) -> str:
    if not (folder / ANSWERS).exists():
        raise InputError(f"{folder / ANSWERS} is missing. Name the folder that `testbed lab start` made, or go into it")
    source = files.read_submitted(folder, ANSWERS)
    if not isinstance(source.data.get("lab"), str | int):
        raise source.error(Problem(("lab",), "the lab's name is missing. Put back a line like `lab: 04-incast`"))
    return str(source.data["lab"])


def mark(lab: Lab, folder: Path) -> AnswersVerdict:
    questions = lab.definition.questions
    try:
        source = files.read_submitted(folder, ANSWERS)
        seed = _seed(source) if lab.definition.incident else None
    except InputError as error:
        return AnswersVerdict([Point("The answers can be read", False, str(error))] if questions else [])
    verdict, right = AnswersVerdict([], seed=seed), lab.right_answers(seed)
    for question in questions:
        given, wanted = source.data.get(question.name), right[question.name]
        if given is None or not str(given).strip():
            verdict.points.append(Point(question.name, False, "not answered yet"))
        elif wanted is None:
            verdict.written[question.name] = str(given).strip()
            verdict.points.append(Point(question.name, True, "written, for your instructor to read"))
        else:
            verdict.points.append(_judge(question, given, wanted))
    if lab.definition.incident:
        _judge_together([point for point in verdict.points if point.subject in lab.case(seed or 0).answers])
    strangers = [key for key in source.data if key not in (*right, *NOT_QUESTIONS)][:_MOST_NOTES]
    verdict.notes = [
        str(source.error(Problem((key,), f"there is no such question. {suggestion(key[:80], right)}")))
        for key in strangers
    ]
    return verdict


def _judge_together(diagnosis: list[Point]) -> None:
    """Hides which part of a wrong diagnosis is right. Otherwise a few guesses would find the hidden fault."""
    if all(point.ok for point in diagnosis):
        return
    for point in diagnosis:
        if point.ok or point.detail.endswith(_WRONG):
            point.detail = f"{' and '.join(each.subject for each in diagnosis)} do not fit your counters together"
            point.ok, point.hint = False, ""


def _seed(source: YamlFile) -> int:
    seed = str(source.data.get("seed")).strip()
    if not seed.isdecimal() or len(seed) > 19:
        raise source.error(Problem(("seed",), "put back the number that `lab start` wrote. It is in counters/all.txt"))
    return int(seed)


def _judge(question: Question, given: Any, wanted: Expectation) -> Point:
    shown = str(given).strip()[:60]
    answer: float | str = as_word(given)
    if question.choices:
        if answer not in [as_word(each) for each in question.choices]:
            return Point(question.name, False, f"{shown!r} is not one of {', '.join(question.choices)}")
    elif not isinstance(wanted.is_, str | bool | list):
        try:
            answer = _number(str(given), question.unit)
        except ValueError:
            how = f" in {question.unit}" if question.unit else ""
            return Point(question.name, False, f"{shown!r} is not one number{how}. Write it like 12 or 12.5")
    if _matches(answer, wanted):
        return Point(question.name, True, shown)
    return Point(question.name, False, f"{shown} {_WRONG}", _hint(question, answer, wanted))


def _matches(answer: float | str, wanted: Expectation) -> bool:
    if isinstance(answer, str):
        return answer in accepted_words(wanted)
    return bool(expect.evaluate({"answer": answer}, wanted)["ok"])


def _hint(question: Question, answer: float | str, wanted: Expectation) -> str:
    """The hint for the mistake that the student seems to have made, or else the question's general hint."""
    for mistake in question.mistakes:
        if _matches(answer, mistake.answer):
            return mistake.hint
    if isinstance(answer, str):
        node, colon, peer = answer.partition(":")
        if colon and _matches(f"{peer}:{node}", wanted):
            return f"That is {node}'s end of the cable. A port is written with its own device first."
    elif question.unit and not _matches(0, wanted):  # a range that includes 0 fits any number that is scaled down
        factors = (100,) if question.unit == "%" else _PREFIX_FACTORS
        if any(_matches(answer * factor, wanted) for factor in factors):
            return f"Check the unit: the question asks for {question.unit}."
    return question.hint


def _number(text: str, unit: str) -> float:
    """Reads a number, which may be followed by the question's unit but by no other. Raises ValueError."""
    plain, suffix = (unicodedata.normalize("NFKC", each).replace("μ", "u").strip() for each in (text, unit))
    spellings = (suffix, suffix.replace("KB", "kB"), suffix.replace("b/s", "bps"), suffix.removesuffix("s"))
    plain = next((plain.removesuffix(each) for each in spellings if each and plain.endswith(each)), plain).strip()
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", plain):  # as the kit's tables print it: 1,231.5
        plain = plain.replace(",", "")
    if "%" in plain:
        raise ValueError(plain)
    return -units.parse_share(plain[1:]) if plain.startswith("-") else units.parse_share(plain)
