"""What runs on a fabric: the `flows`, `workloads` and `commands` sections, with each workload spelled out."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, PlainSerializer, PlainValidator

from testbed.scenario.steps.files import TraceFile
from testbed.scenario.steps.step import Step
from testbed.scenario.steps.trace import Trace
from testbed.scenario.steps.training import Training
from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic import collectives, patterns, tools
from testbed.scenario.traffic.commands import MOST_COMMANDS, Command
from testbed.scenario.traffic.flows import MOST_QUEUE_PAIRS, Flow
from testbed.scenario.traffic.workload import Expansion, Surroundings, Workload
from testbed.scenario.values.fields import MAYBE_LIST, Period, Problem, Section, choose, or_word, require_known
from testbed.scenario.values.validation import within

Named = TypeVar("Named", Flow, Command, Workload)

KINDS: dict[str, type[Workload]] = {
    "incast": patterns.Incast,
    "permutation": patterns.Permutation,
    "poisson": patterns.Poisson,
    **dict.fromkeys(("all-reduce", "all-gather", "reduce-scatter"), collectives.Chunked),
    **dict.fromkeys(("broadcast", "reduce", "gather", "scatter"), collectives.Rooted),
    "all-to-all": collectives.AllToAll,
    "send-receive": collectives.SendReceive,
    "training": Training,
    "trace": Trace,
    "perftest": tools.Perftest,
    "rping": tools.Rping,
    "pingpong": tools.Pingpong,
    "mpi": tools.Mpi,
}
TRAFFIC_SECTIONS = ("flows", "workloads", "commands")
_MOST_OTHER_PROGRAMS = 64


def _of_its_kind(given: Any) -> Workload:
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError(f"a workload is a mapping with a `kind`: {', '.join(KINDS)}")
    try:
        kind = choose(given["kind"], KINDS)
    except ValueError as error:
        raise Problem(("kind",), str(error)) from None
    with within():
        return KINDS[kind].model_validate(given | {"kind": kind})


AnyWorkload = Annotated[
    Workload,
    PlainValidator(_of_its_kind),
    PlainSerializer(lambda workload: workload.model_dump(by_alias=True, warnings=False)),
]


class TrafficSections(Section):
    flows: Annotated[list[Flow], MAYBE_LIST] = Field(default_factory=list, max_length=MOST_QUEUE_PAIRS)
    """Transfers between two hosts. Those with the same `start` begin together, after all are connected."""
    workloads: Annotated[list[AnyWorkload], MAYBE_LIST] = Field(default_factory=list, max_length=_MOST_OTHER_PROGRAMS)
    """Ready sets of flows or commands, with figures of their own in the result: see [Workloads](workloads.md)."""
    commands: Annotated[list[Command], MAYBE_LIST] = Field(default_factory=list, max_length=MOST_COMMANDS)
    """Any programs, on hosts: see [Programs](programs.md#commands)."""
    limit: Annotated[Period | None, or_word("auto")] = None
    """What has not finished by then is `stalled`. `auto` is generous for the traffic."""


class Traffic:
    """Raises Problem."""

    def __init__(self, written: TrafficSections, graph: Graph, folder: Path, seed: int) -> None:
        _give_names("flows", written.flows, lambda flow: f"{flow.source}-{flow.target}")
        _give_names("commands", written.commands, Command.usual_name)
        _give_names("workloads", written.workloads, lambda workload: getattr(workload, "test", workload.kind))
        earlier_flows: dict[str, Flow] = {}
        for index, flow in enumerate(written.flows):
            with within("flows", index):
                flow.check_against(graph)
                for name in flow.after or []:
                    require_known(("after",), "earlier flow of the built-in program", name, earlier_flows)
            earlier_flows |= {flow.name: flow} if flow.program == "builtin" else {}
        for index, command in enumerate(written.commands):
            with within("commands", index, "host"):
                command.check_against(graph)
            for name in command.after:
                earlier = [each.name for each in written.commands[:index] if not each.ready]
                require_known(("commands", index, "after"), "earlier command", name, earlier)
        self.flows, self.commands = list(written.flows), list(written.commands)
        self.workloads: list[tuple[Workload, Expansion]] = []
        for index, workload in enumerate(written.workloads):
            with within("workloads", index):
                expansion = workload.expand(
                    Surroundings(graph, folder, random.Random(f"{seed} {workload.name}"), index)
                )
                self._add(workload, expansion)
        self._check_size("flows")
        self._servers_before = {
            command.name: [each for each in group[:index] if each.ready]
            for group in (written.commands, *(expansion.commands for _, expansion in self.workloads))
            for index, command in enumerate(group)
        }

    @property
    def has_only_commands(self) -> bool:
        """A schedule that only computes has no flows, and yet takes time."""
        return not self.flows and not any(expansion.wiring for _, expansion in self.workloads)

    @property
    def warnings(self) -> list[str]:
        """What of its traces was left out."""
        steps = (workload for workload, _ in self.workloads if isinstance(workload, Step))
        return [f"workloads.{step.name}: {warning}" for step in steps for warning in step.plan.warnings]

    @property
    def trace_files(self) -> dict[str, TraceFile]:
        """By the paths of their copies in a run folder."""
        traces = ((index, each) for index, (each, _) in enumerate(self.workloads) if isinstance(each, Trace))
        return {file.copy_path(index): file for index, trace in traces for file in trace.files}

    def servers_awaited_by(self, command: Command) -> list[Command]:
        """The servers before it in its own list: the scenario's commands, or its workload's."""
        return self._servers_before[command.name]

    def _add(self, workload: Workload, expansion: Expansion) -> None:
        for added, present in ((expansion.flows, self.flows), (expansion.commands, self.commands)):
            if clash := {each.name for each in added} & {each.name for each in present}:
                raise Problem(("name",), f"the name {min(clash)!r} is taken")
        self.workloads.append((workload, expansion))
        self.flows += expansion.flows
        self.commands += expansion.commands
        self._check_size()

    def _check_size(self, *place: str) -> None:
        if (count := sum(flow.qps for flow in self.flows)) > MOST_QUEUE_PAIRS:
            raise Problem(place, f"there are {count} queue pairs, and the limit is {MOST_QUEUE_PAIRS}")
        if sum(flow.program in ("ib_write_bw", "iperf3") for flow in self.flows) > _MOST_OTHER_PROGRAMS:
            raise Problem(place, f"at most {_MOST_OTHER_PROGRAMS} flows can have a program of their own")


def _give_names(section: str, items: Sequence[Named], usual: Callable[[Named], str]) -> None:
    taken: set[str] = set()
    for index, item in enumerate(items):
        if item.name in taken:
            raise Problem((section, index, "name"), f"two {section} are named {item.name!r}")
        taken |= {item.name} - {""}
    counts: dict[str, int] = {}
    for item in items:
        while not item.name:
            stem = usual(item)[:58]
            counts[stem] = counts.get(stem, 0) + 1
            if (name := stem if counts[stem] == 1 else f"{stem}-{counts[stem]}") not in taken:
                item.name = name
                taken.add(name)
