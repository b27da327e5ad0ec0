"""Each workload's own figures, from its flows or from what its programs printed."""

import math
import re

from testbed.experiment.execution import Execution
from testbed.scenario.topology.graph import FRAME_OVERHEAD_BYTES, Graph
from testbed.scenario.traffic import collectives, patterns, tools
from testbed.scenario.traffic.flows import Flow
from testbed.scenario.traffic.workload import Expansion, Workload
from testbed.scenario.values.clock import US
from testbed.system.channel import Message

# A heading of perftest's table, and the result's name for it.
_PERFTEST_COLUMNS = {
    "BW average[Gb/sec]": "goodput_gbps",
    "MsgRate[Mpps]": "message_rate_mpps",
    "t_typical[usec]": "latency_us",
    "99% percentile[usec]": "latency_p99_us",
}


def summarise(
    workload: Workload, expansion: Expansion, graph: Graph, flows: dict[str, Message], ran: dict[str, Execution]
) -> Message:
    if expansion.flows:
        figures = _of_flows(workload, expansion, graph, [flows[flow.name] for flow in expansion.flows])
    else:
        figures = _of_commands(workload, [ran[each.name] for each in expansion.commands if each.name in ran])
    return {"name": workload.name, "kind": workload.kind, **figures}


def _of_flows(workload: Workload, expansion: Expansion, graph: Graph, flows: list[Message]) -> Message:
    figures: Message = {"status": "ok", "flows": len(flows), "bytes": sum(flow["bytes"] for flow in flows)}
    if worst := min((flow for flow in flows if flow["status"] != "ok"), key=lambda f: f["status"], default=None):
        return figures | {"status": worst["status"], "error": f"{worst['name']}: {worst.get('error', 'stalled')}"}
    pairs = list(zip(expansion.flows, flows, strict=True))
    time_us = max((flow.start - workload.start) / US + measured["fct_us"] for flow, measured in pairs)
    figures |= {"time_us": round(time_us, 3), "goodput_gbps": round(figures["bytes"] * 8e-3 / time_us, 3)}
    if isinstance(workload, collectives.Collective) and expansion.schedule:
        gbps, ranks = workload.bytes * 8e-3 / time_us, len(expansion.schedule["hosts"])
        figures |= {"algorithm_gbps": round(gbps, 3), "bus_gbps": round(gbps * workload.bus_factor(ranks), 3)}
    if isinstance(workload, patterns.Poisson):
        slowdowns = sorted(measured["fct_us"] * US / _ideal_time(flow, graph) for flow, measured in pairs)
        figures |= {f"slowdown_p{p}": round(slowdowns[math.ceil(len(pairs) * p / 100) - 1], 3) for p in (50, 95, 99)}
    return figures


def _ideal_time(flow: Flow, graph: Graph) -> int:
    """On an idle fabric: the round trip of its first packet, and the rest at the slowest link's rate."""
    ports, overhead = flow.ports(graph), graph.header_bytes + FRAME_OVERHEAD_BYTES
    first = min(flow.bytes, graph.mtu)
    rest = flow.bytes - first + (flow.packets(graph.mtu) - 1) * overhead
    there_and_back = sum(2 * port.delay + port.time_for(first + 2 * overhead) for port in ports)
    return there_and_back + max(port.time_for(rest) for port in ports)


def _of_commands(workload: Workload, executions: list[Execution]) -> Message:
    if not executions:
        return {"status": "not-run"}
    # A client's failure says more than that of the server that it left waiting.
    if failed := next((each for each in reversed(executions) if each.error), None):
        return {"status": failed.status, "error": f"{failed.command.name}: {failed.error}"}
    last = executions[-1]
    if last.command.ready or last.status != "ok":
        return {"status": "not-run"}
    # An unreliable send completes before it is on the wire, so only its receiver knows the rate.
    by_server = isinstance(workload, tools.Perftest) and workload.test == "ib_send_bw" and workload.connection != "rc"
    printed = executions[0 if by_server else -1].text("stdout")
    return {"status": "ok", "time_us": last.describe()["time_us"], **_parsed(workload, printed)}


def _parsed(workload: Workload, printed: str) -> Message:
    if isinstance(workload, tools.Rping):
        return {"pings": printed.count("ping data:")}
    if isinstance(workload, tools.Pingpong) and (match := re.search(r"([\d.]+) usec/iter", printed)):
        return {"round_trip_us": float(match[1])}
    if isinstance(workload, tools.Perftest) and (match := re.search(r"#bytes.*", printed)):
        headings = re.findall(r"#\w+|\S[^\[]*\[[^\]]*\]", match[0])
        rows = [row for line in printed[match.end() :].splitlines() if (row := line.split()) and row[0].isdecimal()]
        cells = dict(zip(headings, rows[-1], strict=False)) if rows else {}
        return {name: float(cells[heading]) for heading, name in _PERFTEST_COLUMNS.items() if heading in cells}
    return {}
