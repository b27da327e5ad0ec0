"""Loading a scenario: find it, read it, apply changes, and say where any problem is."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from testbed import _read_topo
from testbed.errors import InputError
from testbed.paths import DATA, PACKAGE
from testbed.scenario import mistakes, yaml_source
from testbed.scenario.changed_paths import from_working_folder
from testbed.scenario.faults import MOST_FAULTS
from testbed.scenario.mininet import Topo, TopoReader, expansion
from testbed.scenario.mistakes.mistake import Mistake
from testbed.scenario.plugins import choice
from testbed.scenario.resolved import Resolved, resolve
from testbed.scenario.spelling import spelled_out
from testbed.scenario.traffic.flows import MOST_QUEUE_PAIRS
from testbed.scenario.values.fields import Place, Problem, suggestion
from testbed.scenario.values.validation import within
from testbed.scenario.yaml_source import YamlFile

Source = str | os.PathLike[str] | Mapping[str, Any] | Topo


class Scenario:
    """A checked scenario, as `testbed.load` returns it."""

    def __init__(
        self,
        name: str,
        resolved: Resolved,
        left_out: Sequence[str] = (),
        file: YamlFile | None = None,
        changed: Collection[Place] = (),
    ) -> None:
        self.name = name
        self._resolved = resolved
        self._left_out = left_out
        self._file, self._changed = file or YamlFile("scenario", {}), changed

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """What in its settings will harm its traffic, although the scenario is valid."""
        return mistakes.find(self._resolved, self._file, self._changed)

    @property
    def warnings(self) -> list[str]:
        """What of a Mininet topology or a trace was left out, and each of `mistakes` as text."""
        return [*self._left_out, *self._resolved.traffic.warnings, *map(str, self.mistakes)]

    def to_dict(self) -> dict[str, Any]:
        """The scenario with every default spelled out."""
        return spelled_out(self._resolved)


def resolved(scenario: Scenario) -> Resolved:
    """The kit's own view of a scenario, which is not part of the public surface."""
    return scenario._resolved


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "topologies").glob("*.yaml"))}


def load(source: Source, *, seed: int | None = None, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Read and check a file, a bundled scenario's name, a mapping, or a Mininet `Topo`. Raises InputError.

    `changes` maps keys such as "switch.pfc.xoff" or "flows.a.bytes" to new values. A scenario that names a Mininet
    file runs it in the guest, which can raise MachineError.
    """
    return load_beside(Path(), source, seed, changes)


def load_stored(path: Path) -> Resolved:
    """A run folder's scenario. It holds its graph, so opening a run never runs anybody's code."""

    def refuse(_: object) -> NoReturn:
        raise ValueError("a stored run holds its graph, and never a Mininet topology")

    return resolved(load_beside(Path(), path, None, None, refuse, is_stored=True))


def load_beside(
    folder: Path,
    source: Source,
    seed: int | None,
    changes: Mapping[str, Any] | None,
    read_topo: TopoReader = _read_topo,
    is_stored: bool = False,
) -> Scenario:
    """`folder` is where a mapping's files are. A stored run opens without the folders and containers that it used."""
    if isinstance(source, Topo):
        source = {"topology": source}
    if isinstance(source, Mapping):
        path, file = folder / "scenario", YamlFile("scenario", source)
    else:
        path = _find(os.fspath(source))
        file = _read(path, os.fspath(source) if path == Path(source) else str(path))
    written, topo = expansion.take_topo(file.data)
    # A copy, with text for keys, in which nothing is shared: a change must not reach through a YAML alias.
    written = plain(written)
    changes = {key: plain(value) for key, value in (changes or {}).items()}
    if path.parent == DATA / "topologies" or path.is_relative_to(PACKAGE):
        changes = {key: from_working_folder(key, value) for key, value in changes.items()}
    changed = {_change(written, key, value): key for key, value in changes.items()}
    if seed is not None:
        changed[_change(written, "seed", seed)] = "seed"
    try:
        left_out = expansion.expand(written, path.parent, topo, read_topo)
        scenario = resolve(written, path.parent.absolute(), changed)
        if not is_stored:
            with within("setup"):
                scenario.document.setup.check_volumes(scenario.folder)
    except Problem as problem:
        raise _explain(problem, file, changed) from None
    scenario = replace(scenario, file=None if isinstance(source, Mapping) else path)
    return Scenario(path.stem, scenario, left_out, file, changed)


def plain(data: Any) -> Any:
    try:
        return json.loads(json.dumps(data, default=lambda odd: dict(odd) if isinstance(odd, Mapping) else str(odd)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"scenario: this is not plain data: {error}") from None


def _find(name: str) -> Path:
    path = Path(name)
    if os.path.lexists(path):
        return path
    if name.removesuffix(".yaml") in bundled() and not path.suffix:
        return bundled()[name]
    neighbours = [str(each) for each in path.parent.glob("*.y*ml")] if os.access(path.parent, os.R_OK) else []
    hint = suggestion(name, [*sorted(neighbours), *bundled()])
    raise InputError(
        f"{name}: no such file. {hint if hint.startswith('Did') else '`testbed list` shows the bundled scenarios.'}"
    )


def _read(path: Path, label: str) -> YamlFile:
    file = yaml_source.read(path, label, most_items={"flows": MOST_QUEUE_PAIRS, "faults": MOST_FAULTS})
    if not isinstance(file.data, dict):
        cause = "the file is empty" if file.data is None else "this is not a mapping of keys to values"
        raise InputError(f"{label}:1: {cause}. A scenario starts like `topology: {{leaves: 2}}`")
    return file


def _change(written: dict[str, Any], key: str, value: Any) -> Place:
    """Set a dotted key, and return its place. An item of a list goes by its name or its number from 0."""
    place: list[str | int] = []
    holder: Any = written
    names = key.split(".")
    for depth, name in enumerate(names, 1):
        step: Any = _item_number(holder, name, key) if isinstance(holder, list) else name
        place.append(step)
        inner = holder[step] if isinstance(holder, list) else holder.get(step)
        if depth == len(names):
            holder[step] = value
        elif name in choice.ROLES:
            holder[step] = choice.as_mapping(inner)
        elif not isinstance(inner, dict | list):
            holder[step] = {"preset": inner} if name == "dcqcn" and inner else {}
        holder = holder[step]
    return tuple(place)


def _item_number(items: list[Any], name: str, key: str) -> int:
    numbers = {str(number): number for number in range(len(items))}
    named = {str(item["name"]): n for n, item in enumerate(items) if isinstance(item, dict) and "name" in item}
    if name not in named | numbers:
        raise InputError(f"--set {key}: there is no item {name!r}. {suggestion(name, named or numbers)}")
    return (numbers | named)[name]


def _explain(problem: Problem, file: YamlFile, changed: dict[Place, str]) -> InputError:
    place = problem.place
    for changed_place, key in changed.items():
        if (
            place
            and place[: len(changed_place)] == changed_place[: len(place)]
            and (len(place) >= len(changed_place) or place not in file.lines)
        ):
            return InputError(f"--seed: {problem}" if key == "seed" else f"--set {key}: {problem}")
    return file.error(problem)
