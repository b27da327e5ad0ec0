"""A scenario that has passed every check, with all its defaults worked out."""

import copy
import fnmatch
from itertools import pairwise
from pathlib import Path
from typing import Any

from testbed.model import combinations, placement, rerouting, yaml_source
from testbed.model.document import FORMAT, Document
from testbed.model.faults import MOST_FAULTS, Fault
from testbed.model.fields import Problem, require_known
from testbed.model.graph import Graph
from testbed.model.hardware import Hardware, overlay
from testbed.model.profiles import PROFILES
from testbed.model.sizing import MOST_MEMORY_MIB, Sizing
from testbed.model.traffic import Traffic
from testbed.model.units import TIME
from testbed.model.validation import within

_MOST_OUTAGES, _MOST_ROUTE_CHANGES, _MOST_NEXT_HOP_SETS = 64, 30_000, 4095
_TRAFFIC = ("flows", "workloads", "commands")


class Checked:
    """Raises Problem. `folder` is where the scenario's own files are."""

    def __init__(self, written: dict[str, Any], folder: Path) -> None:
        if isinstance(version := written.get("format"), int) and version > FORMAT:
            raise Problem(("format",), f"this is format {version}, from a newer testbed. This one reads up to {FORMAT}")
        for section, settings in PROFILES.get(str(written.get("profile")).strip().lower(), {}).items():
            written = written | {section: overlay(settings, written.get(section) or {})}
        with within():
            self.document = document = Document.model_validate(written)
        self.graph = Graph(document.topology)
        self.hardware = Hardware(self.graph, document.switch, written)
        combinations.check(document, self.hardware)
        self.folder = folder
        self.traffic = Traffic(document, self.graph, folder, document.seed)
        with within("setup"):
            self.files = document.setup.find_files(folder)
        self.programs: dict[int, tuple[str, str]] = {}
        self._check_faults()
        self.place(self.traffic, 0)
        self.captured = self._captured_ports()
        for index, expectation in enumerate(document.expect):
            with within("expect", index):
                expectation.check_against(self.graph, self.traffic, len(document.faults))
        self.sizing = Sizing(document, self.graph, self.hardware, self.traffic)
        self.limit = document.limit = document.limit or self.sizing.default_limit()
        self.sample = document.sample = document.sample or self.sizing.default_sample()
        self._check_size()

    def place(self, traffic: Traffic, time: int) -> None:
        """Under SRv6, choose its paths among the routes of that time."""
        if self.document.switch.routing == "srv6":
            routes = [routes for since, routes in self.route_history if since <= time][-1]
            placement.place(self.graph, routes, traffic.flows)

    def with_faults(self, faults: list[Fault]) -> "Checked":
        """The same scenario with faults added at the end, or given other times. Raises Problem."""
        changed = copy.copy(self)
        changed.document, changed.programs = self.document.model_copy(update={"faults": faults}), dict(self.programs)
        changed._check_faults()
        return changed

    def spelled_out(self) -> dict[str, Any]:
        """A scenario that reads back as this one, whatever the defaults become."""
        data = self.document.model_dump(by_alias=True, warnings=False)
        data["topology"] = _without(data["topology"], self.document.topology.unused_keys())
        data["nic"] = self.hardware.nic.model_dump(warnings=False)
        data["overrides"] = self.hardware.spelled_out_overrides()
        for section in ("faults", *_TRAFFIC, "expect"):
            items = data.pop(section)  # and so to the end
            data[section] = [{key: value for key, value in each.items() if value is not None} for each in items]
        for index, (name, _) in self.programs.items():
            data["faults"][index]["program"] = f"programs/{index}/{Path(name).name}"
        data["setup"]["files"] = [f"files/{name}" for name in self.document.setup.names()]
        return {key: data[key] for key in sorted(data, key=lambda key: key == "limit")}

    def warnings(self) -> list[str]:
        cycles = (
            (
                time,
                rerouting.buffer_cycle(
                    self.graph, self.hardware, [] if self.traffic.commands else self.traffic.flows, routes
                ),
            )
            for time, routes in self.route_history
        )
        return [
            f"cyclic buffer dependency{f' from {TIME.exact(time)} on' if time else ''}: "
            f"{' -> '.join([*cycle, cycle[0]])}. PFC can deadlock these ports."
            for time, cycle in cycles
            if cycle
        ][:1]

    def _captured_ports(self) -> list[str]:
        captured: list[str] = []
        for index, pattern in enumerate(self.document.capture):
            if not (ports := fnmatch.filter(self.graph.ports, pattern)):
                require_known(("capture", index), "port", pattern, self.graph.ports)
            captured += ports
        return list(dict.fromkeys(captured))

    def _check_faults(self) -> None:
        faults = self.document.faults
        if len(faults) > MOST_FAULTS:
            raise Problem(("faults",), f"the limit is {MOST_FAULTS} faults")
        rdma_flows = [flow.name for flow in self.traffic.flows if flow.is_rdma]
        for index, fault in enumerate(faults):
            with within("faults", index):
                fault.check_against(self.graph, rdma_flows)
                if fault.program is None or index in self.programs:
                    continue
                if any(faults[other].port == fault.port for other in self.programs):
                    raise Problem(("port",), f"{fault.port} already has a program")
                try:
                    self.programs[index] = fault.program, yaml_source.read_text(self.folder / fault.program)
                except ValueError as error:
                    raise Problem(("program",), f"{fault.program}: {error}") from None
        if sum(len(fault.ports(self.graph)) for fault in faults) > 2 * MOST_FAULTS:
            raise Problem(("faults",), f"together they act on more than the limit of {2 * MOST_FAULTS} ports")
        if sum(bool(fault.down) for fault in faults) > _MOST_OUTAGES:
            raise Problem(("faults",), f"at most {_MOST_OUTAGES} faults can take a link down. Use `flap` for more")
        self.route_history = rerouting.route_history(self.graph, faults, self.document.switch.reroute)
        self._check_routes()

    def _check_routes(self) -> None:
        usual = self.graph.routes
        history = [routes for _, routes in self.route_history]
        tables = history if history[0] is usual else [usual, *history]
        changes = sum(old.get(key) != new.get(key) for old, new in pairwise(tables) for key in old | new)
        if changes > _MOST_ROUTE_CHANGES:
            raise Problem(("faults",), f"these outages change more than the limit of {_MOST_ROUTE_CHANGES} routes")
        if len({(node, *peers) for routes in tables for (node, _), peers in routes.items()}) > _MOST_NEXT_HOP_SETS:
            raise Problem(
                ("topology",), f"its routes need more than the limit of {_MOST_NEXT_HOP_SETS} sets of next hops"
            )

    def _check_size(self) -> None:
        if (memory := self.sizing.memory_mib()) > MOST_MEMORY_MIB:
            raise Problem(
                ("flows",),
                f"this needs {memory} MiB of memory, and the limit is {MOST_MEMORY_MIB}. "
                "Use fewer queue pairs or smaller messages",
            )
        for section in _TRAFFIC:
            for index, item in enumerate(getattr(self.document, section)):
                if item.start >= self.limit:
                    raise Problem((section, index, "start"), f"this is after the limit of {TIME.exact(self.limit)}")


def _without(mapping: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
