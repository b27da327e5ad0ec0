"""The `flows` section."""

import math
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator
from typing_extensions import Self

from testbed.scenario.topology.graph import Graph, Port
from testbed.scenario.values.fields import (
    AS_SIZE,
    ItemName,
    Problem,
    Section,
    Time,
    between,
    one_of,
    or_word,
    require_known,
    whole,
)
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.validation import within

MOST_QUEUE_PAIRS = 16_000
MOST_FLOW_SIZE = "100GB"
MOST_PATH_SWITCHES = 15
_DEFAULT_MESSAGE = 1 << 20
_PERFTEST_LEAST_MESSAGES = 5


def _not_a_tos_byte(value: Any) -> Any:
    if str(value).isdecimal() and 63 < int(value) < 256:
        raise ValueError(f"{value} looks like a TOS byte, of which DSCP is six bits. Did you mean {int(value) >> 2}?")
    return value


Dscp = Annotated[int, whole(0, 63), BeforeValidator(_not_a_tos_byte)]
FlowSize = Annotated[int, between(SIZE, "1", MOST_FLOW_SIZE), AS_SIZE]


class Flow(Section):
    name: ItemName = ""
    """Its name in the result, in `expect` and in `--set`. Default: `FROM-TO`."""
    source: str = Field(alias="from")
    """The host that the data comes from, for a READ too. `h1/rail2` names one of its NICs."""
    target: str = Field(alias="to")
    """The host that the data goes to."""
    bytes: FlowSize
    """How much it moves."""
    nic: str | None = None
    """The [NIC or network](clusters.md#choosing-a-nic) that both hosts use, such as `rail2`. Default: the first that
    they share."""
    program: Annotated[str, one_of("builtin", "ib_write_bw", "iperf3")] = "builtin"
    """The built-in program checks every byte. `ib_write_bw` is unmodified, and `iperf3` sends TCP."""
    verb: Annotated[str, one_of("write", "read", "send")] = "write"
    """The RDMA operation. A message is read in pieces: of 16 packets, or more on a long path."""
    start: Time = 0
    """When it begins."""
    after: list[str] | None = None
    """Names of flows above it. It begins when they have all completed, and not before `start`."""
    qps: Annotated[int, whole(1, 128)] = 1
    """The bytes are split over this many queue pairs."""
    message: Annotated[int, between(SIZE, "1", "256MiB"), AS_SIZE] = _DEFAULT_MESSAGE
    """The bytes are sent as messages of this size."""
    in_flight: Annotated[int | None, whole(1, 1024), or_word("auto")] = None
    """Messages posted at once. 1 makes each wait for the last, and `auto` fills the path and its queues."""
    dscp: Dscp = 26
    """The DSCP of its packets, not the TOS byte. Default: 26, or 0 for TCP."""
    path: list[str] | None = None
    """The switches to cross. ACKs return the same way. `spine1/2` enters spine1 by the second of parallel cables.
    Default: as routing chooses."""
    dport: Annotated[int, whole(0, 65535)] | None = None
    """Its label in [`fct.txt`](import.md#fcttxt). Packets do not carry it. Default: 100."""
    _placed: list[list[str]] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _suits_its_program(self) -> Self:
        if self.bytes < self.qps:
            raise Problem(("qps",), f"{self.bytes} bytes cannot be split over {self.qps} queue pairs")
        if self.program != "builtin" and self.verb != "write":
            raise Problem(("verb",), f"{self.program} cannot {self.verb}. Leave out `program` or `verb`")
        if self.program != "builtin" and self.after:
            raise Problem(("after",), f"{self.program} cannot wait for other flows. Leave out `program` or `after`")
        if self.program == "iperf3":
            if self.path is not None or self.in_flight or self.message != _DEFAULT_MESSAGE:
                raise ValueError("path, message and in_flight are for RDMA flows, and iperf3 uses TCP")
            self.dscp = self.dscp if "dscp" in self.model_fields_set else 0
        if self.program == "ib_write_bw":
            self._choose_equal_messages()
        return self

    def _choose_equal_messages(self) -> None:
        share, least = self.bytes // self.qps, _PERFTEST_LEAST_MESSAGES
        if "message" not in self.model_fields_set:
            fewest = max(least, math.ceil(share / _DEFAULT_MESSAGE))
            self.message = share // next((n for n in range(fewest, 2 * fewest + 100) if share % n == 0), 1)
        if self.bytes % (self.qps * self.message) or share // self.message < least:
            raise Problem(
                ("bytes",),
                f"ib_write_bw sends {least} or more equal messages on each queue pair. "
                "Make bytes such a multiple of qps x message",
            )

    @property
    def is_own(self) -> bool:
        """Whether one of the kit's own programs moves it."""
        return self.program not in ("ib_write_bw", "iperf3")

    @property
    def is_rdma(self) -> bool:
        return self.program != "iperf3"

    @property
    def requester(self) -> str:
        """The host that posts its requests, whose NIC's timeout, retries and window apply."""
        return self.target if self.verb == "read" else self.source

    @property
    def placed(self) -> list[list[str]]:
        """The nodes that SRv6 placement chose for each queue pair."""
        return self._placed

    def fixed_paths(self) -> list[list[str]]:
        """The nodes of each queue pair's path, or nothing if the routes decide."""
        return self.placed if self.path is None else [self._pinned_nodes()] * self.qps

    def _pinned_nodes(self) -> list[str]:
        return [self.source, *(step.partition("/")[0] for step in self.path or []), self.target]

    def cables_along(self, graph: Graph, nodes: list[str]) -> list[list[Port]]:
        """For each hop of one of its fixed paths, the ports that it may take."""
        wanted = {hop: step for hop, step in enumerate(self.path or []) if "/" in step}
        return [
            [port for port in graph.cables(*ends) if hop not in wanted or port.name.endswith(f":{wanted[hop]}")]
            for hop, ends in enumerate(pairwise(nodes))
        ]

    def streams(self) -> list[int]:
        """The bytes of each queue pair."""
        share, extra = divmod(self.bytes, self.qps)
        return [share + (index < extra) for index in range(self.qps)]

    def packets(self, mtu: int) -> int:
        messages, rest = divmod(self.streams()[0], self.message)
        return self.qps * (messages * math.ceil(self.message / mtu) + math.ceil(rest / mtu))

    def ports(self, graph: Graph) -> list[Port]:
        """Its pinned path, or one of those that ECMP may give it."""
        if self.path is None:
            return graph.ports_along(graph.some_path(self.source, self.target))
        return [cables[0] for cables in self.cables_along(graph, self._pinned_nodes())]

    def check_against(self, graph: Graph) -> None:
        """Afterwards `source` and `target` are the names of NICs."""
        for key, name, choice in (
            ("from", self.source, None),
            ("to", self.target, None),
            ("nic", self.source, self.nic),
            ("nic", self.target, self.nic),
        ):
            if choice is not None or name not in graph.nics:
                with within(key):
                    graph.nic(name, choice)
        self.source, self.target = graph.endpoints(self.source, self.target, self.nic)
        if self.source == self.target:
            raise Problem(("to",), f"{self.source} sends to itself, which never enters the fabric. Name another host")
        # Where a host has several NICs, a program can pick two that nothing joins. That fails in the run.
        if (self.source, self.target) not in graph.routes and {self.source, self.target} <= set(graph.hosts):
            raise Problem(
                ("to",), f"{self.target} cannot be reached from {self.source}. Add a link or a spine that joins them"
            )
        if self.path is None:
            return
        nodes = self._pinned_nodes()
        for index, name in enumerate(nodes[1:-1]):
            require_known(("path", index), "switch", name, graph.switches)
        if len(self.path) > MOST_PATH_SWITCHES:
            raise Problem(("path",), f"a path has at most {MOST_PATH_SWITCHES} switches")
        for node, peer in pairwise(nodes):
            if not graph.cables(node, peer):
                shortest = ", ".join(graph.some_path(self.source, self.target)[1:-1])
                raise Problem(("path",), f"no link joins {node} and {peer}. A path that exists is [{shortest}]")
        for index, (step, cables) in enumerate(zip(self.path, self.cables_along(graph, nodes), strict=False)):
            if not cables:
                ways = ", ".join(port.name.partition(":")[2] for port in graph.cables(*nodes[index : index + 2]))
                raise Problem(("path", index), f"there is no such cable. From {nodes[index]}, choose from {ways}")
            if "/" in step and cables[0].lag:
                raise Problem(("path", index), f"a LAG chooses its own cable. Write {nodes[index + 1]}")
