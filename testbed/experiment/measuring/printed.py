"""Takes a command's `figures` from what it printed."""

import json
import math
import re
import statistics
from collections.abc import Callable, Iterator
from typing import Any

from testbed.scenario.traffic.figures import Figure

_TAKE: dict[str, Callable[[list[float]], float]] = {
    "only": lambda numbers: numbers[0],
    "first": lambda numbers: numbers[0],
    "last": lambda numbers: numbers[-1],
    "min": min,
    "max": max,
    "sum": sum,
    "mean": statistics.mean,
}
# A line that opens an object, or a list of objects or lists. So a log line such as "[rank 0] ..." is passed over.
_JSON_START = re.compile(r'^[ \t]*((\[\s*)*\{\s*"|\[\s*\[)', re.MULTILINE)


class NoFigureError(Exception):
    pass


def take(figure: Figure, printed: str) -> float:
    """Raises NoFigureError, with a sentence for the command's `error`."""
    if figure.pattern is not None:
        where = f"the pattern `{figure.pattern}` in its {figure.stream}"
        # A progress line ends in a carriage return alone.
        found = re.findall(figure.pattern, re.sub(r"\r\n?", "\n", printed), re.MULTILINE)
    else:
        where = f"the path `{figure.json_path}` in the JSON of its {figure.stream}"
        found = [value for document in _documents(printed) for value in _reached(document, f"{figure.json_path}.")]

    def lacking(why: str) -> NoFigureError:
        return NoFigureError(f"figure {figure.name}: {where} {why}")

    if not found:
        raise lacking("finds nothing")
    if figure.take == "only" and len(found) > 1:
        raise lacking(f"finds {len(found)} values. Say which to `take`")
    numbers = [_number(each) for each in found]
    for each, number in zip(found, numbers, strict=True):
        if not math.isfinite(number):
            raise lacking(f"finds {each!r:.60}, which is not a finite number")
    value = _TAKE[figure.take](numbers) * figure.scale
    if not math.isfinite(value):
        raise lacking("gives a number that is too large")
    value = float(f"{value:.15g}")  # without the rounding error of a change of unit
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _number(found: Any) -> float:
    try:
        return float(str(found))  # as text, true is not 1
    except ValueError:
        return math.nan


def _documents(printed: str) -> Iterator[Any]:
    """Programs print notes before their JSON, and some print one document for each interval."""
    decoder, position = json.JSONDecoder(), 0
    while start := _JSON_START.search(printed, position):
        try:
            document, position = decoder.raw_decode(printed, start.start(1))
        except (ValueError, RecursionError) as error:
            raise NoFigureError(f"it printed JSON that is damaged or cut short: {error}") from None
        yield document


def _reached(holder: Any, path: str) -> Iterator[Any]:
    """Each step of the path ends in a dot. A key may have dots of its own, as fio's "99.000000" has."""
    if not path:
        yield holder
    elif isinstance(holder, dict | list):
        for key, inner in holder.items() if isinstance(holder, dict) else enumerate(holder):
            for step in (f"{key}.", "*."):
                if path.startswith(step):
                    yield from _reached(inner, path.removeprefix(step))
                    break
