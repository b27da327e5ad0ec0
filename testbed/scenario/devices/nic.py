"""The `nic` section: a host's transport and congestion control."""

from typing import Annotated, Any

from pydantic import Field, model_validator
from typing_extensions import Self

from testbed.scenario.devices.card import Card
from testbed.scenario.devices.dcqcn import Dcqcn
from testbed.scenario.devices.switch import Dscp, ModelName, PositiveSize
from testbed.scenario.plugins.choice import BALANCER, CONTROL, NONE, Choice, plugin_choice
from testbed.scenario.values.fields import (
    AS_TIME,
    Problem,
    Size,
    Time,
    between,
    one_of,
    or_word,
    whole,
)
from testbed.scenario.values.units import TIME
from testbed.scenario.values.validation import within

STOCK_RXE_WINDOW = 128  # packets, whatever `max_in_flight` says
_MOST_PATHS = 64


class Nic(Card):
    model: ModelName = "ideal"
    """A [real NIC](nics.md) from `testbed models`, or a file of your own. Every other key goes over it."""
    congestion_control: Annotated[Choice, plugin_choice(CONTROL, "dcqcn")] = Choice("dcqcn")
    """How senders slow down: a [bundled algorithm](algorithms.md), or [your own](plugins.md) as in `./mine.c`. To set
    its parameters, write `{name: hpcc, eta: 0.9}` or `{file: ./mine.c, gain: 0.5}`. Default: dcqcn."""
    load_balancer: Annotated[Choice, plugin_choice(BALANCER, "none")] = NONE
    """What chooses each packet's path among `paths`, in the same forms. It needs selective repeat. Default: none."""
    dcqcn: Dcqcn = Field(default_factory=lambda: Dcqcn.model_validate("mlx5"))
    """DCQCN's parameters. Default: mlx5."""
    buffer: PositiveSize = 256_000
    """Holds what has arrived until the host takes it. Headroom comes on top."""
    ecn_capable: bool = True
    """The NIC sets ECT(0) on RoCE."""
    cnp_dscp: Dscp = 48
    """The DSCP of its CNPs, and of selective repeat's ACKs and probes."""
    ack_dscp: Annotated[Dscp | None, or_word("data")] = None
    """The DSCP of its ACKs and NAKs. `data` is their queue pair's, which also holds once that has answered a READ."""
    recovery: Annotated[str, one_of("go-back-n", "selective")] = "go-back-n"
    """How lost packets are resent: by rxe's go-back-N, or by [selective repeat](transports.md#selective-repeat) in the
    NIC."""
    reorder_buffer: Annotated[Size | None, or_word("auto")] = None
    """Under selective repeat, a host's room for early packets. `auto` holds `max_in_flight` packets, and at least
    4MB."""
    reorder_window: Annotated[Time | None, or_word("auto")] = None
    """Under selective repeat, how far a packet may be overtaken before it counts as lost. `auto` is the longest round
    trip and 50us."""
    paths: Annotated[int, whole(1, _MOST_PATHS)] = 1
    """The UDP source ports that a queue pair uses: in turn, or as its `load_balancer` chooses. More than one needs
    selective repeat. Default: 1, or 64 with a load balancer."""
    window: Annotated[PositiveSize | None, or_word("auto")] = None
    """Where `congestion_control: window` starts, which is also its most. `auto` is 1.5 round trips."""
    roce: Annotated[str, one_of("v2", "v1")] = "v2"
    """The version of RoCE on the wire: see [RoCE v1](transports.md#ipv6-and-roce-v1)."""
    timeout: Annotated[int, between(TIME, "8us", "5s"), AS_TIME] = TIME.parse("1ms")
    """The retransmission timeout of flows' queue pairs, rounded to 4.096 us x 2^n. Commands, and
    [workloads that are programs](workloads.md#programs), choose their own."""
    retries: Annotated[int | None, whole(0, 7), or_word("forever")] = 7
    """How often a flow's queue pair resends without an answer before it fails. Hardware has no `forever`.
    Programs choose their own, as for `timeout`."""
    max_in_flight: Annotated[int, whole(1, 32_000)] = 16_384
    """The most packets that a queue pair may have unanswered: see [The window](transports.md#the-window)."""
    ack_every: Annotated[int, whole(1, 66)] = 8
    """The NIC asks for an ACK once in this many packets, and at least twice in a window."""

    @model_validator(mode="before")
    @classmethod
    def _gather_dcqcn(cls, given: Any) -> Any:
        """DCQCN's parameters may be written as any other control's are, and go over those of its own section."""
        if not isinstance(given, dict) or not isinstance(control := given.get(CONTROL), dict) or "file" in control:
            return given
        if str(control.get("name", "dcqcn")).strip().lower() != "dcqcn":
            return given
        section, parameters = given.get("dcqcn") or {}, {key: value for key, value in control.items() if key != "name"}
        with within(CONTROL):
            Dcqcn.model_validate(parameters)
        section = {"preset": section} if isinstance(section, str) else section
        return given | {CONTROL: "dcqcn", "dcqcn": section | parameters if isinstance(section, dict) else section}

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        selective, advice = self.recovery == "selective", "Set nic.recovery to selective"
        if self.load_balancer != NONE:
            if not selective:
                raise Problem((BALANCER,), f"balanced packets overtake each other, which rxe takes for loss. {advice}")
            if "paths" not in self.model_fields_set:
                self.paths = _MOST_PATHS
            if self.paths == 1:
                raise Problem(("paths",), "a load balancer needs several paths to choose from. Set nic.paths to 64")
        if self.paths > 1 and not selective:
            raise Problem(
                ("paths",), f"packets on several paths overtake each other, which rxe takes for loss. {advice}"
            )
        if self.roce == "v1" and selective:
            raise Problem(("roce",), "selective repeat's reports are RoCE v2")
        if selective and self.selective_window:
            self.max_in_flight = min(self.max_in_flight, self.selective_window)
        return self
