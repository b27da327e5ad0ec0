"""The `switch` and `nic` sections, and the settings of one port."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, TypeAdapter, model_validator

from testbed.model.fields import (
    AS_RATE,
    AS_RATIO,
    AS_SIZE,
    AS_TIME,
    SWITCHED,
    Alpha,
    Period,
    Priority,
    Probability,
    Problem,
    Rate,
    Section,
    Size,
    Time,
    between,
    choose,
    one_of,
    or_false,
    or_word,
    share,
    whole,
)
from testbed.model.units import RATE, SIZE, TIME

PRIORITIES = range(8)
CNP_PRIORITY = 6
DSCP_MAPS = {
    "nvidia": [dscp >> 3 for dscp in range(64)],
    "sonic": [{3: 3, 4: 4, 5: 2, 8: 0, 46: 5, 48: 6}.get(dscp, 1) for dscp in range(64)],
}
_FIVE_TUPLE = ("src_ip", "dst_ip", "protocol", "src_port", "dst_port")
PositiveSize = Annotated[int, between(SIZE, "1", "1GB"), AS_SIZE]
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


def _dscp_map(value: Any) -> Any:
    if not isinstance(value, dict):
        return choose(value, DSCP_MAPS)
    return TypeAdapter(dict[Annotated[int, whole(0, 63)], Priority]).validate_python(value)


def _on_off(value: Any) -> Any:
    return {True: "on", False: "off"}[value] if isinstance(value, bool) else value


DscpMap = Annotated[dict[int, int] | str, PlainValidator(_dscp_map), PlainSerializer(lambda same: same)]


def _weight(value: Any) -> Any:
    return value.removesuffix("%").strip() if isinstance(value, str) else value


class TrafficClass(Section):
    strict: bool | None = None
    weight: Annotated[int | None, whole(1, 100), BeforeValidator(_weight), *or_word("auto")] = None
    alpha: Alpha | None = None
    reserve: Size = 0


class NicPfc(Section):
    priorities: list[Priority] | None = None


class Pfc(NicPfc):
    alpha: Alpha | None = None
    xoff: PositiveSize | None = None
    xon: Size | None = None
    headroom: Annotated[Size | None, *or_word("auto")] = None
    quanta: Annotated[int, whole(256, 0xFFFF)] = 0xFFFF

    @model_validator(mode="after")
    def _settle_thresholds(self) -> Self:
        if self.xoff is None:
            if self.xon is not None:
                raise Problem(("xon",), "xon needs xoff. Without them, thresholds are dynamic")
            self.alpha = self.alpha or 1 / 8
            return self
        if self.alpha:
            raise Problem(("alpha",), "alpha sets a dynamic threshold and xoff a static one. Give only one")
        self.xon = self.xoff * 4 // 5 if self.xon is None else self.xon
        if self.xon > self.xoff:
            raise Problem(
                ("xon",),
                f"xon ({SIZE.exact(self.xon)}) is above xoff ({SIZE.exact(self.xoff)}), "
                "so a pause would end as it began. Lower xon",
            )
        return self


class Ecn(Section):
    kmin: Size = 100_000
    kmax: Size = 400_000
    pmax: Probability = 0.2

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.kmin > self.kmax:
            raise Problem(("kmin",), f"kmin ({SIZE.exact(self.kmin)}) is above kmax ({SIZE.exact(self.kmax)})")
        return self


class Watchdog(Section):
    detect: Period = TIME.parse("200us")
    restore: Period = TIME.parse("200us")
    action: Annotated[str, one_of("drop", "forward")] = "drop"


class Pools(Section):
    lossless: Size
    lossy: Size


class Hash(Section):
    seed: Annotated[int, whole(0, 2**63 - 1)] = 0
    fields: list[Annotated[str, one_of(*_FIVE_TUPLE, "dst_qp")]] = Field(default_factory=lambda: list(_FIVE_TUPLE))


class NicPort(Section):
    """What a NIC's port and a switch's have in common."""

    pfc: Annotated[NicPfc | None, *SWITCHED] = Field(default=True, validate_default=True)
    dscp_map: DscpMap = "nvidia"
    classes: dict[Priority, TrafficClass] = Field(default_factory=dict)
    dcbx: Annotated[str, one_of("willing", "on", "off"), BeforeValidator(_on_off)] = "off"

    @model_validator(mode="after")
    def _spell_out(self) -> Self:
        if self.pfc and self.pfc.priorities is None:
            self.pfc.priorities = [3, 4] if self.dscp_map == "sonic" else [3]
        self.classes = {priority: self.classes.get(priority) or TrafficClass() for priority in PRIORITIES}
        for priority, each in self.classes.items():
            if each.strict and each.weight:
                raise Problem(("classes", priority), "a strict class has no weight. Give only one")
            if each.strict is None:
                each.strict = priority == CNP_PRIORITY and not each.weight
        if (total := sum(each.weight or 0 for each in self.classes.values())) > 100:
            raise Problem(("classes",), f"the weights add up to {total}, and a link has only 100")
        return self

    @property
    def lossless(self) -> list[int]:
        return sorted(set(self.pfc.priorities or [])) if self.pfc else []

    @property
    def priority_of(self) -> list[int]:
        if isinstance(self.dscp_map, str):
            return DSCP_MAPS[self.dscp_map]
        return [self.dscp_map.get(dscp, 0) for dscp in range(64)]

    def weights(self) -> list[float | None]:
        """Each priority's percentage, or None if it is strict. Those without one share what is left."""
        shared = [each.weight for each in self.classes.values() if not each.strict]
        left = (100 - sum(weight or 0 for weight in shared)) / max(1, shared.count(None))
        return [None if each.strict else each.weight or left for each in self.classes.values()]


