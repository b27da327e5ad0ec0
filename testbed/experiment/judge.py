"""From the data path's last state to the body of result.json."""

from testbed import findings
from testbed.experiment import validity
from testbed.experiment.dcbx import Negotiation
from testbed.experiment.readout import Readout, microseconds
from testbed.findings.evidence import Evidence
from testbed.model.clock import Clock
from testbed.results import expect
from testbed.system.channel import Message


def judge(readout: Readout, clock: Clock, outcomes: dict[int, Message], agreed: Negotiation) -> Message:
    scenario = readout.scenario
    measured: Message = {
        "duration_us": microseconds(readout.duration),
        "flows": readout.flow_section(outcomes),
        "ports": readout.port_section(),
        "queues": readout.queue_section(),
        "hosts": readout.host_section(),
        "dcbx": agreed.report,
    }
    faults, objections = readout.fault_section(), validity.objections(readout)
    evidence = Evidence(scenario.graph, agreed.settings, **measured)
    timeouts = {host: clock.timeout_in_effect(nic.timeout) for host, nic in scenario.hardware.nics.items()}
    result = {
        "seed": scenario.document.seed,
        "slowdown": clock.factor,
        "valid": not objections,
        "invalid_because": objections,
        "findings": findings.diagnose(evidence) + findings.unused_faults(faults),
        **measured,
        "faults": faults,
        "timing": validity.timing(readout),
        "timeouts_us": {host: microseconds(timeout) for host, timeout in timeouts.items()},
    }
    return result | {"expect": [expect.evaluate(result, each) for each in scenario.document.expect]}
