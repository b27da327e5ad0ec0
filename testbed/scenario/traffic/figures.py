"""A command's `figures`: numbers that it prints, and that become part of its result."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator
from typing_extensions import Self

from testbed.scenario.result_types import CommandResult
from testbed.scenario.values.fields import Section, one_of

MOST_FIGURES = 64


def _figure_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"{name!r} cannot name a figure. Use a letter, then up to 63 letters, digits, '-' and '_'")
    if name in CommandResult.json_keys():
        raise ValueError(f"every command's result has a {name!r} already. Choose another name")
    return name


def _pattern(text: str) -> str:
    try:
        groups = re.compile(text).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    if groups != 1:
        raise ValueError(f"a pattern needs one group round the number, as in 'time=(\\S+) ms', and this has {groups}")
    return text


class Figure(Section):
    name: Annotated[str, AfterValidator(_figure_name)]
    """Its key in the command's result."""
    pattern: Annotated[str, Field(max_length=1000), AfterValidator(_pattern)] | None = None
    """A Python regular expression, with one group round the number. `^` and `$` match at each line."""
    json_path: Annotated[str, Field(min_length=1, max_length=1000)] | None = Field(default=None, alias="json")
    """Instead, a path into the JSON that it prints, such as `jobs.0.read.iops`. `*` goes to every item."""
    stream: Annotated[str, one_of("stdout", "stderr")] = "stdout"
    """Where it prints the number."""
    take: Annotated[str, one_of("only", "first", "last", "min", "max", "sum", "mean")] = "only"
    """What to take if there are several numbers. With `only`, several are an error."""
    scale: float = 1.0
    """The number is multiplied by this, to change its unit."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.pattern is None) == (self.json_path is None):
            raise ValueError("a figure needs one of pattern and json")
        return self
