"""The building blocks of the scenario's sections.

The text under a section's field describes its key, in editors and in docs/keys.md. It may end in "Default: ...".
"""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

from annotated_types import GroupedMetadata
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    WrapSerializer,
    WrapValidator,
    model_validator,
)

from testbed.scenario.values import units
from testbed.scenario.values.units import RATE, SIZE, TIME, Quantity

Place = tuple[str | int, ...]
NODE_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}"


class Problem(ValueError):
    """Something wrong at a place in a scenario. In a validator, the place is within that section."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


def suggestion(wrong: object, known: Iterable[str]) -> str:
    choices = list(known)
    lowered = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(str(wrong).lower(), lowered, 1):
        return f"Did you mean {lowered[close[0]]!r}?"
    if not choices:
        return "There are none."
    return f"Choose from {', '.join(choices[:16])}{', ...' if len(choices) > 16 else '.'}"


def require_known(place: Place, kind: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise Problem(place, f"unknown {kind} {name!r}. {suggestion(name, known)}")


class Section(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        if given is None:  # a heading with all its lines commented out
            return {}
        if not isinstance(given, dict):
            return given
        for key in given:
            require_known((key,), "key", key, cls.key_names())
        return given

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


class Range:
    """This and the next three check a value, and tell the schema what they take."""

    def __init__(self, kind: str, parse: Callable[[Any], Any], least: Any, most: Any) -> None:
        self.kind, self.parse, self.least, self.most = kind, parse, least, most
        self._bounds: tuple[Any, Any] | None = None

    def check(self, value: object) -> Any:
        amount = self.parse(value)
        least, most = self._bounds = self._bounds or (self.parse(self.least), self.parse(self.most))
        if not least <= amount <= most:
            raise ValueError(f"{value} is out of range. It must be from {self.least} to {self.most}")
        return amount


class Choice:
    def __init__(self, words: tuple[str, ...]) -> None:
        self.words = words

    def check(self, value: object) -> str:
        return choose(value, self.words)


class OrWord:
    def __init__(self, word: str) -> None:
        self.word = word

    def check(self, value: object, inner: Callable[[Any], Any]) -> Any:
        return None if value in (self.word, None) else inner(value)


class OrFalse:
    def __init__(self, when_true: str) -> None:
        self.when_true = when_true

    def check(self, value: object, inner: Callable[[Any], Any]) -> Any:
        return None if value is False else inner(self.when_true if value is True else value)


class Written:
    """How a value is written, in words and as JSON Schema, where its type and validators do not show that."""

    def __init__(self, words: str, **schema: Any) -> None:
        self.words, self.schema = words, schema


def _parse_whole(value: object) -> int:
    if isinstance(value, bool) or not re.fullmatch(r"[-+]?\d{1,20}(\.0*)?", str(value).strip()):
        raise ValueError(f"{'nothing' if value is None else repr(value)[:60]} is not a whole number")
    return int(str(value).partition(".")[0])


def whole(least: int, most: int) -> BeforeValidator:
    return BeforeValidator(Range("whole number", _parse_whole, least, most).check)


def between(quantity: Quantity, least: str, most: str) -> BeforeValidator:
    return BeforeValidator(Range(quantity.kind, quantity.parse, least, most).check)


def share(least: str, most: str) -> BeforeValidator:
    return BeforeValidator(Range("share", units.parse_share, least, most).check)


class Marks(GroupedMetadata):
    """Several annotations of a field as one."""

    def __init__(self, *marks: object) -> None:
        self._marks = marks

    def __iter__(self) -> Iterator[object]:
        return iter(self._marks)


def or_word(word: str) -> Marks:
    """For a field where a word stands for None. Put it after the field's other annotations."""
    return Marks(
        WrapValidator(OrWord(word).check),
        WrapSerializer(lambda value, inner: word if value is None else inner(value)),
    )


def or_false(when_true: str) -> Marks:
    """For a size that switches something on. Off is None."""
    return Marks(
        WrapValidator(OrFalse(when_true).check),
        WrapSerializer(lambda value, inner: False if value is None else inner(value)),
    )


def _switched(value: Any) -> Any:
    if isinstance(value, str):
        value = {"on": True, "yes": True, "true": True, "off": False, "no": False, "false": False}.get(
            value.lower(), value
        )
    if value is None or not isinstance(value, bool | dict):
        raise ValueError(f"it must be true, false or a mapping, not {'nothing' if value is None else repr(value)}")
    return {} if value is True else None if value is False else value


def _named(name: str) -> str:
    if not re.fullmatch(NODE_NAME, name):
        raise ValueError(f"{name!r} cannot name a node. Use up to 32 letters, digits, '-' and '_'")
    return name


def _item_name(name: str) -> str:
    # Starting with a letter or digit keeps it from being a formula in a spreadsheet.
    if not re.fullmatch(r"[^\W_].{0,63}", name) or not name.isprintable():
        raise ValueError(f"{name!r} cannot be a name. Start with a letter or digit, and use up to 64 characters")
    return name


def choose(value: object, choices: Iterable[str]) -> str:
    if (word := str(value).strip().lower()) not in choices:
        raise ValueError(f"{value!r} is not known. {suggestion(value, choices)}")
    return word


def one_of(*choices: str) -> BeforeValidator:
    return BeforeValidator(Choice(choices).check)


AS_SIZE, AS_RATE, AS_TIME = (PlainSerializer(quantity.exact) for quantity in (SIZE, RATE, TIME))
AS_PERCENT, AS_RATIO = PlainSerializer(units.percent), PlainSerializer(units.ratio)
READ_SWITCHED = BeforeValidator(_switched)
# For a section that may also be just `true` or `false`. Off is None.
SWITCHED = Marks(READ_SWITCHED, WrapSerializer(lambda value, inner: inner(value) if value else False))


MOST_SIZE, MOST_RATE, MOST_TIME = "1GB", "1600G", "86400s"
Size = Annotated[int, between(SIZE, "0", MOST_SIZE), AS_SIZE]
Rate = Annotated[int, between(RATE, "1M", MOST_RATE), AS_RATE]
Time = Annotated[int, between(TIME, "0", MOST_TIME), AS_TIME]
Period = Annotated[int, between(TIME, "100ns", MOST_TIME), AS_TIME]
Probability = Annotated[float, share("0%", "100%"), AS_PERCENT]
Alpha = Annotated[float, share("1/1024", "64"), AS_RATIO]
Priority = Annotated[int, whole(0, 7)]
ItemName = Annotated[str, AfterValidator(_item_name)]
# A heading with all its lines commented out is empty.
MAYBE_LIST = BeforeValidator(lambda given: [] if given is None else given)
MAYBE_MAPPING = BeforeValidator(lambda given: {} if given is None else given)
NodeName = Annotated[str, AfterValidator(_named)]
