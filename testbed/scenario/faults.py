"""The `faults` section."""

from typing import Annotated

from pydantic import model_validator
from typing_extensions import Self

from testbed.scenario.topology.graph import Graph
from testbed.scenario.values.clock import NEVER
from testbed.scenario.values.fields import (
    Period,
    Probability,
    Problem,
    Rate,
    Section,
    Time,
    one_of,
    or_word,
    require_known,
    share,
    whole,
)
from testbed.scenario.values.validation import within

MOST_FAULTS = 500
_OF_LINKS = ("loss", "duplicate", "drop", "mark", "corrupt", "ber", "down", "flap", "mtu", "program")
_OF_HOSTS = ("receive_rate", "pause_forever")


class ChosenPacket(Section):
    flow: str | None = None
    """The flow's name. Default: the first queue pair to pass."""
    psn: Annotated[int, whole(0, 2**24 - 1)]
    """The packet's sequence number, counted from 0."""
    transmission: Annotated[int, whole(1, 1000)] = 1
    """1 is its first time through the port, and 2 its second."""


class Flap(Section):
    down: Period
    """How long the link is down each time."""
    up: Period
    """How long it is up in between."""


class Fault(Section):
    port: str | None = None
    """A place: what one node sends to another, as in `"leaf2:h4"`. Of parallel cables, `"leaf1:spine1"` is all and
    `"leaf1:spine1/2"` is one."""
    link: str | None = None
    """A place: a port and its way back."""
    host: str | None = None
    """The place of `receive_rate` and `pause_forever`: a host with all its NICs, or one NIC such as `h1/rail2`."""
    switch: str | None = None
    """A place: all the links of a switch."""
    loss: Probability | None = None
    """Random loss of all but pause frames."""
    burst: Annotated[int, whole(1, 100_000)] | None = None
    """`loss` comes in bursts of this mean length."""
    duplicate: Probability | None = None
    """Sends packets twice. The copy follows at once, and takes its time on the link."""
    drop: ChosenPacket | None = None
    """Drops one packet."""
    mark: ChosenPacket | None = None
    """Marks one packet with ECN's CE."""
    corrupt: ChosenPacket | None = None
    """Corrupts one packet."""
    ber: Annotated[float, share("0", "0.1")] | None = None
    """Independent bit errors under RS(544,514), with codeword counters."""
    down: bool | None = None
    """Loses everything, and routes react."""
    flap: Flap | None = None
    """Loses everything by turns, and routes do not react."""
    mtu: Annotated[int, whole(68, 65535)] | None = None
    """Drops longer IP packets."""
    program: str | None = None
    """A C file with [your own eBPF](scenarios.md#faults), for a `port`."""
    receive_rate: Rate | None = None
    """The host takes packets this slowly, so its NIC pauses."""
    pause_forever: bool | None = None
    """The host's NIC pauses, and delivers nothing."""
    only: Annotated[str, one_of("roce", "rc")] | None = None
    """`loss` spares other traffic. `rc` is reliable connections, with their ACKs and selective ACKs."""
    start: Time = 0
    """When the fault begins."""
    end: Annotated[Time | None, or_word("never")] = None
    """When it ends."""

    @model_validator(mode="after")
    def _is_one_fault(self) -> Self:
        if len(kinds := self._kinds()) != 1:
            found = " and ".join(kinds) or "none"
            raise ValueError(f"a fault has one of {', '.join(_OF_LINKS + _OF_HOSTS)}. This has {found}")
        allowed = (
            ["host"] if self.kind in _OF_HOSTS else ["port"] if self.program is not None else ["port", "link", "switch"]
        )
        targets = [key for key in ("port", "link", "host", "switch") if getattr(self, key) is not None]
        if len(targets) != 1 or targets[0] not in allowed:
            raise ValueError(f"a `{self.kind}` fault needs one {' or one '.join(allowed)}")
        if self.burst and (self.loss is None or self.loss > self.burst / (self.burst + 1)):
            raise Problem(("burst",), f"bursts of {self.burst} need a `loss` of at most {self.burst}/{self.burst + 1}")
        if self.end is not None and self.end <= self.start:
            raise Problem(("end",), "the fault ends before it starts")
        if self.only and self.kind != "loss":
            raise Problem(("only",), "`only` narrows a `loss`, and no other fault")
        return self

    def _kinds(self) -> list[str]:
        given = {kind: getattr(self, kind) for kind in _OF_LINKS + _OF_HOSTS}
        return [kind for kind, value in given.items() if value is not None and value is not False]

    @property
    def kind(self) -> str:
        return self._kinds()[0]

    @property
    def target(self) -> str:
        return self.port or self.link or self.host or self.switch or ""

    @property
    def until(self) -> int:
        return NEVER if self.end is None else self.end

    @property
    def packet(self) -> ChosenPacket | None:
        return self.drop or self.mark or self.corrupt

    def nics(self, graph: Graph) -> list[str]:
        """Those that a host's fault acts on."""
        return graph.nics_of(self.host) if self.host else []

    def ports(self, graph: Graph) -> list[str]:
        if self.host:
            return [port.name for nic in self.nics(graph) for port in graph.ports_of(nic)]
        ports = graph.ports_of(self.switch) if self.switch else graph.ports_named(self.target)
        return [name for port in ports for name in ([port.name] if self.port else [port.name, port.far_end])]

    def links(self, graph: Graph) -> list[tuple[str, str]]:
        """The cables of its ports, each as the ports at its two ends, in the order of their names."""
        ports = [graph.ports[name] for name in self.ports(graph)]
        return sorted({(min(port.name, port.far_end), max(port.name, port.far_end)) for port in ports})

    def check_against(self, graph: Graph, rdma_flows: list[str]) -> None:
        key = next(key for key in ("port", "link", "host", "switch") if getattr(self, key) is not None)
        with within(key):
            if key == "switch":
                require_known((), "switch", self.target, graph.switches)
            elif key == "host":
                graph.nics_of(self.target)
            elif len(ports := graph.ports_named(self.target)) > 1 and (self.packet or self.program is not None):
                raise Problem((), f"a `{self.kind}` fault acts on one cable. Name one, such as {ports[0].name}")
        if self.packet and self.packet.flow is not None:
            require_known((self.kind, "flow"), "RDMA flow", self.packet.flow, rdma_flows)
