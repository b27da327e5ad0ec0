"""The settings of one port, and the `switch` section."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, TypeAdapter, model_validator
from typing_extensions import Self

from testbed.scenario.devices.balancers import ROUTINGS, Conweave, Drill
from testbed.scenario.devices.queues import Ecn as Ecn
from testbed.scenario.devices.queues import PositiveSize as PositiveSize
from testbed.scenario.devices.queues import SwitchClass, TrafficClass
from testbed.scenario.devices.queues import Watchdog as Watchdog
from testbed.scenario.values.fields import (
    AS_RATE,
    AS_SIZE,
    AS_TIME,
    SWITCHED,
    Alpha,
    Period,
    Priority,
    Problem,
    Rate,
    Section,
    Size,
    Time,
    Written,
    between,
    choose,
    one_of,
    or_false,
    or_word,
    whole,
)
from testbed.scenario.values.lengths import Length
from testbed.scenario.values.units import RATE, SIZE, TIME

PRIORITIES = range(8)
CNP_PRIORITY = 6
DSCP_MAPS = {
    "nvidia": [dscp >> 3 for dscp in range(64)],
    "sonic": [{3: 3, 4: 4, 5: 2, 8: 0, 46: 5, 48: 6}.get(dscp, 1) for dscp in range(64)],
}
_FIVE_TUPLE = ("src_ip", "dst_ip", "protocol", "src_port", "dst_port")
MOST_SLICES = 4
Dscp = Annotated[int, whole(0, 63)]
_Reaction = Annotated[int, between(TIME, "0", "1ms"), AS_TIME]
ModelName = Annotated[
    Any,
    BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given),
    Written("a name, a file or a mapping", type=["string", "object"]),
]


def _dscp_map(value: Any) -> Any:
    if not isinstance(value, dict):
        return choose(value, DSCP_MAPS)
    return TypeAdapter(dict[Dscp, Priority]).validate_python(value)


def _on_off(value: Any) -> Any:
    return {True: "on", False: "off"}[value] if isinstance(value, bool) else value


_PRIORITY_BY_DSCP = {"type": "object", "additionalProperties": {"type": "integer", "minimum": 0, "maximum": 7}}
DscpMap = Annotated[
    dict[int, int] | str,
    PlainValidator(_dscp_map),
    PlainSerializer(lambda same: same),
    Written("`nvidia`, `sonic` or mapping", anyOf=[{"enum": list(DSCP_MAPS)}, _PRIORITY_BY_DSCP]),
]


class _Priorities(Section):
    priorities: list[Priority] | None = None
    """The lossless priorities. Default: [3], or [3, 4] with `dscp_map: sonic`."""


class NicPfc(_Priorities):
    xoff: PositiveSize = 64_000
    """The NIC pauses its switch when it holds this much of a priority for its host."""
    xon: Size | None = None
    """It resumes the switch at this much. Default: 75 % of `xoff`."""

    @model_validator(mode="after")
    def _settle_thresholds(self) -> Self:
        self.xon = _xon_below(self.xoff, self.xoff * 3 // 4 if self.xon is None else self.xon)
        return self


_BY_RATE_AND_LENGTH = Written(
    "mapping",
    type="object",
    additionalProperties={"type": "object", "additionalProperties": {"type": ["string", "number"]}},
)


class Pfc(_Priorities):
    alpha: Alpha | None = None
    """An ingress port and priority pauses at alpha times the free pool. Default: 1/8."""
    resume_offset: Annotated[Size | None, or_word("auto")] = None
    """How far below that dynamic threshold it resumes. `auto` is two frames."""
    xoff: PositiveSize | None = None
    """A static threshold to pause at, instead of `alpha`."""
    xon: Size | None = None
    """The static threshold to resume at. Default: 80 % of `xoff`."""
    headroom: Annotated[Size | None, or_word("auto")] = None
    """Room for what arrives after a pause, per port and priority. `auto` is the entry of `headroom_table`, or else
    [what the link needs](switches.md#headroom)."""
    headroom_table: Annotated[dict[Rate, dict[Length, Size]] | None, _BY_RATE_AND_LENGTH] = None
    """Headroom by rate and cable length, as in `{100G: {5m: 54KB, 300m: 101KB}}`. A port takes the shortest length
    that covers its cable."""
    reserve: Size = 0
    """What each port always has for each lossless priority, unless that class has a `reserve`."""
    quanta: Annotated[int, whole(256, 0xFFFF)] = 0xFFFF
    """A pause's length, in units of 512 bit times. It is refreshed half way."""

    @model_validator(mode="after")
    def _settle_thresholds(self) -> Self:
        if self.xoff is None:
            if self.xon is not None:
                raise Problem(("xon",), "xon needs xoff. Without them, thresholds are dynamic")
            self.alpha = self.alpha or 1 / 8
            return self
        if self.alpha:
            raise Problem(("alpha",), "alpha sets a dynamic threshold and xoff a static one. Give only one")
        if self.resume_offset is not None:
            raise Problem(("resume_offset",), "this is for dynamic thresholds. With xoff, give xon")
        self.xon = _xon_below(self.xoff, self.xoff * 4 // 5 if self.xon is None else self.xon)
        return self


def _xon_below(xoff: int, xon: int) -> int:
    if xon > xoff:
        raise Problem(
            ("xon",),
            f"xon ({SIZE.exact(xon)}) is above xoff ({SIZE.exact(xoff)}), so a pause would end as it began. Lower xon",
        )
    return xon


class Pools(Section):
    lossless: Size
    """The part for lossless priorities."""
    lossy: Size
    """The part for all others."""


class Hash(Section):
    seed: Annotated[int, whole(0, 2**63 - 1)] = 0
    """Another seed puts flows on other paths."""
    fields: list[Annotated[str, one_of(*_FIVE_TUPLE, "dst_qp")]] = Field(default_factory=lambda: list(_FIVE_TUPLE))
    """What is hashed. Default: all but `dst_qp`."""
    per_switch: bool = True
    """Each switch mixes its own number into the seed. With `false`, switches with one seed hash alike, and tiers
    [polarise](clusters.md#hashing)."""


class NicPort(Section):
    """What a NIC's port and a switch's have in common."""

    _class_kind: ClassVar[type[TrafficClass]] = TrafficClass

    pfc: Annotated[NicPfc | None, SWITCHED] = Field(default=True, validate_default=True)
    """Priority flow control. With `false` the NIC neither sends nor obeys pauses. Default: as the switch."""
    pause_response: Annotated[_Reaction | None, or_word("ieee")] = 0
    """How long the port takes to act on a pause frame. `ieee` is the most that 802.3 allows at its rate."""
    trust: Annotated[str, one_of("dscp", "pcp")] = "dscp"
    """What [gives a packet its priority](queues.md#trust-and-vlan-tags): `dscp_map`, or the PCP in its VLAN tag."""
    vlan: Annotated[Annotated[int, whole(1, 4094)] | None, or_word("untagged")] = None
    """Frames on the port's link carry an 802.1Q tag with this ID, both ways. Its PCP is the sender's priority."""
    dscp_map: DscpMap = "nvidia"
    """Gives each DSCP a priority. `nvidia` is DSCP / 8. A mapping is `{DSCP: priority}`, with 0 for the rest."""
    classes: dict[Priority, TrafficClass] = Field(default_factory=dict)
    """Scheduling and buffer limits of each priority, as in `{3: {weight: 70}}`."""
    dcbx: Annotated[str, one_of("willing", "on", "off"), BeforeValidator(_on_off)] = "off"
    """`willing` adopts the switch's settings, and `on` only reports a mismatch. Default: `willing` if the switch's is
    on, or `off`."""

    @model_validator(mode="after")
    def _spell_out(self) -> Self:
        if self.pfc and self.pfc.priorities is None:
            self.pfc.priorities = [3, 4] if self.dscp_map == "sonic" else [3]
        self.classes = {priority: self.classes.get(priority) or self._class_kind() for priority in PRIORITIES}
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
    _class_kind = SwitchClass

    classes: dict[Priority, SwitchClass] = Field(default_factory=dict)  # type: ignore[assignment]
    """Each priority's scheduling, buffer limits and [queue](queues.md), as in `{3: {weight: 70}}`."""
    pfc: Annotated[Pfc | None, SWITCHED] = Field(default=True, validate_default=True)  # type: ignore[assignment]
    """Priority flow control. `false` makes every class lossy."""
    ecn: Annotated[Ecn | None, SWITCHED] = Field(default=True, validate_default=True)
    """RED marking, by the egress queue that a packet leaves."""
    watchdog: Annotated[Watchdog | None, SWITCHED] = None
    """The PFC watchdog, which stops a queue from obeying pauses that last too long."""
    dcbx: Annotated[str, one_of("on", "off"), BeforeValidator(_on_off)] = "off"
    """`on` exchanges PFC, ETS and application TLVs in LLDP, once, before the traffic."""
    trim: Annotated[PositiveSize | None, or_false("120KB")] = None
    """A lossy queue above this size [trims packets](transports.md#selective-repeat). `true` is 120KB."""
    slice: Annotated[Annotated[int, whole(1, MOST_SLICES)] | None, or_word("auto")] = None
    """Which of the switch's `slices` the port uses. With `auto`, ports fill the slices in the order of their links."""

    @model_validator(mode="before")
    @classmethod
    def _lay_queues_over_the_port(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("classes"), dict):
            return given

        def laid_over(queue: dict[str, Any]) -> dict[str, Any]:
            shared = [key for key in ("ecn", "watchdog") if isinstance(given.get(key), dict)]
            own: dict[str, Any] = {key: {} if queue[key] is True else queue[key] for key in shared if key in queue}
            return queue | {key: given[key] | value for key, value in own.items() if isinstance(value, dict)}

        classes = {name: laid_over(each) if isinstance(each, dict) else each for name, each in given["classes"].items()}
        return given | {"classes": classes}

    def ecn_of(self, priority: int) -> Ecn | None:
        own = self.classes[priority].ecn
        return self.ecn if own is None else own or None

    def watchdog_of(self, priority: int) -> Watchdog | None:
        own = self.classes[priority].watchdog
        return self.watchdog if own is None else own or None


class Switch(SwitchPort):
    model: ModelName = "ideal"
    """A [real switch](switches.md) from `testbed models`, or a file of your own. Every other key goes over it."""
    latency: _Reaction = 0
    """The time that a packet spends in the pipeline, before it is queued."""
    cut_through: bool = False
    """The pipeline starts on a frame's first 64 bytes, unless the frame leaves by a faster port."""
    buffer: Size = 4_000_000
    """Shared by a switch's ports. Headroom and reserves come on top."""
    cell: Annotated[Annotated[int, between(SIZE, "32", "4KiB"), AS_SIZE] | None, or_word("none")] = None
    """A frame takes whole cells of this size, in the buffer and in every threshold."""
    slices: Annotated[int, whole(1, MOST_SLICES)] = 1
    """The buffer and the headroom pool are cut into this many equal parts, and a port can use only one."""
    slice_rate: Annotated[Annotated[int, between(RATE, "1M", "200T"), AS_RATE] | None, or_word("auto")] = None
    """The sum of the rates of the ports that one slice serves. `auto` spreads the ports evenly."""
    headroom_pool: Annotated[PositiveSize | None, or_word("unlimited")] = None
    """The most headroom that all ports can use at once. It comes on top of `buffer`."""
    hold_until_sent: bool = False
    """A frame keeps its space until its last bit has left, rather than its first."""
    pools: Pools | None = None
    """Splits the buffer in two. Default: one pool."""
    credits: Annotated[Annotated[int, between(SIZE, "16KB", "2MB"), AS_SIZE] | None, or_false("128KB")] = None
    """[Credits](transports.md#credits) of this size replace pause frames on every link. `true` is 128KB."""
    routing: Annotated[str, one_of(*ROUTINGS)] = "ecmp"
    """How a RoCE packet [chooses among the shortest paths](transports.md#routing)."""
    hash: Hash = Field(default_factory=Hash)
    """ECMP's hash."""
    flowlet_gap: Period = TIME.parse("256us")
    """Under `routing: flowlet`, the silence after which a flow may move."""
    drill: Drill = Field(default_factory=Drill)
    """The settings of [`routing: drill`](balancers.md#drill)."""
    conweave: Conweave = Field(default_factory=Conweave)
    """The settings of [`routing: conweave`](balancers.md#conweave)."""
    reroute: Annotated[Time | None, or_word("never")] = TIME.parse("1ms")
    """How long routes take to leave a link that is `down`."""

    @model_validator(mode="after")
    def _fits_the_buffer(self) -> Self:
        if self.pools and self.pools.lossless + self.pools.lossy > self.buffer:
            raise Problem(("pools",), f"the pools add up to more than the buffer of {SIZE.exact(self.buffer)}")
        if self.credits and not self.pfc:
            raise Problem(("credits",), "credits guard the priorities in pfc.priorities, so pfc cannot be false")
        if self.credits and (self.cell or self.headroom_pool):
            cause = "credits promise bytes, which cells and a shared headroom pool cannot"
            raise Problem(("credits",), f"{cause}. Set cell to none, and headroom_pool to unlimited")
        return self

    @property
    def lossless_pool(self) -> int:
        """Of one slice."""
        return (self.pools.lossless if self.pools else self.buffer) // self.slices
