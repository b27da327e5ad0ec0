"""Describes every key of a scenario, by inspecting the pydantic classes that check it.

The JSON Schema, docs/keys.md and shell completion are made from these descriptions. Loading a scenario needs none.
"""

import ast
import functools
import inspect
import sys
from dataclasses import dataclass, field, replace
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from testbed.scenario.devices.dcqcn import Dcqcn
from testbed.scenario.devices.nic import Nic
from testbed.scenario.document import Document
from testbed.scenario.plugins import choice
from testbed.scenario.traffic.sections import KINDS
from testbed.scenario.traffic.workload import Workload
from testbed.scenario.values.fields import READ_SWITCHED, Choice, Marks, OrFalse, OrWord, Range, Section, Written

# These keys are listed last, where people write them. A class would list its inherited fields first.
_LATE_AT_THE_TOP = ("flows", "workloads", "commands", "limit", "slowdown", "sample", "capture", "fct_offset", "expect")
_LATE = ("unequal", "dcbx", "deadline", "timeout", "retries", "max_in_flight", "ack_every")
_PLAIN = {
    str: Written("text", type=["string", "number"]),
    bool: Written("true or false", type="boolean"),
    float: Written("number", type="number"),
}


@dataclass
class Shape:
    """What a value may be. One of the first four fields is set. `plain` is empty if only `words` are allowed."""

    plain: Written | None = None
    section: type[Section] | None = None
    items: "Shape | None" = None
    values: "Shape | None" = None  # of a mapping, whose keys are the user's or `numbered`
    numbered: range | None = None
    words: list[str | bool] = field(default_factory=list)  # allowed in place of such a value
    auto: str | None = None  # the word that lets the kit choose the value


@dataclass(frozen=True)
class Key:
    name: str
    owner: type[Section]
    description: str
    shape: Shape
    is_required: bool
    takes_null: bool
    default: Any  # as a scenario would write it, or None
    default_words: str  # what follows "Default:" in the description, if anything


@functools.cache
def keys_of(section: type[Section]) -> dict[str, Key]:
    keys = [_key(section, name, info) for name, info in section.model_fields.items()]
    late = _LATE_AT_THE_TOP if section is Document else _LATE
    keys.sort(key=lambda key: late.index(key.name) if key.name in late else -1)
    return {key.name: key for key in keys}


def _key(section: type[Section], name: str, info: FieldInfo) -> Key:
    owner = next(each for each in section.__mro__ if name in inspect.get_annotations(each))
    docstring = _descriptions(owner.__module__).get((owner.__name__, name), "")
    description, _, default_words = docstring.partition(" Default: ")
    shape = _shape(info.annotation, info.metadata)
    if section is Document and name == "nic":  # it is checked only after it has inherited from `switch`
        shape = Shape(section=Nic)
    if name == "dcqcn":
        shape = replace(shape, words=keys_of(Dcqcn)["preset"].shape.words)
    if name in choice.ROLES:
        shape = replace(shape, words=["none", *choice.bundled(name)])
    if name == "kind":
        shape = Shape(Written(""), words=[kind for kind, each in KINDS.items() if issubclass(each, section)])
    is_required = info.is_required() and section is not Dcqcn
    default = None if default_words or info.default_factory or info.is_required() else _as_written(info, shape)
    takes_null = info.default is None and False not in shape.words
    words = default_words.removesuffix(".") or ("the preset's" if section is Dcqcn else "")
    return Key(info.alias or name, owner, description, shape, is_required, takes_null, default, words)


@functools.cache
def _descriptions(module: str) -> dict[tuple[str, str], str]:
    """The docstring under each field. pydantic could collect it, but would do so for every scenario that is loaded."""
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    classes = (each for each in tree.body if isinstance(each, ast.ClassDef))
    return {
        (each.name, ast.unparse(above.target)): " ".join(str(below.value.value).split())
        for each in classes
        for above, below in pairwise(each.body)
        if isinstance(above, ast.AnnAssign) and isinstance(below, ast.Expr) and isinstance(below.value, ast.Constant)
    }


def _as_written(info: FieldInfo, shape: Shape) -> Any:
    if info.default is None:
        return False if False in shape.words else shape.auto
    if isinstance(info.default, bool | str) or not info.default:
        return None if info.default == "" else info.default
    return TypeAdapter(info.rebuild_annotation()).dump_python(info.default)


def _shape(annotation: Any, marks: list[Any]) -> Shape:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shape(inner[0], [*inner[1:], *marks])
    if origin in (Union, UnionType) and len(rest := set(inner) - {NoneType, Literal[False]}) == 1:
        return _shape(rest.pop(), marks)
    marks = [each for mark in marks for each in (mark if isinstance(mark, Marks) else [mark])]
    checks = [getattr(getattr(mark, "func", None), "__self__", mark) for mark in marks]
    shape = _shape_without_words(annotation, checks)
    for check in checks:
        if isinstance(check, OrWord):
            shape.words, shape.auto = [*shape.words, check.word], check.word
        elif isinstance(check, OrFalse) or check is READ_SWITCHED:
            shape.words = [True, False]
    return shape


def _shape_without_words(annotation: Any, checks: list[Any]) -> Shape:
    for check in reversed(checks):
        if isinstance(check, Written):
            return Shape(check)
        if isinstance(check, Choice):
            return Shape(Written(""), words=list(check.words))
        if isinstance(check, Range):
            return Shape(_ranged(check))
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is list:
        return Shape(items=_shape(inner[0], []))
    if origin is dict:
        numbers = _shape(inner[0], []).plain
        most = numbers.schema.get("maximum") if numbers else None
        return Shape(values=_shape(inner[1], []), numbered=range(most + 1) if most else None)
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return Shape(section=annotation)
    return Shape(_PLAIN.get(annotation, Written("anything")))


def _ranged(check: Range) -> Written:
    if check.kind == "whole number":
        most = "2^63 - 1" if check.most == 2**63 - 1 else check.most
        words = f"{check.least} to {most}" if most != check.least else str(most)
        return Written(words, type="integer", minimum=check.least, maximum=check.most)
    # The units are many, and `testbed validate` explains a wrong one better than a pattern could.
    return Written(f"{check.kind}, {check.least} to {check.most}", type=["string", "number"], pattern=r"^\+?[0-9.]")


def workload_keys(kind: object) -> dict[str, Key]:
    return keys_of(KINDS.get(str(kind), Workload))
