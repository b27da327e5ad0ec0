"""Reads YAML into plain data, keeping the line of every key for error messages, and writes it back.

The parser gets a file exactly as it was saved. A number becomes one only if it would be written the same way again, so
`1.10` stays text until a key that wants a number reads it.
"""

import io
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from testbed.errors import InputError
from testbed.scenario.values.fields import Place, Problem

MOST_BYTES, MOST_VALUES, MOST_DEPTH = 8 << 20, 400_000, 16
_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?(e[-+]\d\d)?", re.ASCII)
# Word processors and web pages put these in the place of plain quotes and spaces.
_LOOKALIKE = re.compile("[\xa0\u202f\u200b\ufeff\u2018\u2019\u201c\u201d]")
_KEY_WITHOUT_SPACE = re.compile(r"^\ufeff? *\w+:[\xa0\u202f]", re.MULTILINE)
_BLANKS = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class YamlFile:
    """A file that has been read."""

    label: str
    data: Any
    lines: dict[Place, int] = field(default_factory=dict)
    text: str = ""

    def line_at(self, place: Place) -> int | None:
        """The line of the nearest key at or above the place."""
        by_text = {tuple(map(str, each)): line for each, line in self.lines.items()}
        steps = tuple(map(str, place))
        return next(filter(None, (by_text.get(steps[:length]) for length in range(len(steps), -1, -1))), None)

    def error(self, problem: Problem) -> InputError:
        cause = ": ".join(filter(None, (".".join(map(str, problem.place)), str(problem))))
        return _refusal(self.label, self.text, self.line_at(problem.place), cause)


def read(path: Path, label: str = "", most_items: Mapping[str, int] | None = None) -> YamlFile:
    """`most_items` limits the lists at the top level, so that a far longer one is refused early. Raises InputError."""
    try:
        return parse(_read_bytes(path, MOST_BYTES), label or str(path), most_items)
    except ValueError as error:
        raise InputError(f"{label or path}: {error}") from None


def read_text(path: Path, most_bytes: int = 1 << 20) -> str:
    """A file that is not YAML. Raises ValueError with the cause."""
    content = _read_bytes(path, most_bytes)
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8 text. Save the file as UTF-8") from None


def parse(content: str | bytes, label: str, most_items: Mapping[str, int] | None = None) -> YamlFile:
    """Keys are always text. Raises InputError."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _TabTolerantScanner
    builder = _Builder(yaml, content, most_items or {})
    try:
        return YamlFile(label, builder.document(), builder.lines, builder.text)
    except _Misfit as error:
        raise _refusal(label, builder.text, _line(error.args[0]), error.args[1]) from None
    except MarkedYAMLError as error:
        line, opened = error.problem_mark.line + 1, error.context_mark and error.context_mark.line + 1
        context = f" ({error.context}, from line {opened})" if opened and opened != line else ""
        cause = f"this is not valid YAML: {error.problem}{context}"
        if "character '\\t'" in error.problem:
            cause = "this line is indented with a tab. YAML needs spaces"
        elif "mapping values" in error.problem and (key := _KEY_WITHOUT_SPACE.search(builder.text)):
            # Such a line reads as the start of a long text, so the parser only stumbles further down.
            line = min(line, builder.text.count("\n", 0, key.end()) + 1)
        raise _refusal(label, builder.text, line, cause) from None
    except ReaderError as error:
        before = content[: error.position]
        line = (before.count("\n") if isinstance(before, str) else before.count(b"\n")) + 1
        cause = "there is a control character" if error.encoding == "unicode" else "this is not UTF-8 text"
        raise InputError(f"{label}:{line}: {cause}. Save the file as plain UTF-8") from None
    except (YAMLError, AssertionError) as error:  # ruamel asserts on a %YAML version that it does not know
        raise InputError(f"{label}:1: this is not valid YAML: {error}") from None


def parse_value(text: str) -> Any:
    """A value on the command line. Raises ValueError with the cause."""
    try:
        return parse(text, "").data
    except InputError as error:
        raise ValueError(str(error).partition(": ")[2]) from None


def dump(data: Any) -> str:
    """Text that `parse` reads back as the same data. Raises InputError if it would be too large for that."""
    yaml = YAML(typ="safe", pure=True)
    # A long line is never folded, and any text that is not plainly printable is written with escapes.
    yaml.default_flow_style, yaml.width, yaml.allow_unicode = None, MOST_BYTES, True
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.representer.yaml_representers = yaml.representer.yaml_representers | {str: _represent_text}
    text = io.StringIO()
    yaml.dump(data, text)
    if len(text.getvalue().encode()) > MOST_BYTES or _count_values(data) > MOST_VALUES:
        raise InputError(f"written out, this is past the limits of {MOST_BYTES >> 20} MiB and {MOST_VALUES:,} values")
    return text.getvalue()


def _count_values(data: Any) -> int:
    inner = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return 1 + sum(map(_count_values, inner))


def _represent_text(representer: Any, text: str) -> Any:
    is_plain = text.isprintable() and not text.startswith(("?", ":"))
    return representer.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


def _read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(content) > most_bytes:
        raise ValueError(f"the file is larger than the limit of {most_bytes >> 20} MiB")
    return content


def _refusal(label: str, text: str, line: int | None, cause: str) -> InputError:
    rows = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    if line and line <= len(rows) and (found := _LOOKALIKE.search(rows[line - 1])):
        cause += f" (This line has a {unicodedata.name(found[0]).lower()}, which YAML takes as part of the text.)"
    return InputError(f"{label}:{line}: {cause}" if line else f"{label}: {cause}")


class _TabTolerantScanner(Scanner):
    """YAML allows a tab wherever it allows a space, except as indentation. ruamel's scanner refuses most of them."""

    def scan_to_next_token(self) -> None:
        reader = self.reader
        super().scan_to_next_token()
        while reader.peek() == "\t":
            is_first = not reader.buffer[reader.pointer - reader.column : reader.pointer].strip()
            if is_first and reader.peek(self._blanks()) not in "#\r\n\0":
                return
            reader.forward()
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: int, start_mark: Any) -> Any:
        blanks = self.reader.prefix(self._blanks())
        self.reader.forward(len(blanks))
        return super().scan_plain_spaces(indent, start_mark) or ([blanks] if blanks and self.reader.column else [])

    def _blanks(self) -> int:
        found = _BLANKS.match(self.reader.buffer, self.reader.pointer)
        return len(found[0]) if found else 0


