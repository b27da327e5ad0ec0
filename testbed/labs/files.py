"""Reading a lab's files and a student's, and saying where a problem is."""

import os
import stat
from pathlib import Path

from testbed.errors import InputError
from testbed.scenario import yaml_source
from testbed.scenario.yaml_source import YamlFile


def read(path: Path) -> YamlFile:
    """Read a file of the instructor's. A student's files go through the stricter functions below."""
    return _mapping(yaml_source.read(path))


def read_submitted(folder: Path, name: str) -> YamlFile:
    return _mapping(yaml_source.read(_ordinary_file(folder, name), name))


def submitted_text(folder: Path, name: str) -> str:
    try:
        return yaml_source.read_text(_ordinary_file(folder, name))
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _ordinary_file(folder: Path, name: str) -> Path:
    """A link could lead to the grader's own files, and a pipe would never end."""
    try:
        if not stat.S_ISREG(os.lstat(folder / name).st_mode):
            raise InputError(f"{name}: this is a link, or not an ordinary file. Hand in the file itself")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    return folder / name


def _mapping(source: YamlFile) -> YamlFile:
    if not isinstance(source.data, dict):
        cause = "the file is empty" if source.data is None else "this is not lines of `key: value`"
        raise InputError(f"{source.label}:1: {cause}")
    return source
