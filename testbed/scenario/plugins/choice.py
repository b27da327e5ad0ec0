"""The values of `nic.congestion_control` and `nic.load_balancer`: a name, a file, or either with parameters."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import PlainSerializer, PlainValidator

from testbed.paths import DATA
from testbed.scenario.values.fields import Marks, Problem, Written, suggestion

CONTROL, BALANCER = ROLES = ("congestion_control", "load_balancer")
_FOLDERS = {CONTROL: "congestion", BALANCER: "balancers"}


@functools.cache
def bundled(role: str) -> dict[str, Path]:
    """The kit's own plug-ins for one of the two keys, by name."""
    return {path.stem: path for path in sorted((DATA / "bpf" / _FOLDERS[role]).glob("*.c"))}


@dataclass(frozen=True)
class Choice:
    name: str
    """A bundled plug-in, `none`, or a user's file as the scenario names it."""
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def is_file(self) -> bool:
        return _names_a_file(self.name)

    def as_written(self) -> Any:
        return as_mapping(self.name) | self.parameters if self.parameters else self.name


NONE = Choice("none")


def _names_a_file(text: str) -> bool:
    return text.lower().endswith(".c")


def as_mapping(written: Any) -> dict[str, Any]:
    """The long form, to which parameters can be added."""
    if isinstance(written, dict):
        return written
    return {} if written is None else {"file" if _names_a_file(str(written)) else "name": written}


def overlaid(base: Any, change: Any) -> Any:
    """Parameters alone go over those of the plug-in in `base`. A name or a file starts afresh."""
    if isinstance(change, dict) and not {"name", "file"} & change.keys():
        return as_mapping(base) | change
    return change


def read_choice(role: str, usual: str, written: Any) -> Choice:
    """Raises ValueError. Parameters without a name are those of `usual`."""
    if isinstance(written, Choice):
        return written
    if not isinstance(written, str | dict):
        raise ValueError("it must be a name, a file such as ./mine.c, or a mapping such as {file: ./mine.c, gain: 0.5}")
    parameters = dict(as_mapping(written))
    if "file" in parameters:
        if "name" in parameters:
            raise Problem(("name",), "give the `name` of a bundled plug-in or your own `file`, and not both")
        if not _names_a_file(file := str(parameters.pop("file"))):
            raise Problem(("file",), f"a plug-in is a C file, and {file!r} does not end in .c")
        return Choice(file, parameters)
    given, known = parameters.pop("name", usual), ["none", *bundled(role)]
    if (name := str(given).strip().lower()) not in known:
        hint = "Your own plug-in's name must end in .c" if {"/", "."} & set(name) else suggestion(given, known)
        raise ValueError(f"{given!r} is not known. {hint}")
    if name == "none" and parameters:
        raise Problem((next(iter(parameters)),), "`none` has no parameters. Name a plug-in that has this one")
    return Choice(name, parameters)


def plugin_choice(role: str, usual: str) -> Marks:
    """The annotations of a field that holds a Choice."""
    return Marks(
        PlainValidator(lambda written: read_choice(role, usual, written)),
        PlainSerializer(Choice.as_written),
        Written("a file, or a mapping with parameters", type=["string", "object"], pattern=r"\.c$"),
    )
