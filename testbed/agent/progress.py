"""Tells the user how far a long step has got. Each word also shows the orchestrator that the agent does not hang."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
Say = Callable[[str], None]


def counted(items: Iterable[T], total: int, every: int, text: str, say: Say) -> Iterator[T]:
    """Yields the items, and after `every` of them says the text, with "64 of 1,024" in the place of its `{}`."""
    for done, item in enumerate(items):
        if done and not done % every:
            say(text.format(f"{done:,} of {total:,}"))
        yield item
