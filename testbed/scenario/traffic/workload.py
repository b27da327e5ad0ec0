"""What every item of the `workloads` section has. Each kind turns itself into flows, commands or a schedule."""

import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic.commands import Command
from testbed.scenario.traffic.flows import Dscp, Flow
from testbed.scenario.traffic.schedule import Schedule
from testbed.scenario.traffic.wiring import Wiring
from testbed.scenario.values.fields import ItemName, Problem, Section, Time, Written, or_word, whole
from testbed.scenario.values.validation import within

Hosts = Annotated[
    list[str] | None,
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Written("host, list", type=["string", "array"], items={"type": ["string", "integer"]}),
]
SomeHosts = Annotated[Hosts, or_word("all")]


@dataclass(frozen=True)
class Surroundings:
    graph: Graph
    folder: Path
    random: random.Random
    number: int  # its place in the list


class Round(NamedTuple):
    """One size of a collective, which is timed between the ends of two operations."""

    size: int
    begin: int
    end: int


@dataclass
class Expansion:
    flows: list[Flow] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    # The rest is for a workload that is a schedule. Its flows are then the schedule's sends.
    wiring: Wiring | None = None
    rounds: list[Round] = field(default_factory=list)
    ideal_time: int = 0
    memory_bytes: int = 0

    @property
    def schedule(self) -> Schedule | None:
        return self.wiring.schedule if self.wiring else None


class Workload(Section):
    kind: str
    """Which workload it is."""
    name: ItemName = ""
    """Its flows and commands are named `NAME:...`. Default: its kind, or its `test`."""
    start: Time = 0
    """When it begins."""
    dscp: Dscp = 26
    """The DSCP of its RoCE packets. What a program exchanges in order to connect has DSCP 0."""
    nic: str | None = None
    """The [NIC or network](clusters.md#choosing-a-nic) that its hosts use, such as `rail2`. Default: the first that
    they share, or for a collective all their rails."""

    def expand(self, around: Surroundings) -> Expansion:
        """Raises Problem."""
        raise NotImplementedError


class FlowWorkload(Workload):
    qps: Annotated[int, whole(1, 16)] = 1
    """The queue pairs of each of its flows."""

    def flow(self, graph: Graph, source: str, target: str, size: int, **changes: Any) -> Flow:
        usual: dict[str, Any] = {
            "name": f"{self.name}:{source}-{target}",
            "start": self.start,
            "nic": self.nic,
            "qps": min(self.qps, size),
        }
        flow = Flow.model_construct(source=source, target=target, bytes=size, dscp=self.dscp, **usual | changes)
        try:
            flow.check_against(graph)
        except Problem as problem:
            raise Problem((), str(problem)) from None
        return flow


def chosen_hosts(key: str, given: list[str] | None, graph: Graph, least: int = 2, nic: str | None = None) -> list[str]:
    """Hosts or NICs, with ranges spelled out. With none given, all hosts that have this `nic`."""
    with within("nic"):
        hosts = graph.hosts_with(nic) if given is None else []
    for index, written in enumerate(given or []):
        with within(key, index):
            for host in graph.expand([written]):
                graph.nic(host, nic)
                if host in hosts:
                    raise Problem((), f"{host} is listed twice")
                hosts.append(host)
    if len(hosts) < least:
        raise Problem((key,), f"this needs {least} or more hosts")
    return hosts
