"""A resolved scenario as plain data again, with every default written out. A run folder stores this."""

from pathlib import Path
from typing import Any

from testbed.scenario.resolved import Resolved
from testbed.scenario.traffic.sections import TRAFFIC_SECTIONS


def spelled_out(scenario: Resolved) -> dict[str, Any]:
    """It reads back as the same scenario, whatever the defaults become."""
    document = scenario.document.model_copy(update={"limit": scenario.limit, "sample": scenario.sample})
    data = document.model_dump(by_alias=True, warnings=False)
    unused = document.topology.unused_keys()
    data["topology"] = {key: value for key, value in data["topology"].items() if key not in unused}
    data["nic"] = scenario.devices.nic.model_dump(warnings=False)
    data["overrides"] = scenario.devices.spelled_out_overrides()
    for section in ("faults", *TRAFFIC_SECTIONS, "expect"):
        items = data.pop(section)  # so that the lists come last
        data[section] = [{key: value for key, value in each.items() if value is not None} for each in items]
    for index, program in scenario.fault_plan.programs.items():
        data["faults"][index]["program"] = f"programs/{index}/{Path(program.file).name}"
    data["setup"]["files"] = [f"files/{name}" for name in document.setup.names()]
    return {key: data[key] for key in sorted(data, key=lambda key: key == "limit")}
