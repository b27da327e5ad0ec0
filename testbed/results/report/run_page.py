"""report.html: one run."""

from typing import Any

from testbed.results import headline, stored, tables, views
from testbed.results.report import layout, page, ranks
from testbed.results.report.timeline import Timeline
from testbed.results.result import Result, describe
from testbed.scenario.counters import OTHER_DROPS
from testbed.scenario.devices.switch import SwitchPort
from testbed.scenario.mistakes.survey import USUAL_DSCP
from testbed.scenario.plugins.choice import CONTROL
from testbed.scenario.resolved import Resolved
from testbed.scenario.result_types import printed_figures

# These keep the page under 10 MB.
_MOST_CELLS, _FRAMES = 200_000, (60, 600)
_MOST_FLOWS, _MOST_PSN_FLOWS, _MOST_PSN_PAIRS, _MOST_ROWS = 500, 32, 64, 200
_MOST_VALUE_FLOWS = 16


def render(result: Result, scenario: Resolved | None = None) -> str:
    page.require_libraries()
    scenario = scenario or stored.scenario(result.folder)
    with stored.trusting(result.folder):
        data = result.data
        senders = _by_interest(data)
        ports = sorted(tables.rows(data, "ports"), key=_port_interest, reverse=True)
        drawn = _drawn(result, scenario, [each["name"] for each in senders])
        return page.render(
            "run.html",
            drawn,
            recorded=drawn["recorded"],
            only_dcqcn=all(plugin.label == "dcqcn" for plugin in scenario.plugins.in_use()),
            result=data,
            description=scenario.document.description,
            findings=headline.leading_findings(data),
            problems=result.problems,
            held=[describe(each) for each in data["expect"] if each["ok"]],
            figures={headline.LABELS[key]: value for key, value in headline.figures(data).items()},
            printed=[
                {"command": command["name"], "figure": key, "value": f"{value:,}"}
                for command in data["commands"]
                for key, value in printed_figures(command).items()
            ],
            senders=senders,
            ports=ports,
            counters=views.named("counters")(data),
            most_rows=_MOST_ROWS,
            scenario_text=stored.scenario_path(result.folder).read_text("utf-8", "replace"),
        )


def _by_interest(data: dict[str, Any]) -> list[dict[str, Any]]:
    """Flows and commands' queue pairs: those that findings name, then the worst off."""
    named = {each["flow"] for each in data["findings"] if "flow" in each}

    def rank(sender: dict[str, Any]) -> tuple[Any, ...]:
        troubles = (sender.get("status", "ok") == "ok", -sender["retransmitted_packets"])
        return sender["name"] not in named, *troubles, -sender.get("fct_us", 0), -sender["sent_packets"]

    return sorted([*data["flows"], *data["queue_pairs"]], key=rank)


def _port_interest(port: dict[str, Any]) -> tuple[Any, ...]:
    drops = port["buffer_drops"] + sum(port[key] for key in OTHER_DROPS)
    return drops, port["peak_queue_bytes"] // 20_000, port["pause_tx"], port["paused_us"], port["tx_bytes"]


def _drawn(result: Result, scenario: Resolved, senders: list[str]) -> dict[str, Any]:
    data, graph, plotted = result.data, scenario.graph, list(dict.fromkeys(senders))[:_MOST_FLOWS]
    frames = min(max(_MOST_CELLS // (len(graph.ports) + len(plotted)), _FRAMES[0]), _FRAMES[1])
    timeline = Timeline(result.folder, data["duration_us"], frames)
    places, tiers = layout.places(graph)
    stalled = {flow["name"] for flow in data["flows"] if flow["status"] == "stalled"}
    ports, flows = timeline.ports(), timeline.flows(set(plotted), stalled)
    if unknown := set(ports) - set(graph.ports):
        raise ValueError(f"series/ports.csv has a port {min(unknown)!r}, which its scenario lacks")
    psns = timeline.psns(set(plotted[:_MOST_PSN_FLOWS]), _MOST_PSN_PAIRS)
    values = timeline.values(set(plotted[:_MOST_VALUE_FLOWS]))
    extras = {name: {"pairs": psns.get(name, []), "values": values.get(name, {})} for name in plotted}
    controls = [uses[CONTROL].plugin for uses in scenario.plugins.uses.values() if CONTROL in uses]
    return {
        "name": data["scenario"],
        "edges": timeline.edges,
        "usual_frame": timeline.usual_frame,
        "last_packet": timeline.last_packet,
        "tiers": tiers,
        "nodes": [{"name": node, "x": x, "y": y, "host": graph.is_host(node)} for node, (x, y) in places.items()],
        "ports": [_port(data, scenario, name) | ports.get(name, {}) for name in graph.ports],
        "flows": [{"name": name} | extras[name] | flows[name] for name in plotted if name in flows],
        "sender_count": len(senders),
        "controlled": {"limit": bool(controls), "alpha": any("alpha" in each.recorded for each in controls)},
        "recorded": list(dict.fromkeys(name for own in values.values() for name in own)),
        "cycles": [each["ports"] for each in data["findings"] if each["kind"] == "deadlock"],
        "completions": completions(data),
        "ranks": ranks.drawn(result.folder),
    }


def completions(data: dict[str, Any]) -> dict[str, Any]:
    done = sorted((flow["fct_us"], flow["name"]) for flow in data["flows"] if "fct_us" in flow)
    return {"times": [time for time, _ in done], "names": [name for _, name in done], "of": len(data["flows"])}


def _port(data: dict[str, Any], scenario: Resolved, name: str) -> dict[str, Any]:
    port, settings = scenario.graph.ports[name], scenario.devices.ports[name]
    # Of the queue that RoCE is likeliest to use.
    roce_priority = next(iter(settings.lossless), settings.priority_of[USUAL_DSCP])
    ecn = settings.ecn_of(roce_priority) if isinstance(settings, SwitchPort) else None
    return {
        "name": name,
        "node": port.node,
        "peer": port.peer,
        "rate": port.rate / 1e9,
        "ecn": ecn and [ecn.kmin / 1e3, ecn.kmax / 1e3],
        "headroom": max((queue["headroom_bytes"] for queue in data["queues"][name].values()), default=0) / 1e3,
        "totals": {
            key: data["ports"][name][key] for key in ("pause_tx", "paused_us", "buffer_drops", "headroom_drops")
        },
    }