class _Misfit(Exception):
    """Valid YAML that the kit does not take. Its arguments are the parser's event and the cause."""


class _Builder:
    """Works on the parser's events, so that limits bite before a deep or self-repeating file is built."""

    def __init__(self, yaml: YAML, content: str | bytes, most_items: Mapping[str, int]) -> None:
        self._yaml, self._events, self._most_items = yaml, iter(yaml.parse(content)), most_items
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._letters = 0
        self.lines: dict[Place, int] = {}
        self.text = ""

    def document(self) -> Any:
        data = None
        for event in self._events:
            self.text = self.text or self._yaml.reader.buffer
            if isinstance(event, events.DocumentStartEvent):
                found = self._value(next(self._events), ())
                if data is not None and found is not None:
                    raise _Misfit(event, "a second document starts here, and a scenario is one")
                data = data if found is None else found
        return data

    def _value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, _line(event))
        values_before, letters_before = self._values, self._letters
        self._values += 1
        if len(place) > MOST_DEPTH:
            raise _Misfit(event, f"this is nested deeper than the limit of {MOST_DEPTH}")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise _Misfit(event, f"*{event.anchor} names no anchor. Put quotes round such text")
            value, values, letters = self._anchors[event.anchor]
            self._values, self._letters = self._values + values, self._letters + letters
        elif isinstance(event, events.ScalarEvent):
            is_text = event.style or str(event.tag).endswith(":str")
            value = event.value if is_text else _plain_scalar(event.value)
            self._letters += len(event.value)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._list(place)
        else:
            value = self._mapping(place)
        if self._values > MOST_VALUES or self._letters > MOST_BYTES:
            raise _Misfit(event, f"counting aliases, the limits are {MOST_VALUES:,} values and {MOST_BYTES >> 20} MiB")
        if event.anchor and not isinstance(event, events.AliasEvent):
            self._anchors[event.anchor] = value, self._values - values_before, self._letters - letters_before
        return value

    def _list(self, place: Place) -> list[Any]:
        items: list[Any] = []
        most = self._most_items.get(str(place[0])) if len(place) == 1 else None
        while not isinstance(item := next(self._events), events.SequenceEndEvent):
            if len(items) == most:
                raise _Misfit(item, f"{place[0]}: the limit is {most:,} items")
            items.append(self._value(item, (*place, len(items))))
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merge_key = None
        while not isinstance(key := next(self._events), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise _Misfit(key, "a key must be plain text")
            inner = (*place, key.value)
            if key.value in own:
                raise _Misfit(key, f"`{key.value}` is given twice: here and on line {self.lines[inner]}")
            self.lines[inner] = _line(key)
            own[key.value] = self._value(next(self._events), inner)
            merge_key = key if key.value == "<<" and not key.style else merge_key
        merged = own.pop("<<") if merge_key else []
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise _Misfit(merge_key, "<< merges mappings only")
            own = other | own
        return own


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain_scalar(text: str) -> Any:
    if not (found := _NUMBER.fullmatch(text)):
        return _WORDS.get(text, text)
    number = float(text) if found[1] or found[2] else int(text)
    return number if str(number) == text else text
