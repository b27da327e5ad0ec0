"""A resolved scenario as plain data again, with every default written out. A run folder stores this."""

from itertools import product
from pathlib import Path
from typing import Any

from testbed.scenario.document import FORMAT
from testbed.scenario.plugins.choice import ROLES, as_mapping
from testbed.scenario.resolved import Resolved
from testbed.scenario.steps.trace import Trace
from testbed.scenario.traffic.sections import TRAFFIC_SECTIONS


def plugin_copies(scenario: Resolved) -> dict[str, str]:
    """The source of each of the user's plug-ins, by its path in a run folder."""
    own = scenario.plugins.own_files().items()
    return {f"plugins/{number}/{Path(file).name}": plugin.text for number, (file, plugin) in enumerate(own)}


def spelled_out(scenario: Resolved, for_copy: bool = False) -> dict[str, Any]:
    """It reads back as the same scenario, whatever the defaults become.

    It names the scenario's files by their full paths. `for_copy` names their copies in a run folder instead.
    """
    document = scenario.document.model_copy(
        update={"format": FORMAT, "limit": scenario.limit, "sample": scenario.sample}
    )
    data = document.model_dump(by_alias=True, warnings=False)
    unused = document.topology.unused_keys()
    data["topology"] = {key: value for key, value in data["topology"].items() if key not in unused}
    data["nic"] = scenario.devices.nic.model_dump(warnings=False)
    data["overrides"] = scenario.devices.spelled_out_overrides()
    own_files = scenario.plugins.own_files()
    moved = dict(zip(own_files, plugin_copies(scenario), strict=True))
    for settings, role in product((data["nic"], *data["overrides"].values()), ROLES):
        if (file := (plugin := as_mapping(settings.get(role))).get("file")) in own_files:
            settings[role] = plugin | {"file": moved[file] if for_copy else str(scenario.folder / file)}
    for section in ("faults", *TRAFFIC_SECTIONS, "expect"):
        items = data.pop(section)  # so that the lists come last
        data[section] = [{key: value for key, value in each.items() if value is not None} for each in items]
    for index, (file, _) in scenario.fault_plan.programs.items():
        data["faults"][index]["program"] = (
            f"programs/{index}/{Path(file).name}" if for_copy else str(scenario.folder / file)
        )
    for index, workload in enumerate(document.workloads):
        if isinstance(workload, Trace):
            first = workload.files[0]
            data["workloads"][index]["file"] = first.copy_path(index) if for_copy else str(first.path)
    copies, originals = (f"files/{name}" for name in document.setup.names()), document.setup.files
    data["setup"]["files"] = list(copies) if for_copy else [str(scenario.folder / file) for file in originals]
    # These are too large to copy, so a stored run names them where they are.
    for spelled, folder in zip(data["setup"]["folders"], document.setup.folders, strict=True):
        spelled["path"] = str(folder.whole_path(scenario.folder))
    data["setup"]["containers"] = {
        name: str(scenario.folder / path) for name, path in document.setup.containers.items()
    }
    return {key: data[key] for key in sorted(data, key=lambda key: key == "limit")}
