"""The numbers that a sweep takes from each run."""

from typing import Any

from testbed.errors import InputError
from testbed.results import expect, headline
from testbed.scenario.expectations import Expectation, result_levels, steps
from testbed.scenario.resolved import Resolved
from testbed.scenario.result_types import printed_figures
from testbed.scenario.values.fields import Problem, suggestion

_NOT_NUMBERS = (
    *("findings", "alarms", "valid", "name", "kind", "from", "to", "host", "status", "error", "paths", "lost_on"),
    *("stdout", "stderr", "lossless", "paused_because_of", "maps"),
)


def check(name: str, scenario: Resolved, option: str = "--measure") -> None:
    if name in headline.LABELS:
        return
    if steps(name)[-1] in _NOT_NUMBERS:
        raise InputError(f"{option} {name}: this is not a number, so it has no mean")
    try:
        _as_expectation(name).check_against(
            result_levels(scenario.graph, scenario.traffic, len(scenario.document.faults))
        )
    except Problem as problem:
        cause = problem if "." in name else f"there is no such figure. {suggestion(name, headline.LABELS)}"
        raise InputError(f"{option} {name}: {cause}") from None


def take(result: dict[str, Any], measured: list[str]) -> dict[str, float | None]:
    """The values of --measure, then the workloads', commands' and headline figures. None where a run has none."""
    own = {
        f"workloads.{workload['name']}.{key}": value
        for workload in result["workloads"]
        for key, value in workload.items()
        if _is_number(value) and key not in ("flows", "bytes")
    }
    for command in result["commands"]:
        own |= {f"commands.{command['name']}.{key}": value for key, value in printed_figures(command).items()}
    usual = own | headline.figures(result)
    return {name: usual[name] if name in usual else _at(result, name) for name in measured} | usual


def _at(result: dict[str, Any], path: str) -> float | None:
    value = expect.evaluate(result, _as_expectation(path))["actual"]
    return value if _is_number(value) else None


def _as_expectation(path: str) -> Expectation:
    return Expectation(value=path, min=0)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
