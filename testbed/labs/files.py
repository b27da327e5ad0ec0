"""Reading a lab's files and a student's, and saying where a problem is."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.scenario import yaml_source
from testbed.scenario.values.fields import Place, Problem


@dataclass(frozen=True)
class Source:
    label: str
    data: dict[str, Any]
    lines: dict[Place, int]

    def error(self, problem: Problem) -> InputError:
        line, dotted = yaml_source.line_of(problem.place, self.lines), ".".join(map(str, problem.place))
        return InputError(": ".join(filter(None, (f"{self.label}:{line}", dotted, str(problem)))))


def read(path: Path) -> Source:
    """Read a file of the instructor's. A student's files go through the stricter functions below."""
    try:
        return _parse(yaml_source.read_text(path), str(path))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def read_submitted(folder: Path, name: str) -> Source:
    return _parse(submitted_text(folder, name), name)


def submitted_text(folder: Path, name: str) -> str:
    """Reads only an ordinary file: a link could lead to the grader's own files, and a pipe would never end."""
    try:
        if not stat.S_ISREG(os.lstat(folder / name).st_mode):
            raise InputError(f"{name}: this is a link, or not an ordinary file. Hand in the file itself")
        return yaml_source.read_text(folder / name)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _parse(text: str, label: str) -> Source:
    try:
        data, lines = yaml_source.parse(text)
    except yaml_source.SourceError as error:
        raise InputError(f"{label}:{error.line}: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{label}:1: {'the file is empty' if data is None else 'this is not lines of `key: value`'}")
    return Source(label, data, lines)
