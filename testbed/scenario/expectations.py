"""The `expect` section. It is data, and is never evaluated as code."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field, model_validator
from typing_extensions import Self

from testbed.scenario import counters
from testbed.scenario.result_types import FINDINGS, SCALARS, CommandResult, FlowResult, WorkloadResult
from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic.sections import Traffic
from testbed.scenario.values import units
from testbed.scenario.values.fields import Problem, Section, Written, require_known

NAMED_SECTIONS = ("flows", "commands", "workloads")
_TESTS = ("is_", "min", "max", "near", "has", "lacks")


class Expectation(Section):
    value: str
    """A path into [result.json](results.md). `*` sums numbers and lists anything else. `findings` is the kinds of all
    findings, and `alarms` those that are not merely explanations."""
    per: str | None = None
    """Not a check: divides the value by that of another path first."""
    is_: Any = Field(default=None, alias="is")
    """The value equals this."""
    min: float | None = None
    """The value is at least this."""
    max: float | None = None
    """The value is at most this."""
    near: float | None = None
    """The value is `within` some distance of this."""
    within: Annotated[Any, Written("number or percentage", type=["number", "string"])] = None
    """A percentage of `near`, or a number in the value's unit."""
    has: str | None = None
    """The list or text contains this."""
    lacks: str | None = None
    """The list or text does not contain this."""

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if all(getattr(self, test) is None for test in _TESTS):
            raise ValueError("an expectation needs one of is, min, max, near, has and lacks")
        if (self.near is None) != (self.within is None):
            raise ValueError("near and within go together, as in {near: 97.4, within: 1%}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Problem(("min",), "min is above max, so this can never hold")
        if self.near is not None:
            try:
                self.tolerance()
            except ValueError as error:
                raise Problem(("within",), str(error)) from None
        return self

    def tolerance(self) -> float:
        """A percentage is of `near`. A plain number is in the value's own unit."""
        amount = units.parse_share(self.within)
        return amount * abs(self.near or 0) if "%" in str(self.within) else amount

    def check_against(self, levels: "ResultLevels") -> None:
        for key, path in (("value", self.value), ("per", self.per)):
            if path is None:
                continue
            first, *rest = steps(path)
            require_known((key,), "part of the result", first, levels)
            for step, (kind, names) in zip(rest, levels[first], strict=False):
                if step != "*":
                    require_known((key,), kind, step, names)
            if len(rest) != len(levels[first]) and "maps" not in rest:
                shape = ".".join([first, *(f"<{kind}>" for kind, _ in levels[first])])
                raise Problem((key,), f"{path!r} is not one value. Write it like {shape}")
        for key in ("has", "lacks"):
            if self.value in ("findings", "alarms") and (kind := getattr(self, key)) is not None:
                require_known((key,), "kind of finding", kind, FINDINGS)


ResultLevels = dict[str, list[tuple[str, Iterable[str]]]]


def result_levels(graph: Graph, traffic: Traffic, faults: int) -> ResultLevels:
    """For each part of a scenario's result, what each step of a path names, and the names that it can have."""

    def items(kind: str, names: list[str], keys: Iterable[str]) -> list[tuple[str, Iterable[str]]]:
        return [(kind, dict.fromkeys([*names, *map(str, range(len(names)))])), ("key", keys)]

    ports = dict.fromkeys([*graph.ports, *(port.bundle for port in graph.ports.values())])
    figures = [figure.name for command in traffic.commands for figure in command.figures]
    return {
        "flows": items("flow", [each.name for each in traffic.flows], FlowResult.json_keys()),
        "commands": items("command", [each.name for each in traffic.commands], [*figures, *CommandResult.json_keys()]),
        "workloads": items("workload", [each.name for each, _ in traffic.workloads], WorkloadResult.json_keys()),
        "ports": [("port", ports), ("counter", counters.names("ports"))],
        "queues": [("port", ports), ("priority", list("01234567")), ("counter", counters.names("queues"))],
        "hosts": [("host", dict.fromkeys([*graph.hosts, *graph.nics])), ("counter", counters.names("hosts"))],
        "faults": [("fault number", list(map(str, range(faults)))), ("key", ("hits", "maps"))],
        **{name: [] for name in ("findings", "alarms", *SCALARS)},
    }


def steps(path: str) -> list[str]:
    """The parts of a path. Only a name can have dots of its own."""
    parts = path.split(".")
    if parts[0] in NAMED_SECTIONS and len(parts) > 3:
        return [parts[0], ".".join(parts[1:-1]), parts[-1]]
    return parts
