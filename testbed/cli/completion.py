"""What the shell offers for a scenario's name and for `--set`. It must never fail, or print anything else."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from testbed.errors import InputError
from testbed.paths import DATA

if TYPE_CHECKING:
    from testbed.scenario.reference.keys import Key, Shape


def bundled_names(incomplete: str) -> list[str]:
    """Avoids the scenario classes, which take a noticeable time to import."""
    return sorted(path.stem for path in (DATA / "topologies").glob("*.yaml") if path.stem.startswith(incomplete))


def scenarios(incomplete: str) -> list[str]:
    """A shell completes file names by itself only if it is offered nothing. So bundled names come with the files."""
    if not (names := bundled_names(incomplete)):
        return []
    with suppress(OSError):
        for path in sorted(Path().iterdir()):
            if path.name.startswith(incomplete) and path.name[0] != ".":
                names += [f"{path}/"] if path.is_dir() else [str(path)] * (path.suffix in (".yaml", ".yml", ".json"))
    return names


def settings(context: typer.Context, incomplete: str) -> list[str]:
    """The keys at the depth that has been typed, and the values of a key once it is the only one."""
    from testbed.scenario.document import Document
    from testbed.scenario.reference.keys import Shape

    typed, has_value, _ = incomplete.partition("=")
    *above, last = typed.split(".")
    shape, data = Shape(section=Document), _named_scenario(context)
    for name in above:
        if not (step := {each[0]: each for each in _children(shape, data)}.get(name)):
            return []
        _, shape, data, _ = step
    prefix = "".join(f"{name}." for name in above)
    found = [each for each in _children(shape, data) if each[0] == last or (each[0].startswith(last) and not has_value)]
    if len(found) != 1:
        return [prefix + name for name, *_ in found]
    # Shells end a lone offer with a space, which would cut the setting short. So there are always several.
    name, shape, data, key = found[0]
    values = [*shape.words, *([key.default] if key and key.default is not None else [])]
    offers = [f"={str(value).lower() if isinstance(value, bool) else value}" for value in values]
    offers += [f".{inner}" for inner, *_ in _children(shape, data)]
    offers = list(dict.fromkeys(offers))
    offers += [] if len(offers) > 1 or has_value else ["=", "=..."][: 2 - len(offers)]
    return [prefix + name + offer for offer in offers]


def _named_scenario(context: typer.Context) -> dict[str, Any]:
    """The scenario on the command line, from which the names of flows, workloads and commands are offered."""
    import testbed

    with suppress(InputError):
        if name := context.params.get("scenario") or next(iter(context.args), None):
            return testbed.load(name).to_dict()
    return {}


def _children(shape: "Shape", data: Any) -> Iterator[tuple[str, "Shape", Any, "Key | None"]]:
    from testbed.scenario.reference.keys import keys_of, workload_keys
    from testbed.scenario.traffic.workload import Workload

    mapping = {str(name): value for name, value in data.items()} if isinstance(data, dict) else {}
    if shape.section:
        keys = workload_keys(mapping.get("kind")) if shape.section is Workload else keys_of(shape.section)
        yield from ((name, key.shape, mapping.get(name), key) for name, key in keys.items())
    elif shape.values and shape.numbered:
        yield from ((str(number), shape.values, None, None) for number in shape.numbered)
    elif shape.items and shape.items.section and isinstance(data, list):
        for number, item in enumerate(data):
            name = str(item.get("name", ""))
            yield name if name.replace("-", "_").isidentifier() else str(number), shape.items, item, None
