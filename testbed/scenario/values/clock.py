"""Fabric time, which is counted in whole picoseconds."""

import math

NS, US, MS, SECOND = 10**3, 10**6, 10**9, 10**12
NEVER = 2**64 - 1

LONGEST_KERNEL_RUN = 4_000_000 * SECOND  # what the data path's 64 bits hold, with room for its own sums

# Verbs take a timeout as n in 4.096 us x 2^n.
_TIMEOUT_UNIT = 4096 * NS
LONGEST_TIMEOUT_CODE = 31


def microseconds(time: float) -> float:
    """As results show a time."""
    return round(time / US, 3)


def timeout_code(timeout: int) -> int:
    return min(max(1, round(math.log2(timeout / _TIMEOUT_UNIT))), LONGEST_TIMEOUT_CODE)


def timeout_of(code: int) -> int:
    return _TIMEOUT_UNIT << code


def timeout_in_effect(timeout: int) -> int:
    """The nearest that a queue pair can have."""
    return timeout_of(timeout_code(timeout))
