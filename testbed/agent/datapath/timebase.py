"""How the kernel that holds the fabric keeps time. Each engine starts the agent with its own `Timebase`.

Fabric times are picoseconds since the epoch. This module, and its twin in bpf/core/engine.h, convert them to and from
the kernel's nanoseconds.
"""

from abc import ABC, abstractmethod

from testbed.agent.messages import StartClock
from testbed.scenario.values.clock import NS


class Timebase(ABC):
    shift = 0
    """log2 of how many times slower than the kernel's clock the fabric runs."""
    epoch_ns = 0
    start_margin_ns: int
    """How long programs need, from being told when flows start, to be ready for it."""

    def settle(self) -> None:  # noqa: B027 - a kernel on real time has nothing to do here
        """Called once the fabric is built. What happens here is part of the engine's snapshot, if it keeps one."""

    @abstractmethod
    def begin(self, settings: StartClock) -> None:
        """Called once, just before the epoch, with what the engine's `Terms` say."""

    @abstractmethod
    def begin_slice(self) -> tuple[int | None, list[int]]:
        """The orchestrator wants news now and then: at this kernel time, or when a descriptor is readable."""

    @abstractmethod
    def prepare_launcher(self) -> None:
        """Called in a thread that is about to start a user's program, and then ends."""

    def preloads(self) -> list[str]:
        """The libraries that a program needs to see fabric time."""
        return []

    def kernel_span_ns(self, span: int) -> int:
        return -(-(span << self.shift) // NS)

    def fabric_span(self, span_ns: int) -> int:
        return span_ns * NS >> self.shift

    def fabric_time(self, kernel_ns: int) -> int:
        return self.fabric_span(kernel_ns - self.epoch_ns)

    def kernel_time_ns(self, time: int) -> int:
        return self.epoch_ns + self.kernel_span_ns(time)
