"""Python 3.10 has no enum.StrEnum."""

from enum import Enum


class StrEnum(str, Enum):
    """A member is its value wherever text is wanted."""

    __str__ = str.__str__
