"""Runs side by side: the settings that differ, and what came of them."""

import json
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.results import headline, stored
from testbed.results.result import Result, verdict
from testbed.scenario import yaml_source
from testbed.scenario.result_types import printed_figures

MOST_RUNS = 8
Rows = dict[str, list[Any]]  # for each label, a value for each run

_ITEMS = ("flows", "workloads", "commands", "faults")
# They follow from the others, or change nothing that happens.
_UNCOMPARED = ("description", "expect", "sample", "capture")
_WORKLOAD_FIGURES = (
    *("time_us", "goodput_gbps", "bus_gbps", "slowdown_p50", "slowdown_p99"),
    *("ideal_us", "compute_us", "exposed_us", "collision_us", "pause_us", "loss_us", "straggler_us"),
    *("latency_us", "latency_p99_us", "round_trip_us"),
)


@dataclass(frozen=True)
class Comparison:
    runs: list[str]
    settings: Rows
    figures: Rows
    flows: Rows
    findings: Rows


def compare(results: list[Result]) -> Comparison:
    if not 2 <= len(results) <= MOST_RUNS:
        raise InputError(f"compare takes from 2 to {MOST_RUNS} run folders, not {len(results)}")
    settings, figures, flows, findings = [], [], [], []
    for result in results:
        with stored.trusting(result.folder):
            data = result.data
            ran_on = {"engine": data["engine"]} | {f"version of {name}": v for name, v in data["versions"].items()}
            settings.append(_scenario(result.folder) | ran_on)
            figures.append(_figures(result))
            flows.append({flow["name"]: flow.get("fct_us", flow["status"]) for flow in data["flows"]})
            findings.append(dict(Counter(each["kind"] for each in data["findings"])))
    names = _names([result.folder for result in results])
    return Comparison(names, _differences(settings), _joined(figures), _joined(flows), _joined(findings))


def change(first: Any, other: Any) -> str:
    """How a figure stands to the first run's, if that says anything."""
    if not all(type(each) in (int, float) and each > 0 for each in (first, other)) or abs(other / first - 1) < 0.005:
        return ""
    return f"x{other / first:,.1f}" if other > 2 * first else f"{other / first - 1:+.0%}"


def setting_shown(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{key}: {setting_shown(inner)}" for key, inner in value.items() if inner is not None) + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(setting_shown, value))}]"
    return "-" if value is None else value if isinstance(value, str) else json.dumps(value)


def _scenario(folder: Path) -> dict[str, Any]:
    written: dict[str, Any] = yaml_source.read(stored.scenario_path(folder)).data
    for section in _ITEMS:
        written[section] = {str(item.pop("name", place)): item for place, item in enumerate(written[section])}
    return {key: value for key, value in written.items() if key not in _UNCOMPARED}


def _figures(result: Result) -> dict[str, Any]:
    figures = {headline.LABELS[key]: value for key, value in headline.figures(result.data).items()}
    workloads = result.data["workloads"]
    own = {f"{each['name']}: {key}": each[key] for each in workloads for key in _WORKLOAD_FIGURES if key in each}
    for command in result.data["commands"]:
        own |= {f"{command['name']}: {key}": value for key, value in printed_figures(command).items()}
    return {"verdict": verdict(result)} | figures | own


def _joined(columns: list[dict[str, Any]]) -> Rows:
    return {key: [column.get(key) for column in columns] for holder in columns for key in holder}


def _differences(columns: list[Any], prefix: str = "") -> Rows:
    """By the keys that `--set` takes. A section that some run lacks, or has switched off, is one row."""
    rows: Rows = {}
    for key, values in _joined(columns).items():
        if all(value == values[0] for value in values):
            continue
        if all(isinstance(value, dict) for value in values):
            rows |= _differences(values, f"{prefix}{key}.")
        else:
            rows[f"{prefix}{key}"] = values
    return rows


def _names(folders: list[Path]) -> list[str]:
    """As short as still tells them apart."""
    paths = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 - a link keeps its own name
    for depth in range(1, max(len(path.parts) for path in paths)):
        if len(set(names := ["/".join(path.parts[-depth:]) for path in paths])) == len(paths):
            return names
    return [f"{path.name} ({place})" for place, path in enumerate(paths, 1)]
