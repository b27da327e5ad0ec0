"""What came of a sweep: a row for each run, and one for each point with its means and intervals."""

import io
import itertools
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from testbed.results import spreadsheet, stored
from testbed.results.folder import write_json
from testbed.results.result import FORMAT, verdict
from testbed.studies.sweep import folder as folders
from testbed.studies.sweep import intervals, measures
from testbed.studies.sweep.job import Failure
from testbed.studies.sweep.plan import Plan, Trial
from testbed.system.files import write_whole

Row = dict[str, Any]
VERDICTS = ("passed", "failed", "not valid", "no result")
COUNTED = VERDICTS[:2]


def gather(plan: Plan, folder: Path, failures: dict[str, Failure]) -> Row:
    """The contents of table.json."""
    runs = [_run(trial, folder, plan.measured, failures.get(trial.name)) for trial in plan.trials]
    names = list(dict.fromkeys([*plan.measured, *(name for run in runs for name in run["measures"])]))
    points = [_point(list(own), names) for _, own in itertools.groupby(runs, lambda run: run["point"])]
    about = {"format": FORMAT, "scenario": plan.name, "set": plan.grid.fixed, "vary": plan.grid.varied}
    return about | {"measures": names, "points": points, "runs": runs}


def write(table: Row, folder: Path) -> None:
    write_json(folder / "table.json", table)
    for name, rows in (("table.csv", map(_point_row, table["points"])), ("runs.csv", map(_run_row, table["runs"]))):
        text = io.StringIO()
        spreadsheet.write(text, list(rows))
        write_whole(folder / name, text.getvalue())


def is_telling(table: Row, name: str) -> bool:
    """Whether the measure is ever anything but 0."""
    return any(point["measures"][name]["mean"] for point in table["points"])


def shown(estimate: Row, runs: int, plus_minus: str = "±") -> str:
    """To the digits that the interval supports. It says so if some of the runs gave no value."""
    mean, half_width = estimate["mean"], estimate["ci95"]
    if mean is None:
        return "-"
    scale = half_width or abs(mean) / 10
    decimals = next((places for places in range(6) if scale >= 10 ** (1 - places)), 6) if scale else 0
    if not half_width and mean == round(mean):
        decimals = 0
    interval = "" if half_width is None else f" {plus_minus} {half_width:,.{decimals}f}"
    count = f" (n={estimate['n']})" if estimate["n"] < runs else ""
    return f"{mean:,.{decimals}f}{interval}{count}"


def _run(trial: Trial, folder: Path, measured: list[str], failure: Failure | None) -> Row:
    where = folders.of_run(folder, trial)
    row = {"point": trial.number, "settings": trial.point, "seed": trial.seed, "folder": str(where.relative_to(folder))}
    if not (result := folders.finished(folder, trial)):
        problem = failure.message if failure else "its folder is incomplete"
        return row | {"verdict": "no result", "problems": [problem], "measures": {}}
    with stored.trusting(where):
        taken = measures.take(result.data, measured)
        return row | {"verdict": verdict(result), "problems": result.problems, "measures": taken}


def _point(runs: list[Row], names: list[str]) -> Row:
    verdicts = Counter(run["verdict"] for run in runs)
    valid = [run["measures"] for run in runs if run["verdict"] in COUNTED]
    samples = {name: [each[name] for each in valid if each.get(name) is not None] for name in names}
    return {
        "point": runs[0]["point"],
        "settings": runs[0]["settings"],
        "runs": len(runs),
        **{word.replace(" ", "_"): verdicts[word] for word in VERDICTS},
        "measures": {name: asdict(intervals.estimate(sample)) for name, sample in samples.items()},
    }


def _point_row(point: Row) -> Row:
    parts = (("", "mean"), (" ci95", "ci95"), (" n", "n"))
    return _flat(point) | {name + tail: each[key] for name, each in point["measures"].items() for tail, key in parts}


def _run_row(run: Row) -> Row:
    return {**_flat(run), "problems": "\n".join(run["problems"]), **run["measures"]}


def _flat(row: Row) -> Row:
    """A varied key may also be a measure, as flows.a.bytes is."""
    settings = {f"set {key}" if key in row["measures"] else key: value for key, value in row["settings"].items()}
    rest = {key: value for key, value in row.items() if key not in ("settings", "measures")}
    return {"point": row["point"]} | settings | rest
