"""What may go wrong in a scenario that is valid. People build broken fabrics on purpose, so these are only warnings."""

from testbed.scenario.resolved import Resolved
from testbed.scenario.topology.cycles import BufferDependencies
from testbed.scenario.values.units import TIME


def warnings(scenario: Resolved) -> list[str]:
    flows = [] if scenario.traffic.commands else scenario.traffic.flows  # a command may send to any host
    dependencies = BufferDependencies(scenario.graph, scenario.devices, flows)
    for time, routes in scenario.fault_plan.route_history:
        if cycle := dependencies.cycle(routes):
            since = f" from {TIME.exact(time)} on" if time else ""
            return [
                f"cyclic buffer dependency{since}: {' -> '.join([*cycle, cycle[0]])}. PFC can deadlock these ports."
            ]
    return []
