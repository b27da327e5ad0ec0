"""Builds the sections of a scenario from a draft.

The commonest rate, delay and port settings become the defaults, and only what differs from them is written out.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

from testbed.importers import fitting
from testbed.importers.draft import Cable, Draft, DraftFlow
from testbed.scenario.values import units
from testbed.scenario.values.fields import MOST_TIME
from testbed.scenario.values.units import RATE, SIZE, TIME
from testbed.scenario.values.wording import first_few

Value = TypeVar("Value")
_LONGEST_RUN = TIME.parse(MOST_TIME)


def assemble(draft: Draft) -> dict[str, Any]:
    """Also adds to the draft's notes."""
    switch, overrides = _switch_and_overrides(draft)
    faults = _faults(draft)
    if any("down" in fault for fault in faults):
        switch["reroute"] = 0
    sections = {
        "description": f"Imported from {first_few((path.name for path in draft.files), 4)}",
        "topology": _topology(draft),
        **draft.sections,
        "switch": switch,
        "overrides": overrides,
        "faults": faults,
        **_traffic(draft),
    }
    order = ("description", "seed", "topology", "switch", "nic", "overrides", "faults", "flows", "workloads")
    return {key: sections[key] for key in dict.fromkeys((*order, *sections)) if sections.get(key) not in (None, [], {})}


def commonest(values: Iterable[Value]) -> Value:
    by_text = [(json.dumps(value, sort_keys=True), value) for value in values]
    return dict(by_text)[Counter(text for text, _ in by_text).most_common(1)[0][0]]


def _topology(draft: Draft) -> dict[str, Any]:
    rate, delay = commonest(each.rate for each in draft.cables), commonest(each.delay for each in draft.cables)

    def link(cable: Cable) -> Any:
        odd = {"rate": RATE.exact(cable.rate)} if cable.rate != rate else {}
        odd |= {"delay": TIME.exact(cable.delay)} if cable.delay != delay else {}
        return {"between": [cable.a, cable.b], **odd} if odd else [cable.a, cable.b]

    nodes = {"hosts": draft.hosts, "switches": draft.switches, "links": list(map(link, draft.cables))}
    return {"rate": RATE.exact(rate), "delay": TIME.exact(delay), "mtu": draft.mtu, **nodes}


def _switch_and_overrides(draft: Draft) -> tuple[dict[str, Any], dict[str, Any]]:
    """The commonest settings become the `switch` section. A switch or port that differs gets only the difference."""
    by_switch: dict[str, dict[str, Any]] = defaultdict(dict)
    for node, peer in (port for cable in draft.cables for port in cable.ports):
        if (node, peer) in draft.port_settings:
            by_switch[node][f"{node}:{peer}"] = draft.port_settings[node, peer]
    own = {name: commonest(settings.values()) for name, settings in by_switch.items()}
    whole = {name: draft.node_settings.get(name, {}) | settings for name, settings in own.items()}
    usual = commonest(whole.values()) if whole else {}
    overrides = {host: draft.node_settings.get(host) for host in draft.hosts}
    for name, of_ports in by_switch.items():
        overrides[name] = _difference(usual, whole[name])
        overrides |= {port: _difference(own[name], settings) for port, settings in of_ports.items()}
    return draft.sections.get("switch", {}) | usual, {name: change for name, change in overrides.items() if change}


def _difference(base: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """What, laid over `base`, gives `wanted`."""
    change = {}
    for key in base | wanted:
        old, new = base.get(key), wanted.get(key, 0 if key == "reserve" else None)
        if old != new:
            merges = isinstance(old, dict) and isinstance(new, dict) and key != "dscp_map"
            change[key] = _difference(base[key], wanted[key]) if merges else new
    return change


def _faults(draft: Draft) -> list[dict[str, Any]]:
    faults: list[dict[str, Any]] = [
        {"link": f"{cable.a}:{cable.b}", "loss": units.percent(cable.loss)} for cable in draft.cables if cable.loss
    ]
    faults += ({"link": f"{cable.a}:{cable.b}", "mtu": cable.mtu} for cable in draft.cables if cable.mtu)
    links = {frozenset(cable[:2]) for cable in draft.cables}
    for a, b, time in draft.outages:
        if frozenset((a, b)) in links:
            faults.append({"link": f"{a}:{b}", "down": True} | ({"start": TIME.exact(time)} if time else {}))
        else:
            draft.dropped.append(f"The failure of {a}:{b}, which is no link of this fabric.")
    return faults


def _traffic(draft: Draft) -> dict[str, Any]:
    if draft.cdf:
        rows = [[size, round(share, 10)] for size, share in draft.cdf]
        return {"workloads": [{"kind": "poisson", "load": "30%", "flows": draft.cdf_flows, "cdf": rows}]}
    sections: dict[str, Any] = {"flows": list(map(_flow, draft.transfers))}
    if draft.stop is None:
        return sections
    if draft.stop > _LONGEST_RUN:
        draft.dropped.append(f"The time to stop, which is later than {MOST_TIME}. The run ends when its flows do.")
        return sections
    sections["limit"] = TIME.exact(draft.stop)
    if fitting.is_cut_short(draft):
        draft.assumed.append("The original stops before its flows can end. So `expect` lets them be `stalled`.")
        sections["expect"] = [{"value": "flows.*.status", "lacks": "failed"}]
    return sections


def _flow(transfer: DraftFlow) -> dict[str, Any]:
    keys = dict(transfer.keys or {})
    name = {"name": keys.pop("name")} if "name" in keys else {}
    start = {"start": TIME.exact(transfer.start)} if transfer.start else {}
    return {**name, "from": transfer.source, "to": transfer.target, "bytes": SIZE.exact(transfer.size), **start, **keys}
