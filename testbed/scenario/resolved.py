"""Resolving: from a document whose keys and values are each valid, to what they mean together.

`resolve` numbers the graph, lays the overrides over the devices, expands the workloads and works out every `auto`.
Each step runs once, and needs only the steps before it. Runs, reports and importers all start from its result.
"""

import fnmatch
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from testbed.scenario import combinations
from testbed.scenario.devices import models, profiles
from testbed.scenario.devices.nic import Nic
from testbed.scenario.devices.overrides import Devices
from testbed.scenario.devices.patterns import Overrides
from testbed.scenario.devices.switch import Switch
from testbed.scenario.document import Document, check
from testbed.scenario.expectations import result_levels
from testbed.scenario.fault_plan import FaultPlan, plan_faults
from testbed.scenario.faults import Fault
from testbed.scenario.plugins.assignment import Plugins
from testbed.scenario.sizing import MOST_MEMORY_MIB, Sizing
from testbed.scenario.topology import placement
from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic.sections import TRAFFIC_SECTIONS, Traffic
from testbed.scenario.unused import Excuses, check_unused, check_unused_topology
from testbed.scenario.values.fields import Place, Problem, require_known
from testbed.scenario.values.units import TIME
from testbed.scenario.values.validation import within


@dataclass(frozen=True)
class Resolved:
    document: Document
    folder: Path
    """Where the scenario's own files are."""
    graph: Graph
    devices: Devices
    plugins: Plugins
    traffic: Traffic
    files: dict[str, Path]
    """Those of `setup`, by their paths from the hosts' working folder."""
    fault_plan: FaultPlan
    captured: list[str]
    sizing: Sizing
    limit: int
    sample: int
    model_files: list[Path]
    file: Path | None = None
    """The scenario's own file, if it was read from one."""

    def inputs(self) -> list[Path]:
        """The files that it was made from."""
        programs = (self.folder / program.file for program in self.fault_plan.programs.values())
        return [
            *filter(None, [self.file]),
            *self.files.values(),
            *(self.folder / each.path for each in self.document.setup.folders),
            *(self.folder / path for path in self.document.setup.containers.values()),
            *(file.path for file in self.traffic.trace_files.values()),
            *programs,
            *(self.folder / file for file in self.plugins.own_files()),
            *self.model_files,
        ]

    def with_faults(self, faults: list[Fault]) -> "Resolved":
        """The same scenario with faults added at the end, or given other times. Raises Problem."""
        document = self.document.model_copy(update={"faults": faults})
        plan = plan_faults(document, self.graph, self.traffic, self.folder, self.fault_plan.programs)
        return replace(self, document=document, fault_plan=plan)


def resolve(written: dict[str, Any], folder: Path, changed: Collection[Place] = ()) -> Resolved:
    """Check a scenario as it was read, and resolve it. Raises Problem.

    `changed` are the places that `--set` has changed.
    """
    model_files = models.read_own(written, folder, {"switch": Switch, "nic": Nic})
    document = check(written)
    check_unused_topology(document, Excuses(written, changed, document.format == 1))
    graph = Graph(document.topology)
    overrides = Overrides(graph, document.overrides)
    document.overrides = overrides.by_place
    excuses = Excuses(written | {"overrides": overrides.by_place}, overrides.spell_out(changed), document.format == 1)
    if document.format > 1:
        own = written.get("switch") or {}
        document.amend_switch(profiles.fitted(document.profile, graph, document.switch.buffer, own, document.overrides))
    plugins = Plugins(folder, graph)
    if asked := plugins.asked_of_switches(document, written.get("switch") or {}):
        document.amend_switch(asked)
    with overrides.as_written():
        devices = Devices(graph, document)
        combinations.check(document, devices)
    graph.set_latencies({name: switch.latency for name, switch in devices.switches.items()})
    traffic = Traffic(document, graph, folder, document.seed)
    combinations.check_flows(document.flows, document, devices)
    combinations.check_commands(traffic.commands, document)
    with overrides.as_written():
        check_unused(document, devices, traffic, excuses)
        plugins.assign(devices)
    with within("setup"):
        files = document.setup.find_files(folder)
    fault_plan = plan_faults(document, graph, traffic, folder, {})
    if document.switch.routing == "srv6":
        placement.place(graph, fault_plan.routes_at(0), traffic.flows)
    captured = _captured_ports(document.capture, graph)
    levels = result_levels(graph, traffic, len(document.faults))
    for index, expectation in enumerate(document.expect):
        with within("expect", index):
            expectation.check_against(levels)
    sizing = Sizing(document, graph, devices, traffic)
    limit, sample = document.limit or sizing.default_limit(), document.sample or sizing.default_sample()
    _check_size(document, sizing, limit)
    return Resolved(
        document,
        folder,
        graph,
        devices,
        plugins,
        traffic,
        files,
        fault_plan,
        captured,
        sizing,
        limit,
        sample,
        model_files,
    )


def _captured_ports(patterns: list[str], graph: Graph) -> list[str]:
    captured: list[str] = []
    for index, pattern in enumerate(patterns):
        if not (ports := fnmatch.filter(graph.ports, pattern) or fnmatch.filter(graph.ports, f"{pattern}/*")):
            require_known(("capture", index), "port", pattern, graph.ports)
        captured += ports
    return list(dict.fromkeys(captured))


def _check_size(document: Document, sizing: Sizing, limit: int) -> None:
    if sizing.memory_mib > MOST_MEMORY_MIB:
        raise Problem(
            ("flows",),
            f"this needs {sizing.memory_mib} MiB of memory, and the limit is {MOST_MEMORY_MIB}. "
            "Use fewer queue pairs or smaller messages",
        )
    for section in TRAFFIC_SECTIONS:
        for index, item in enumerate(getattr(document, section)):
            if item.start >= limit:
                raise Problem((section, index, "start"), f"this is after the limit of {TIME.exact(limit)}")
