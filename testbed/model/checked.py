"""A scenario that has passed every check, with all its defaults worked out."""

from pathlib import Path
from typing import Any

from testbed.model import rerouting, yaml_source
from testbed.model.document import FORMAT, Document
from testbed.model.fields import Problem, require_known
from testbed.model.flows import MOST_QUEUE_PAIRS
from testbed.model.graph import Graph
from testbed.model.hardware import Hardware
from testbed.model.sizing import MOST_MEMORY_MIB, Sizing
from testbed.model.units import TIME
from testbed.model.validation import within

_MOST_OUTAGES = 8
_MOST_OTHER_PROGRAMS = 64


class Checked:
    """Raises Problem. `folder` is where the scenario's own files are."""

    def __init__(self, written: dict[str, Any], folder: Path) -> None:
        if isinstance(version := written.get("format"), int) and version > FORMAT:
            raise Problem(("format",), f"this is format {version}, from a newer testbed. This one reads up to {FORMAT}")
        with within():
            self.document = document = Document.model_validate(written)
        self.graph = Graph(document.topology)
        self.hardware = Hardware(self.graph, document.switch, written)
        self._check_fabric_wide_keys()
        self._check_flows()
        self.programs = self._check_faults(folder)
        for index, port in enumerate(document.capture):
            require_known(("capture", index), "port", port, self.graph.ports)
        for index, expectation in enumerate(document.expect):
            with within("expect", index):
                expectation.check_against(self.graph, [flow.name for flow in document.flows], len(document.faults))
        self.route_history = rerouting.route_history(self.graph, document.faults, document.switch.reroute)
        self.sizing = Sizing(document, self.graph, self.hardware)
        self.limit = document.limit = document.limit or self.sizing.default_limit()
        self.sample = document.sample = document.sample or self.sizing.default_sample()
        self._check_size()

    def spelled_out(self) -> dict[str, Any]:
        """A scenario that reads back as this one, whatever the defaults become."""
        data = self.document.model_dump(by_alias=True, warnings=False)
        data["topology"] = _without(data["topology"], self.document.topology.unused_keys())
        data["nic"] = self.hardware.nic.model_dump(warnings=False)
        data["overrides"] = self.hardware.spelled_out_overrides()
        for section in ("faults", "flows", "expect"):
            data[section] = [{key: value for key, value in each.items() if value is not None} for each in data[section]]
        for index, (name, _) in self.programs.items():
            data["faults"][index]["program"] = f"programs/{index}/{Path(name).name}"
        return data

    def warnings(self) -> list[str]:
        cycles = (
            (time, rerouting.buffer_cycle(self.graph, self.hardware, self.document.flows, routes))
            for time, routes in self.route_history
        )
        return [
            f"cyclic buffer dependency{f' from {TIME.exact(time)} on' if time else ''}: "
            f"{' -> '.join([*cycle, cycle[0]])}. PFC can deadlock these ports."
            for time, cycle in cycles
            if cycle
        ][:1]

    def _check_fabric_wide_keys(self) -> None:
        for name, switch in self.hardware.switches.items():
            if switch.reroute != self.document.switch.reroute:
                raise Problem(("overrides", name, "reroute"), "reroute is for the whole fabric. Set it under `switch`")

    def _check_flows(self) -> None:
        flows = self.document.flows
        taken = {flow.name for flow in flows}
        seen = set()
        for index, flow in enumerate(flows):
            with within("flows", index):
                flow.check_against(self.graph)
                if flow.name in seen:
                    raise Problem(("name",), f"two flows are named {flow.name!r}")
            if not flow.name:
                usual = f"{flow.source}-{flow.target}"
                names = (f"{usual}-{number}" if number > 1 else usual for number in range(1, len(flows) + 2))
                flow.name = next(name for name in names if name not in taken)
                taken.add(flow.name)
            seen.add(flow.name)
        if (count := sum(flow.qps for flow in flows)) > MOST_QUEUE_PAIRS:
            raise Problem(("flows",), f"there are {count} queue pairs, and the limit is {MOST_QUEUE_PAIRS}")
        if sum(flow.program != "builtin" for flow in flows) > _MOST_OTHER_PROGRAMS:
            raise Problem(("flows",), f"at most {_MOST_OTHER_PROGRAMS} flows can have a program of their own")

    def _check_faults(self, folder: Path) -> dict[int, tuple[str, str]]:
        """Returns the name and the text of each fault's program."""
        programs: dict[int, tuple[str, str]] = {}
        faults = self.document.faults
        for index, fault in enumerate(faults):
            with within("faults", index):
                fault.check_against(self.graph, [flow.name for flow in self.document.flows if flow.is_rdma])
                if fault.program is None:
                    continue
                if any(faults[other].port == fault.port for other in programs):
                    raise Problem(("port",), f"{fault.port} already has a program")
                try:
                    programs[index] = fault.program, yaml_source.read_text(folder / fault.program)
                except ValueError as error:
                    raise Problem(("program",), f"{fault.program}: {error}") from None
        if sum(bool(fault.down) for fault in faults) > _MOST_OUTAGES:
            raise Problem(("faults",), f"at most {_MOST_OUTAGES} faults can take a link down. Use `flap` for more")
        return programs

    def _check_size(self) -> None:
        if (memory := self.sizing.memory_mib()) > MOST_MEMORY_MIB:
            raise Problem(
                ("flows",),
                f"this needs a guest of {memory} MiB, and the limit is {MOST_MEMORY_MIB}. "
                "Use fewer queue pairs or smaller messages",
            )
        if (self.document.slowdown or 1) > (largest := 1 << self.sizing.largest_shift(self.limit)):
            raise Problem(("slowdown",), f"with this limit and timeout, the largest slowdown is {largest}")
        for index, flow in enumerate(self.document.flows):
            if flow.start >= self.limit:
                raise Problem(("flows", index, "start"), f"the flow starts after the limit of {TIME.exact(self.limit)}")


def _without(mapping: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
