"""YAML files as people save them, read into plain data with the line of every key."""

import codecs
import io
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from testbed.scenario.values.fields import Place

MOST_BYTES = 1 << 20
MOST_DEPTH = 16
MOST_VALUES = 100_000

_TOO_MANY = f"there are more than {MOST_VALUES} values, counting aliases"
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,30})")
_FLOAT = re.compile(r"[-+]?(\d{1,30}\.\d{0,30}|\.\d{1,30}|\d{1,30}(?=[eE]))([eE][-+]?\d{1,2})?")
# What editors and web pages put in the place of plain characters.
_LOOKALIKES = str.maketrans(
    {"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None, "\x1a": None}
    | {"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'"}
)


class SourceError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    """Raises ValueError with the cause."""
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(raw) > most_bytes:
        raise ValueError(f"the file is larger than the limit of {most_bytes >> 20} MiB")
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"this is not a text file: line {line} has a NUL byte. Save it as UTF-8")
    return re.sub("\r+\n?", "\n", text)


def parse(text: str) -> tuple[Any, dict[Place, int]]:
    """Keys are always text. Raises SourceError."""
    # A tab between words is a space. One in the indentation has no agreed width, so it stays an error.
    text = re.sub(r"(?m)^[ \t]+(?=#|$)", "", text.translate(_LOOKALIKES))
    text = re.sub(r"(?m)(?<=\S)[ \t]*\t[ \t]*", " ", text)
    if text.lstrip().startswith("{"):  # JSON, where indentation means nothing
        text = text.replace("\t", " ")
    _refuse_plain_excess(text)
    builder = _Builder(text)
    try:
        return builder.document(), builder.lines
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        if "\t" in text.split("\n")[line - 1]:
            raise SourceError(line, "this line is indented with a tab. YAML needs spaces") from None
        opened = error.context_mark and error.context_mark.line + 1
        context = f" ({error.context}, from line {opened})" if opened and opened != line else ""
        raise SourceError(line, f"this is not valid YAML: {error.problem}{context}") from None
    except ReaderError as error:
        raise SourceError(text.count("\n", 0, error.position) + 1, "there is a control character") from None
    except (YAMLError, AssertionError) as error:  # ruamel asserts on a %YAML version that it does not know
        raise SourceError(1, f"this is not valid YAML: {error}") from None


def line_of(place: Place, lines: dict[Place, int]) -> int | None:
    """That of the nearest key at or above the place."""
    by_text = {tuple(map(str, each)): line for each, line in lines.items()}
    prefixes = (tuple(map(str, place[:length])) for length in range(len(place), -1, -1))
    return next((by_text[prefix] for prefix in prefixes if prefix in by_text), None)


def dump(data: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width, yaml.allow_unicode = None, 200, True
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()


def _refuse_plain_excess(text: str) -> None:
    """The parser takes seconds to reach the limit. This counts sooner, and only what is surely a value."""
    if len(text) < MOST_VALUES or re.search(r"(?m)[|>][-+\d]{0,2} *(#|$)", text):  # a block of text may hold anything
        return
    values = 0
    bare = re.sub(r""""(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|#.*""", "x", text)
    for number, line in enumerate(bare.split("\n"), 1):
        if head := re.match(r" *+(- ++)?([\w.-]++:(?: ++|$))?([\[{])?", line):
            items = re.findall(r", *+[^]} ]", line) if head[3] else []
            values += bool(head[1]) + bool(head[2]) + len(items)
        if values > MOST_VALUES:
            raise SourceError(number, _TOO_MANY)


class _Builder:
    """Works on the parser's events, so that limits bite before a deep or self-repeating file is built."""

    def __init__(self, text: str) -> None:
        self._events = iter(YAML(typ="safe", pure=True).parse(text))
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self.lines: dict[Place, int] = {}

    def document(self) -> Any:
        data = None
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                found = self._value(next(self._events), ())
                if data is not None and found is not None:
                    raise SourceError(_line(event), "a second document starts here, and a scenario is one")
                data = data if found is None else found
        return data

    def _value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, _line(event))
        before = self._values
        self._values += 1
        if len(place) > MOST_DEPTH:
            raise SourceError(_line(event), f"this is nested deeper than the limit of {MOST_DEPTH}")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise SourceError(_line(event), f"*{event.anchor} names no anchor. Put quotes round such text")
            value, size = self._anchors[event.anchor]
            self._values += size
        elif isinstance(event, events.ScalarEvent):
            value = event.value if event.style else _plain_scalar(event.value)
        elif isinstance(event, events.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), events.SequenceEndEvent):
                value.append(self._value(item, (*place, len(value))))
        else:
            value = self._mapping(place)
        if self._values > MOST_VALUES:
            raise SourceError(_line(event), _TOO_MANY)
        if event.anchor and not isinstance(event, events.AliasEvent):
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while not isinstance(key := next(self._events), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise SourceError(_line(key), "a key must be plain text")
            if key.value in own:
                earlier = self.lines[(*place, key.value)]
                raise SourceError(_line(key), f"`{key.value}` is given twice: here and on line {earlier}")
            self.lines[(*place, key.value)] = _line(key)
            own[key.value] = self._value(next(self._events), (*place, key.value))
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise SourceError(self.lines[(*place, "<<")], "<< merges mappings only")
            own = other | own
        return own


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain_scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
