"""docs/keys.md: a table of keys for each section of a scenario."""

import json
from collections.abc import Iterator
from dataclasses import replace

from testbed.scenario.document import Document
from testbed.scenario.reference.keys import Key, Shape, keys_of
from testbed.scenario.traffic.sections import KINDS
from testbed.scenario.traffic.workload import Workload
from testbed.scenario.values.fields import Section

_HEAD = """\
# Keys

Every key of a [scenario](scenarios.md), which also explains the units. `testbed schema --markdown` makes this page
from the model.
"""


def page() -> str:
    top = keys_of(Document)
    parts = [_HEAD, "## Top level\n", _table([_row(name, key, is_linked=True) for name, key in top.items()])]
    for name, key in top.items():
        if section := _section_in(key.shape):
            # What a NIC shares with a switch is said once.
            said = {each.description for each in _all_keys(top["switch"].shape)} if name == "nic" else set()
            parts += [f"## `{name}`\n", _table(list(_rows(section, "", said)))]
            parts += _workload_kinds() if section is Workload else []
    return "\n".join(parts)


def values_in_words(shape: Shape) -> str:
    if shape.items:
        each = values_in_words(shape.items)
        form = "list" if each in ("text", "mapping") else f"list, each {each}"
    else:
        form = shape.plain.words if shape.plain else "mapping"
    *others, last = filter(None, [form, *(f"`{_spelled(word)}`" for word in shape.words)])
    return f"{', '.join(others)} or {last}" if others else last


def default_in_words(key: Key) -> str:
    return key.default_words or _spelled(key.default)


def _section_in(shape: Shape) -> type[Section] | None:
    return (shape.items or shape.values or shape).section


def _all_keys(shape: Shape) -> Iterator[Key]:
    if section := _section_in(shape):
        for key in keys_of(section).values():
            yield key
            yield from _all_keys(key.shape)


def _rows(section: type[Section], prefix: str, said: set[str]) -> Iterator[str]:
    first_with: dict[type[Section], str] = {}
    for name, key in keys_of(section).items():
        inner = _section_in(key.shape)
        if key.description in said:
            meaning = "As in `switch`, with the same keys." if inner else "As in `switch`."
            yield _row(prefix + name, replace(key, default_words="as the switch"), meaning)
        elif inner and first_with.setdefault(inner, name) != name:
            yield _row(prefix + name, key, meaning=f"{key.description} With the keys of `{first_with[inner]}`.")
        else:
            yield _row(prefix + name, key)
            yield from _rows(inner, f"{prefix}{name}.{'' if key.shape.section else 'N.'}", said) if inner else ()


def _workload_kinds() -> Iterator[str]:
    for section in dict.fromkeys(KINDS.values()):
        keys = keys_of(section)
        yield f"### {', '.join(f'`{kind}`' for kind in keys['kind'].shape.words)}\n"
        yield _table([_row(name, key) for name, key in keys.items() if key.owner is not Workload])


def _row(name: str, key: Key, meaning: str = "", is_linked: bool = False) -> str:
    default = "required" if key.is_required else default_in_words(key)
    shown = f"[`{name}`](#{name})" if is_linked and _section_in(key.shape) else f"`{name}`"
    return f"| {shown} | {values_in_words(key.shape)} | {default} | {meaning or key.description} |"


def _spelled(value: object) -> str:
    return "" if value is None else json.dumps(value).strip('"')


def _table(rows: list[str]) -> str:
    return "\n".join(["| Key | Values | Default | Meaning |", "|---|---|---|---|", *rows, ""])
