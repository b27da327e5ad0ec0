"""Imports the config_db.json of one SONiC switch, or of several.

Switches that are each other's neighbours are joined, and every other port that is up gets a host. People import a
switch to find what is wrong with it, so a wrong setting is kept, and is named in a warning.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

from testbed.importers import sonic_buffers, sonic_links
from testbed.importers.assembly import commonest
from testbed.importers.draft import ROCE_HEADERS, Draft
from testbed.importers.sonic_db import Database, read_tables
from testbed.importers.sonic_links import Port
from testbed.importers.sonic_qos import USUAL_DSCP, PortQos, roce_dscp
from testbed.scenario.devices.switch import DSCP_MAPS
from testbed.scenario.values.wording import first_few

_USUAL_MTU = 9100


def read(paths: list[Path]) -> Draft:
    draft = Draft(paths)
    databases = _databases(paths, draft)
    up = {switch: sonic_links.ports_that_are_up(database, draft) for switch, database in databases.items()}
    ends = sonic_links.far_ends(databases, up)
    ports = [(switch, port) for switch in databases for port in up[switch]]
    if dead := [port for port in ports if port in ends and ends[port][1] not in up[ends[port][0]]]:
        draft.warnings.append(f"These ports have no link, as the far end is down: {first_few(map(':'.join, dead))}.")
    peers = {port: ends[port][0] if port in ends else _host_name(port, databases) for port in ports if port not in dead}
    hosts = [peer for port, peer in peers.items() if port not in ends]
    names = draft.node_names([*databases, *hosts])
    draft.hosts, draft.switches = [names[host] for host in hosts], [names[switch] for switch in databases]
    draft.assumed.append(
        "Whatever is on a port, other than an imported switch, is one host, named after the port. "
        "Its NIC has the port's DSCP map and pfc_enable, and DCQCN."
    )
    links = {port: (names[port[0]], names[peer]) for port, peer in peers.items()}
    _add_cables(databases, links, ends, draft)
    qos_of = {(switch, port): PortQos(databases[switch], port, draft) for switch, port in links}
    _set_ports(qos_of, links, draft)
    for switch, database in databases.items():
        own = [qos for (owner, _), qos in qos_of.items() if owner == switch]
        pools = {is_lossless: pool for qos in reversed(own) for is_lossless, pool in qos.pools.items()}
        draft.node_settings[names[switch]] = sonic_buffers.switch_buffer(database, pools, draft)
        database.report_the_rest({port for owner, port in links if owner == switch})
    _match_hosts({links[port][1]: qos.nic_settings() for port, qos in qos_of.items() if port not in ends}, draft)
    return draft


def _databases(paths: list[Path], draft: Draft) -> dict[str, Database]:
    """By hostname. A file without one, such as a qos.json, goes over every switch's."""
    files = [(path, read_tables(path, draft)) for path in paths]
    hostnames = {}
    for path, tables in files:
        about = tables.get("DEVICE_METADATA", {}).get("localhost")
        hostnames[path] = str(about.get("hostname") or "") if isinstance(about, dict) else ""
    databases = {name: Database(draft) for name in hostnames.values() if name} or {"sonic": Database(draft)}
    for name, database in databases.items():
        own = [(path, tables) for wanted in (name, "") for path, tables in files if hostnames[path] == wanted]
        for path, tables in own:
            database.add(path, tables, name)
        database.entry("DEVICE_METADATA", "localhost").text("hostname")
        if len(own) > 1:
            names = first_few(path.name for path, _ in own)
            draft.assumed.append(f"These files are one switch, each over the last: {names}.")
    return databases


def _host_name(port: Port, databases: dict[str, Database]) -> str:
    name = port[1] if len(databases) == 1 else "-".join(port)
    return f"{name}-host" if name in databases else name


def _add_cables(
    databases: dict[str, Database], links: dict[Port, tuple[str, str]], ends: dict[Port, Port], draft: Draft
) -> None:
    """The hosts' ports decide RoCE's payload. A link between switches whose MTU is too small for it drops packets."""
    mtu_of = {port: databases[port[0]].entry("PORT", port[1]).whole("mtu") or _USUAL_MTU for port in links}
    draft.fit_mtu(min((mtu for port, mtu in mtu_of.items() if port not in ends), default=_USUAL_MTU))
    cabled: set[Port] = set()
    for port, (switch, peer) in links.items():
        if port not in cabled:
            both = [port, ends[port]] if port in ends else [port]
            cabled.update(both)
            cable = sonic_links.cable(peer, switch, [(databases[owner], name) for owner, name in both], draft)
            if (mtu := min(mtu_of[each] for each in both)) < draft.mtu + ROCE_HEADERS:
                draft.warnings.append(f"The MTU of {peer}:{switch} is {mtu}, so it drops RoCE's longer packets.")
                cable = cable._replace(mtu=mtu)
            draft.cables.append(cable)


def _set_ports(qos_of: dict[Port, PortQos], links: dict[Port, tuple[str, str]], draft: Draft) -> None:
    ports_with: dict[str, list[str]] = defaultdict(list)
    differing = []
    for port, qos in qos_of.items():
        settings = qos.settings()
        if draft.port_settings.setdefault(links[port], settings) != settings:
            differing.append(":".join(port))
        for warning in qos.warnings:
            ports_with[warning].append(":".join(port))
    draft.warnings += [f"{warning} Ports: {first_few(ports, 6)}." for warning, ports in ports_with.items()]
    if differing:
        draft.dropped.append(
            "Parallel links have the settings of their first port. The different settings of these ports are lost, "
            f"and so is any fault in them: {first_few(differing)}."
        )
    classes = [each["classes"] for each in draft.port_settings.values()]
    used = {number for each in classes for number, keys in each.items() if keys}
    for settings in draft.port_settings.values():
        settings["classes"] = {number: keys for number, keys in settings["classes"].items() if number in used}


def _match_hosts(nics: dict[str, dict[str, Any]], draft: Draft) -> None:
    """Sets up the hosts' NICs, and chooses the hosts and the DSCP of the example traffic."""
    if not nics:
        return
    usual = draft.sections["nic"] = commonest(nics.values())
    draft.node_settings |= {host: nic for host, nic in nics.items() if nic != usual}
    # Often only some ports carry RoCE.
    shown = commonest([nic for nic in nics.values() if nic["pfc"]] or [usual])
    draft.example_hosts = {host for host, nic in nics.items() if nic == shown}
    if lossy_hosts := [host for host, nic in nics.items() if shown["pfc"] and not nic["pfc"]]:
        draft.assumed.append(f"Ports without pfc_enable are lossy: {first_few(lossy_hosts)}.")
    dscp_map = shown["dscp_map"]
    priority_of = DSCP_MAPS[dscp_map] if isinstance(dscp_map, str) else [dscp_map.get(dscp, 0) for dscp in range(64)]
    if (dscp := roce_dscp(priority_of, shown["pfc"]["priorities"] if shown["pfc"] else [])) is None:
        draft.assumed.append("No DSCP maps to a queue with pfc_enable, so RoCE is lossy.")
        return
    draft.example_keys = {"dscp": dscp}
    lossy = f" A flow's default, {USUAL_DSCP}, is lossy here." if dscp != USUAL_DSCP else ""
    draft.assumed.append(f"RoCE uses DSCP {dscp}, whose queue has pfc_enable.{lossy}")
