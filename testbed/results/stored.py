"""The parts of a run folder beside result.json."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import TextIO, TypeVar

from testbed.errors import InputError
from testbed.results import migration
from testbed.results.series import COLUMNS
from testbed.scenario.loading import load_stored
from testbed.scenario.resolved import Resolved

T = TypeVar("T")


@contextmanager
def trusting(*folders: Path) -> Iterator[None]:
    """For code that takes a result's layout for granted, which an edited or damaged one may not have."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"the run in {' or '.join(map(str, folders))} is damaged: {cause}") from error


def scenario_path(folder: Path) -> Path:
    if not (path := folder / "scenario.yaml").is_file():
        raise InputError(f"{path} is missing, so this run folder is incomplete")
    _require_whole(folder, "scenario.yaml")
    return path


def scenario(folder: Path) -> Resolved:
    return load_stored(scenario_path(folder))


def line_counts(folder: Path) -> dict[str, int]:
    """For run.json, so that a copy that was cut short is not taken for a short run."""
    paths = [folder / "scenario.yaml", *sorted(folder.glob("series/*.csv"))]
    return {path.relative_to(folder).as_posix(): _lines(path) for path in paths if path.is_file()}


@contextmanager
def open_series(folder: Path, name: str) -> Iterator[TextIO]:
    """With today's columns, whichever release wrote it."""
    path = folder / (file := f"series/{name}.csv")
    if not path.is_file():
        if name not in migration.LATER_SERIES or file in _recorded_lines(folder):
            raise InputError(f"{path} is missing, so this run folder is incomplete")
        yield io.StringIO(migration.series(name, ""))
        return
    _require_whole(folder, file)
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as text:
        heading = tuple(next(csv.reader(text), []))
        if len(heading) < 3 or heading != COLUMNS[name][: len(heading)]:
            raise InputError(f"{path}:1: this is damaged: these are not the columns that a run writes")
        text.seek(0)
        yield text if heading == COLUMNS[name] else io.StringIO(migration.series(name, text.read()))


def series(folder: Path, name: str) -> Iterator[tuple[float, str, list[float]]]:
    """Each row's time, name and numbers. An empty cell is 0."""
    return _rows(folder, name, lambda row: (_number(row[0]), row[1], list(map(_number, row[2:]))))


def columns(folder: Path, name: str, *wanted: str) -> Iterator[tuple[float, ...]]:
    """Two or more of each row's numbers."""
    cells = itemgetter(*map(COLUMNS[name].index, wanted))
    return _rows(folder, name, lambda row: tuple(map(_number, cells(row))))


def values(folder: Path) -> Iterator[tuple[float, str, str, float]]:
    """The time, the flow, the name and the value of each row of series/values.csv."""
    return _rows(folder, "values", lambda row: (float(row[0]), row[1], row[3], float(row[4])))


@lru_cache(1 << 16)
def _number(cell: str) -> float:
    """Most cells repeat, and looking one up is quicker than reading it."""
    return float(cell or 0)


def _rows(folder: Path, name: str, read: Callable[[list[str]], T]) -> Iterator[T]:
    with open_series(folder, name) as file:
        reader = csv.reader(file)
        try:
            heading = next(reader)
            for row in filter(None, reader):
                if len(row) != len(heading):
                    raise ValueError(f"it has {len(row)} of {len(heading)} columns")
                yield read(row)
        except (ValueError, csv.Error) as error:
            place = f"{folder / 'series' / name}.csv:{reader.line_num}"
            raise InputError(f"{place}: this is damaged or cut short: {error}") from None


def _lines(path: Path) -> int:
    """Not bytes, which git or an editor may change with the line ends."""
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def _recorded_lines(folder: Path) -> dict[str, int]:
    try:
        return {name: int(lines) for name, lines in json.loads((folder / "run.json").read_bytes())["lines"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _require_whole(folder: Path, file: str) -> None:
    if (found := _lines(folder / file)) < (written := _recorded_lines(folder).get(file, 0)):
        raise InputError(f"{folder / file} is cut short: it has {found:,} of the {written:,} lines that the run wrote")
