"""Walks the schema: each key is changed in a real run, and what was measured must change with it.

`python -m benchmarks.soak.keys PATTERN...` walks only the keys that match, such as "nic.*".
"""

import fnmatch
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.soak.key_cases import CASES, FILES, Case, Written
from benchmarks.soak.outcome import Outcome
from testbed.errors import InputError
from testbed.experiment.run import Run
from testbed.results.result import Result
from testbed.scenario.document import Document
from testbed.scenario.loading import Scenario, load_beside
from testbed.scenario.reference.keys import Shape, keys_of
from testbed.scenario.result_types import printed_figures
from testbed.scenario.traffic.sections import KINDS
from testbed.scenario.traffic.workload import Workload

# These repeat a setting, so they would change even if the setting did nothing.
_ECHOES = {"name", "from", "to", "bytes", "dscp", "lossless", "headroom_bytes", "threshold_at_peak", "size_bytes"}


def _without_echoes(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_echoes(value) for key, value in data.items() if key not in _ECHOES}
    return [_without_echoes(each) for each in data] if isinstance(data, list) else data


def _picked(rows: Iterable[dict[str, Any]], *keys: str) -> list[list[Any]]:
    return [[row.get(key) for key in keys] for row in rows]


# A program takes longer when its arguments are longer. So the views for programs leave out all exact times.
VIEWS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "traffic": lambda data: _without_echoes([data[part] for part in ("flows", "ports", "queues", "hosts", "pools")]),
    "frames": lambda data: [
        _picked(data["commands"], "status"),
        _picked(data["ports"].values(), "tx_roce_bytes"),
        {
            port: {n: each["tx_bytes"] for n, each in queues.items() if n != "0"}
            for port, queues in data["queues"].items()
        },
    ],
    "rxe_packets": lambda data: _picked(data["hosts"].values(), "sent_pkts"),
    "output": lambda data: _picked(data["commands"], "status", "stdout"),
    "figures": lambda data: [printed_figures(each) for each in data["commands"]],
    "statuses": lambda data: _picked(data["commands"], "status"),
    "starts": lambda data: [round(each["start_us"], -3) for each in (data["flows"] or data["commands"])[:1]],
    "names": lambda data: _picked(data["flows"] + data["commands"], "name"),
    "verdicts": lambda data: _picked(data["expect"], "ok"),
}


def schema_keys(shape: Shape = Shape(section=Document), path: str = "") -> Iterator[str]:  # noqa: B008 - never changed
    """Each key that takes a value, written as in key_cases.py. A section does if it may also be a word."""
    if path == "workloads":
        yield "workloads.0.kind"
        for kind, section in KINDS.items():
            assert issubclass(section, Workload)
            yield from (f"workloads.{kind}.{name}" for name in keys_of(section) if name != "kind")
    elif shape.section:
        yield from [path] if shape.words else []
        for name, key in keys_of(shape.section).items():
            yield from schema_keys(key.shape, f"{path}.{name}".lstrip("."))
    elif shape.items and shape.items.section:
        yield from schema_keys(shape.items, f"{path}.0")
    elif shape.values and shape.values.section:
        yield from schema_keys(shape.values, f"{path}.3")
    else:
        yield path


class Walk:
    """Runs in `folder`. Each base scenario runs once."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._results = folder, dict[str, Result]()
        for name, text in FILES.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)

    def load(self, base: Written, changes: Written) -> Scenario:
        return load_beside(self._folder, base, None, changes)

    def acts(self, key: str, case: Case) -> bool:
        before, after = (self._seen(case, changes) for changes in ({}, case.changes(key)))
        return bool(before != after)

    def _seen(self, case: Case, changes: Written) -> Any:
        if (identity := json.dumps([case.base, changes])) not in self._results:
            run = Run(self.load(case.base, changes), "guest", None, with_report=False)
            self._results[identity] = run.execute(self._folder / f"run-{len(self._results)}", overwrite=True)
        result = self._results[identity]
        if not result.data["valid"]:
            raise InputError(f"the run is not valid: {result.data['invalid_because']}")
        if case.view in VIEWS:
            return VIEWS[case.view](result.data)
        return (result.folder / case.view).read_bytes() if (result.folder / case.view).exists() else None


def soak(folder: Path, patterns: Iterable[str] = ("*",)) -> Outcome:
    walk, outcome = Walk(folder), Outcome()
    chosen = {key: case for key, case in CASES.items() if any(fnmatch.fnmatch(key, each) for each in patterns)}
    for key, case in chosen.items():
        try:
            outcome.note(key, [] if walk.acts(key, case) else [f"{case.value!r} changed nothing"])
        except InputError as error:
            outcome.note(key, [str(error)])
    # The control. It shows that a view does not differ between any two runs.
    for view, case in {case.view: case for case in reversed(chosen.values())}.items():
        differs = walk.acts("description", Case(case.base, "another", view))
        outcome.note(f"the control of {view}", ["a new description changed it"] if differs else [])
    outcome.summary = f"{len(chosen)} keys"
    return outcome


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(bool(soak(Path(scratch), sys.argv[1:] or ["*"]).faults))
