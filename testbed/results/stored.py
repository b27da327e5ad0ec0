"""The parts of a run folder beside result.json, whichever release wrote them."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.results import routes
from testbed.results.series import COLUMNS
from testbed.scenario.loading import load, resolved
from testbed.scenario.resolved import Resolved
from testbed.scenario.values.clock import US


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
    return resolved(load(scenario_path(folder)))


def with_routes(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The first release stored no routes. They are then those that its scenario had at that time."""
    if "routes" in data:
        return data
    ran = scenario(folder)
    last = ran.fault_plan.routes_at(data["duration_us"] * US)
    return data | {"routes": routes.section(ran.graph, lambda switch, host: last.get((switch, host), []))}


def line_counts(folder: Path) -> dict[str, int]:
    """For run.json, so that a copy that was cut short is not taken for a short run."""
    paths = [folder / "scenario.yaml", *sorted(folder.glob("series/*.csv"))]
    return {path.relative_to(folder).as_posix(): _lines(path) for path in paths if path.is_file()}


def series_path(folder: Path, name: str) -> Path | None:
    """None for a series that the run's release did not yet record."""
    file = f"series/{name}.csv"
    if not (folder / file).is_file():
        if name == "psn" and file not in _recorded_lines(folder):
            return None
        raise InputError(f"{folder / file} is missing, so this run folder is incomplete")
    _require_whole(folder, file)
    return folder / file


def series(folder: Path, name: str) -> Iterator[tuple[float, str, list[float]]]:
    """Each row's time, name and numbers. Columns that the run's release did not yet have are 0."""
    if not (path := series_path(folder, name)):
        return
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.reader(file)
        try:
            heading = next(reader, [])
            known = min(len(heading), len(COLUMNS[name]))
            if known < 3 or tuple(heading[:known]) != COLUMNS[name][:known]:
                raise ValueError("these are not the columns that a run writes")
            padding = [0.0] * (len(COLUMNS[name]) - known)
            for row in filter(None, reader):
                if len(row) != len(heading):
                    raise ValueError(f"it has {len(row)} of {len(heading)} columns")
                yield float(row[0]), row[1], [*map(float, row[2:known]), *padding]
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path}:{max(1, reader.line_num)}: this is damaged or cut short: {error}") from None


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
