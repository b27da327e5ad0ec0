"""From the data path's state to the body of result.json."""

from testbed.experiment.dcbx import Negotiation
from testbed.experiment.execution import Execution
from testbed.experiment.measuring import summaries, validity
from testbed.experiment.measuring.readout import Launched, Readout, microseconds
from testbed.results import findings
from testbed.results.findings.evidence import Evidence
from testbed.scenario.traffic.sections import Traffic
from testbed.scenario.values.clock import timeout_in_effect
from testbed.system.channel import Message

Played = tuple[Traffic, list[Launched], dict[str, Execution]]


def judge(readout: Readout, plays: list[Played], executions: list[Execution], agreed: Negotiation) -> Message:
    scenario = readout.scenario
    flows: list[Message] = []
    workloads: list[Message] = []
    commands = [execution.describe() for execution in executions]
    for traffic, launched, ran in plays:
        described = {each.flow.name: readout.describe_flow(each) for each in launched}
        flows += described.values()
        workloads += [summaries.summarise(*each, scenario.graph, described, ran) for each in traffic.workloads]
        commands += [
            {"name": each.name, "host": each.host, "status": "not-run", "error": "its turn never came"}
            for each in traffic.commands
            if each.name not in ran
        ]
    measured: Message = {
        "duration_us": microseconds(readout.duration),
        "flows": flows,
        "queue_pairs": readout.queue_pair_section(),
        "ports": readout.port_section(),
        "queues": readout.queue_section(),
        "hosts": readout.host_section(),
        "dcbx": agreed.report,
    }
    faults, objections = readout.fault_section(), validity.objections(readout, had_commands=bool(executions))
    evidence = Evidence(
        scenario.graph,
        agreed.settings,
        scenario.document.switch,
        scenario.devices.nics,
        readout.withdrawn_ports(),
        **measured,
    )
    timeouts = {host: timeout_in_effect(nic.timeout) for host, nic in scenario.devices.nics.items()}
    return {
        "seed": scenario.document.seed,
        "valid": not objections,
        "invalid_because": objections,
        "findings": findings.diagnose(evidence) + findings.unused_faults(faults),
        "workloads": workloads,
        "commands": commands,
        **measured,
        "pools": readout.pool_section(),
        "routes": readout.route_section(),
        "faults": faults,
        "timing": validity.timing(readout),
        "timeouts_us": {host: microseconds(timeout) for host, timeout in timeouts.items()},
    }
