"""Flow sizes from a cumulative distribution: rows of bytes and percent, with straight lines between them."""

import bisect
import re
from itertools import pairwise
from typing import Any

from testbed.scenario.values import units
from testbed.scenario.values.units import SIZE

Points = list[tuple[int, float]]


def read_rows(text: str) -> dict[str, list[str]]:
    """The rows of a file, each by where it is. Words before the first row are a heading."""
    rows: dict[str, list[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        content = re.sub(r'["\x1a\ufeff]|#.*', "", line).strip()
        cells = [cell.strip() for cell in re.split(r"[;\t]" if re.search(r"[;\t]", content) else r"[,\s]", content)]
        if (cells := list(filter(None, cells))) and (rows or re.match(r"[-+.\d]", cells[0])):
            rows[f"line {number}"] = cells
    return rows


def parse(rows: dict[str, Any]) -> Points:
    """The shares may end at 100 or at 1. Raises ValueError."""
    points: Points = []
    for where, row in rows.items():
        try:
            if not isinstance(row, list | tuple) or len(row) != 2:
                raise ValueError("a row is a size in bytes and a percentage")
            point = SIZE.parse(row[0]), units.parse_share(str(row[1]).removesuffix("%"))
            if points and (point[0] < points[-1][0] or point[1] < points[-1][1]):
                raise ValueError("sizes and percentages cannot fall")
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from None
        points.append(point)
    if not points or points[-1][1] not in (1, 100) or not 0 < points[-1][0] <= 10**11:
        raise ValueError("the last row must have 100 %, and a size from 1 byte to 100GB")
    return [(size, share * (100 // points[-1][1])) for size, share in points]


def mean(points: Points) -> float:
    between = sum((a + b) / 2 * (high - low) for (a, low), (b, high) in pairwise(points))
    return max(1, (points[0][0] * points[0][1] + between) / 100)


def size_at(points: Points, percent: float) -> int:
    index = bisect.bisect_left(points, percent, key=lambda point: point[1])
    if not index:
        return max(1, points[0][0])
    (small, low), (large, high) = points[index - 1 : index + 1]
    return max(1, round(small + (large - small) * (percent - low) / (high - low)))
