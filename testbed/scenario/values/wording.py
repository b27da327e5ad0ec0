"""Numbers, lists and users' text, as messages show them."""

from collections.abc import Iterable, Mapping
from typing import Any


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 'es' if thing.endswith('ch') else 's'}"


def first_few(items: Iterable[object], most: int = 12) -> str:
    texts = list(dict.fromkeys(map(str, items)))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def escaped(text: str) -> str:
    """It can then neither end a comment nor steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def blanked(text: str, spared: str = "") -> str:
    """The same with spaces, for where it does not matter what was there."""
    return "".join(letter if letter.isprintable() or letter in spared else " " for letter in text)


def engine_in(result: Mapping[str, Any]) -> str:
    """What ran it, as in "guest engine with KVM" or "native engine slowed 4,096 times"."""
    slowed = f" slowed {result['slowdown']:,} times" if result["slowdown"] > 1 else ""
    return f"{result['engine']} engine{' with KVM' if result.get('accelerator') == 'kvm' else ''}{slowed}"
