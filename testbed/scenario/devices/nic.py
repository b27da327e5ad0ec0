"""The `nic` section: the transport, and DCQCN."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from testbed.scenario.devices.switch import NicPort, PositiveSize
from testbed.scenario.values.fields import (
    AS_RATE,
    AS_RATIO,
    AS_TIME,
    Period,
    Problem,
    Rate,
    Section,
    Size,
    Time,
    between,
    one_of,
    or_word,
    share,
    whole,
)
from testbed.scenario.values.units import RATE, TIME

_DCQCN_TABLE = {
    "preset": ("paper", "mlx5", "hpcc"),
    "g": ("1/256", "5/1024", "1/256"),
    "alpha_period": ("55us", "1us", "1us"),
    "increase_period": ("55us", "300us", "900us"),
    "byte_counter": ("10MB", 32767 * 64, 0),
    "fast_steps": (5, 1, 1),
    "additive_step": ("40M", "5M", "50M"),
    "hyper_step": ("40M", "50M", "100M"),
    "min_rate": ("100M", "1M", "100M"),
    "cut_period": (0, "4us", "4us"),
    "cnp_interval": ("50us", "4us", 0),
}
DCQCN_PRESETS = {
    str(column[0]): dict(zip(_DCQCN_TABLE, column, strict=True)) for column in zip(*_DCQCN_TABLE.values(), strict=True)
}


class Dcqcn(Section):
    preset: Annotated[str, one_of(*DCQCN_PRESETS)]
    """[Values for all the other keys](transports.md#dcqcn). Its name alone may stand for this section. Default:
    mlx5."""
    g: Annotated[float, share("1/65536", "1"), AS_RATIO]
    """The weight of news in alpha, the estimate of congestion."""
    alpha_period: Period
    """How often alpha is updated."""
    increase_period: Annotated[int, between(TIME, "1us", "60s"), AS_TIME]
    """The timer that raises the rate."""
    byte_counter: Size
    """The bytes sent that also raise it. 0 is no byte counter."""
    fast_steps: Annotated[int, whole(0, 1000)]
    """The raises that only return towards the target rate, before the target itself rises."""
    additive_step: Annotated[int, between(RATE, "0", "1600G"), AS_RATE]
    """What a raise then adds to the target."""
    hyper_step: Annotated[int, between(RATE, "0", "1600G"), AS_RATE]
    """What it adds once both the timer and the byte counter are past `fast_steps`."""
    min_rate: Rate
    """No cut goes below it."""
    cut_period: Time
    """The rate is cut at most this often. 0 cuts on every CNP."""
    cnp_interval: Time
    """A receiver sends a queue pair at most one CNP in this time."""

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, given: Any) -> Any:
        given = {"preset": given} if isinstance(given, str) else given or {}
        if not isinstance(given, dict):
            return given
        preset = str(given.get("preset", "mlx5")).lower()
        return DCQCN_PRESETS.get(preset, DCQCN_PRESETS["mlx5"]) | given


class Nic(NicPort):
    congestion_control: Annotated[str, one_of("none", "dcqcn", "window")] = "dcqcn"
    """How senders slow down. `window` needs [selective repeat](transports.md#selective-repeat)."""
    dcqcn: Dcqcn = Field(default_factory=lambda: Dcqcn.model_validate("mlx5"))
    """DCQCN's parameters. Default: mlx5."""
    buffer: PositiveSize = 256_000
    """Holds what has arrived until the host takes it. Headroom comes on top."""
    ecn_capable: bool = True
    """The NIC sets ECT(0) on RoCE."""
    recovery: Annotated[str, one_of("go-back-n", "selective")] = "go-back-n"
    """How lost packets are resent: by rxe's go-back-N, or by [selective repeat](transports.md#selective-repeat) in the
    NIC."""
    reorder_buffer: Size = 4_000_000
    """Under selective repeat, a host's room for early packets."""
    reorder_window: Annotated[Time | None, *or_word("auto")] = None
    """Under selective repeat, how far a packet may be overtaken before it counts as lost. `auto` is the longest round
    trip and 50us."""
    paths: Annotated[int, whole(1, 64)] = 1
    """The UDP source ports that a queue pair uses in turn. More than one needs selective repeat."""
    window: Annotated[PositiveSize | None, *or_word("auto")] = None
    """Where `congestion_control: window` starts, which is also its most. `auto` is 1.5 round trips."""
    roce: Annotated[str, one_of("v2", "v1")] = "v2"
    """The version of RoCE on the wire: see [RoCE v1](transports.md#ipv6-and-roce-v1)."""
    timeout: Annotated[int, between(TIME, "8us", "5s"), AS_TIME] = TIME.parse("1ms")
    """The retransmission timeout of flows' queue pairs, rounded to 4.096 us x 2^n."""
    retries: Annotated[int, whole(0, 7)] = 7
    """The retries of flows' queue pairs. 7 means for ever."""
    ack_every: Annotated[int, whole(1, 66)] = 8
    """The NIC asks for an ACK once in this many packets."""

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        selective, advice = self.recovery == "selective", "Set nic.recovery to selective"
        if self.paths > 1 and not selective:
            raise Problem(
                ("paths",), f"packets on several paths overtake each other, which rxe takes for loss. {advice}"
            )
        if self.congestion_control == "window" and not selective:
            raise Problem(("congestion_control",), f"the window follows the reports of selective repeat. {advice}")
        if self.roce == "v1" and selective:
            raise Problem(("roce",), "selective repeat's reports are RoCE v2")
        return self