class SwitchPort(NicPort):
    pfc: Annotated[Pfc | None, *SWITCHED] = Field(default=True, validate_default=True)
    ecn: Annotated[Ecn | None, *SWITCHED] = Field(default=True, validate_default=True)
    watchdog: Annotated[Watchdog | None, *SWITCHED] = None
    dcbx: Annotated[str, one_of("on", "off"), BeforeValidator(_on_off)] = "off"
    trim: Annotated[PositiveSize | None, *or_false("120KB")] = None


class Switch(SwitchPort):
    buffer: Size = 4_000_000
    pools: Pools | None = None
    credits: Annotated[Annotated[int, between(SIZE, "16KB", "2MB"), AS_SIZE] | None, *or_false("128KB")] = None
    routing: Annotated[str, one_of("ecmp", "flowlet", "adaptive", "spray", "srv6")] = "ecmp"
    hash: Hash = Field(default_factory=Hash)
    flowlet_gap: Period = TIME.parse("256us")
    reroute: Annotated[Time | None, *or_word("never")] = TIME.parse("1ms")

    @model_validator(mode="after")
    def _fits_the_buffer(self) -> Self:
        if self.pools and self.pools.lossless + self.pools.lossy > self.buffer:
            raise Problem(("pools",), f"the pools add up to more than the buffer of {SIZE.exact(self.buffer)}")
        if self.credits and not self.pfc:
            raise Problem(("credits",), "credits guard the priorities in pfc.priorities, so pfc cannot be false")
        return self

    @property
    def lossless_pool(self) -> int:
        return self.pools.lossless if self.pools else self.buffer


class Dcqcn(Section):
    preset: Annotated[str, one_of(*DCQCN_PRESETS)]
    g: Annotated[float, share("1/65536", "1"), AS_RATIO]
    alpha_period: Period
    increase_period: Annotated[int, between(TIME, "1us", "60s"), AS_TIME]
    byte_counter: Size
    fast_steps: Annotated[int, whole(0, 1000)]
    additive_step: Annotated[int, between(RATE, "0", "1600G"), AS_RATE]
    hyper_step: Annotated[int, between(RATE, "0", "1600G"), AS_RATE]
    min_rate: Rate
    cut_period: Time
    cnp_interval: Time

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
    dcqcn: Dcqcn = Field(default_factory=lambda: Dcqcn.model_validate("mlx5"))
    ecn_capable: bool = True
    recovery: Annotated[str, one_of("go-back-n", "selective")] = "go-back-n"
    reorder_buffer: Size = 4_000_000
    reorder_window: Annotated[Time | None, *or_word("auto")] = None
    paths: Annotated[int, whole(1, 64)] = 1
    window: Annotated[PositiveSize | None, *or_word("auto")] = None
    roce: Annotated[str, one_of("v2", "v1")] = "v2"
    timeout: Annotated[int, between(TIME, "8us", "5s"), AS_TIME] = TIME.parse("1ms")
    retries: Annotated[int, whole(0, 7)] = 7
    ack_every: Annotated[int, whole(1, 66)] = 8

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
