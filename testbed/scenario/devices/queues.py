"""The settings of one priority on a port: its turn at the link, its share of the buffer, and its queue's own rules."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainSerializer, PlainValidator, model_validator
from typing_extensions import Self

from testbed.scenario.values.fields import (
    AS_SIZE,
    READ_SWITCHED,
    SWITCHED,
    Alpha,
    Marks,
    Period,
    Probability,
    Problem,
    Rate,
    Section,
    Size,
    Written,
    between,
    one_of,
    or_word,
    whole,
)
from testbed.scenario.values.units import SIZE, TIME

PositiveSize = Annotated[int, between(SIZE, "1", "1GB"), AS_SIZE]


class _Red(Section):
    kmin: int
    kmax: int
    pmax: float

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.kmin > self.kmax:
            raise Problem(("kmin",), f"kmin ({SIZE.exact(self.kmin)}) is above kmax ({SIZE.exact(self.kmax)})")
        return self


class Ecn(_Red):
    kmin: Size = 100_000
    """Nothing is marked below this queue."""
    kmax: Size = 400_000
    """Everything is marked above this queue."""
    pmax: Probability = 0.2
    """The probability of a mark just below `kmax`."""


class Wred(_Red):
    kmin: Size = 100_000
    """Nothing is dropped below this queue."""
    kmax: Size = 400_000
    """Everything is dropped above this queue."""
    pmax: Probability = 0.2
    """The probability of a drop just below `kmax`."""


class Watchdog(Section):
    detect: Period = TIME.parse("200us")
    """How long a queue must be paused to count as a storm."""
    restore: Period = TIME.parse("200us")
    """How long pauses must have stopped before the queue obeys them again."""
    action: Annotated[str, one_of("drop", "forward")] = "drop"
    """What becomes of the queue's packets during a storm."""
    ignore_empty: bool = False
    """Only the time in which the paused queue holds packets counts towards `detect`, as on NVIDIA's switches."""


def _weight(value: Any) -> Any:
    return value.removesuffix("%").strip() if isinstance(value, str) else value


_PERCENTAGE = Written("1 to 100", type=["integer", "string"], minimum=1, maximum=100, pattern=r"^\d+ ?%?$")


class TrafficClass(Section):
    strict: bool | None = None
    """Strict classes go first, from the highest. Default: true for 6, the CNPs'."""
    weight: Annotated[int | None, whole(1, 100), BeforeValidator(_weight), _PERCENTAGE, or_word("auto")] = None
    """The ETS share in percent. `auto` is an equal part of the rest."""
    rate: Annotated[Rate | None, or_word("unlimited")] = None
    """The most that it sends, counted as the link's rate is, even while the link is free."""
    alpha: Alpha | None = None
    """Its dynamic threshold, as a multiple of the free pool. Default: `pfc.alpha`, or 1 if lossy."""
    reserve: Size = 0
    """The bytes that it always has."""


def _or_the_ports(section: type[Section]) -> Marks:
    """For a section that a queue may have of its own. Off is False, and None leaves it to the port."""
    return Marks(
        PlainValidator(lambda given: False if given is None else section.model_validate(given)),
        PlainSerializer(lambda own: own and own.model_dump()),
        READ_SWITCHED,
        *or_word("port"),
    )


class SwitchClass(TrafficClass):
    ecn: Annotated[Ecn | Literal[False] | None, _or_the_ports(Ecn)] = None
    """This queue's own marking, laid over the port's `ecn`. Default: port."""
    wred: Annotated[Wred | None, SWITCHED] = None
    """RED dropping of the packets that this queue cannot mark: those without ECT, or all if it has no `ecn`."""
    limit: Annotated[PositiveSize | None, or_word("unlimited")] = None
    """The egress queue drops what would take it past this, even if the priority is lossless."""
    watchdog: Annotated[Watchdog | Literal[False] | None, _or_the_ports(Watchdog)] = None
    """This queue's own watchdog, laid over the port's `watchdog`. Default: port."""
