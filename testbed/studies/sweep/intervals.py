"""The mean of a sample, with its 95 % confidence interval by Student's t."""

import functools
import math
import statistics
from typing import TypedDict

CONFIDENCE = 0.95


class Mean(TypedDict):
    n: int
    mean: float | None
    ci95: float | None  # half the interval's width


def estimate(sample: list[float]) -> Mean:
    n = len(sample)
    half_width = critical_t(n - 1) * statistics.stdev(sample) / math.sqrt(n) if n > 1 else None
    return Mean(n=n, mean=float(statistics.mean(sample)) if n else None, ci95=half_width)


@functools.cache
def critical_t(freedom: int) -> float:
    """Found by bisection, as SciPy would be a heavy dependency for one number."""
    low, high = 0.0, math.pi / 2
    for _ in range(55):
        middle = (low + high) / 2
        low, high = (middle, high) if _share_within(middle, freedom) < CONFIDENCE else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _share_within(angle: float, freedom: int) -> float:
    """With t = sqrt(freedom) tan(angle), the density is a power of the cosine, which integrates by parts."""
    sine, cosine, is_odd = math.sin(angle), math.cos(angle), freedom % 2
    total, term = 0.0, cosine if is_odd else 1.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + sine * total) * 2 / math.pi if is_odd else sine * total
