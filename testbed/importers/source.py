"""Reads the files to import, and splits them into rows of words.

Each row knows its file and line, so that an error can name them. The limits on a file's size are here too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from testbed.errors import InputError
from testbed.scenario import yaml_source
from testbed.scenario.values.units import Quantity
from testbed.scenario.values.wording import escaped

MOST_BYTES = 32 << 20
MOST_NODES, MOST_CABLES = 20_000, 100_000  # of the original, before it is cut down


def refusal(where: object, cause: object) -> InputError:
    return InputError(escaped(f"{where}: {cause}"))


def read(path: Path, most_bytes: int = MOST_BYTES) -> str:
    try:
        text = yaml_source.read_text(path, most_bytes)
    except ValueError as error:
        raise refusal(path, error) from None
    if not text.strip():
        raise refusal(path, "the file is empty")
    return text


def check_extent(where: object, nodes: int, cables: int) -> None:
    if nodes > MOST_NODES or cables > MOST_CABLES:
        cause = f"there are {nodes:,} nodes and {cables:,} links"
        raise refusal(where, f"{cause}, and an import reads at most {MOST_NODES:,} and {MOST_CABLES:,}")


class Row(NamedTuple):
    where: str
    words: list[str]

    def word(self, column: int, what: str) -> str:
        if column >= len(self.words):
            raise refusal(self.where, f"{what} is missing")
        return self.words[column]

    def number(self, column: int, what: str, most: float = 1e18) -> float:
        word = self.word(column, what)
        try:
            number = float(word)
        except ValueError:
            number = math.nan
        if not 0 <= number <= most:
            span = f"from 0 to {most:.0f}" if most < 1e18 else "of 0 or more"
            raise refusal(self.where, f"{what} is {word[:40]!r}, and must be a plain number {span}")
        return number

    def whole(self, column: int, what: str, most: float = 1e18) -> int:
        if not (number := self.number(column, what, most)).is_integer():
            raise refusal(self.where, f"{what} is {self.words[column]}, and must be a whole number")
        return int(number)

    def amount(self, column: int, what: str, quantity: Quantity, default_unit: str) -> int:
        word = self.word(column, what)
        try:
            return quantity.parse(word + default_unit if word[-1].isdecimal() else word)
        except ValueError as error:
            raise refusal(self.where, f"{what}: {error}") from None


@dataclass(frozen=True)
class InputFile:
    path: Path
    text: str

    @classmethod
    def of(cls, path: Path) -> "InputFile":
        return cls(path, read(path))

    def rows(self) -> Iterator[Row]:
        """Comments and empty lines are left out."""
        label = str(self.path)
        for number, line in enumerate(self.text.split("\n"), 1):
            if words := line.partition("#")[0].split():
                yield Row(f"{label}:{number}", words)


def one_of_each(sources: list[tuple[str, InputFile]]) -> dict[str, InputFile]:
    """The sources by their kinds. Two different files of one kind are refused."""
    found: dict[str, InputFile] = {}
    for kind, source in sources:
        if found.setdefault(kind, source).path != source.path:
            raise refusal(source.path, f"this is a {kind} file, and so is {found[kind].path}. Give only one")
    return found
