"""Fabric time. The fabric runs slower than the kernel's clock by a power of two, the slow-down factor.

Fabric times are whole picoseconds. This module, and its twin in bpf/state.h, do all the converting.
"""

import math
from dataclasses import dataclass

NS, US, MS, SECOND = 10**3, 10**6, 10**9, 10**12
NEVER = 2**64 - 1

_TIMEOUT_UNIT_NS = 4096
_LONGEST_TIMEOUT_CODE = 31


@dataclass(frozen=True)
class Clock:
    shift: int
    epoch_ns: int = 0

    @property
    def factor(self) -> int:
        return 1 << self.shift

    def kernel_span_ns(self, span: int) -> int:
        return (span << self.shift) // NS

    def fabric_span(self, span_ns: int) -> int:
        return span_ns * NS >> self.shift

    def fabric_time(self, kernel_ns: int) -> int:
        return self.fabric_span(kernel_ns - self.epoch_ns)

    def kernel_time_ns(self, time: int) -> int:
        return self.epoch_ns + self.kernel_span_ns(time) + 1

    def timeout_code(self, timeout: int) -> int:
        """The queue-pair timeout, in kernel time, that is nearest to this fabric time."""
        return min(timeout_code(timeout) + self.shift, _LONGEST_TIMEOUT_CODE)

    def timeout_in_effect(self, timeout: int) -> int:
        return self.fabric_span(_TIMEOUT_UNIT_NS << self.timeout_code(timeout))


def timeout_code(timeout: int) -> int:
    """Verbs take a timeout as n in 4.096 us x 2^n."""
    return max(1, round(math.log2(timeout / NS / _TIMEOUT_UNIT_NS)))


def largest_shift_for(timeout: int) -> int:
    return _LONGEST_TIMEOUT_CODE - timeout_code(timeout)
