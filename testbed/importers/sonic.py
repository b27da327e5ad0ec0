"""Imports the config_db.json of one SONiC switch, or of several.

Switches that name each other as neighbours are joined, and every other port that is up gets a host. `sonic_db` reads
the files, and `sonic_qos` converts each port's settings.
"""

import re
from pathlib import Path
from typing import Any

from testbed.importers.assembly import commonest
from testbed.importers.draft import USUAL_DELAY, USUAL_RATE, Cable, Draft, naturally
from testbed.importers.sonic_db import Database, Entry, read_tables
from testbed.importers.sonic_qos import PortQos
from testbed.importers.source import check_extent, refusal
from testbed.scenario.devices.switch import DSCP_MAPS
from testbed.scenario.values.clock import NS
from testbed.scenario.values.fields import MOST_SIZE
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.wording import first_few

_DELAY_PER_METRE = 5 * NS
_USUAL_MTU, _USUAL_DSCP = 9100, 26
_LARGEST_POOL = 1e15


def read(paths: list[Path]) -> Draft:
    draft = Draft(paths)
    databases = _databases(paths, draft)
    ports = {switch: _ports(database, draft) for switch, database in databases.items()}
    peers = {(switch, port): _peer(switch, port, databases) for switch in databases for port in ports[switch]}
    hosts = [peer for peer in peers.values() if peer not in databases]
    names = draft.node_names([*databases, *hosts])
    draft.hosts, draft.switches = [names[host] for host in hosts], [names[switch] for switch in databases]
    draft.assumed.append(
        "Whatever is on a port, other than an imported switch, is one host, named after the port. "
        "Its NIC has the port's DSCP map and lossless priorities, and DCQCN."
    )
    mtus, cabled, qos_of = [], set(), {}
    for (switch, port), peer in peers.items():
        database = databases[switch]
        qos_of[switch, port] = qos = PortQos(database, port, draft)
        draft.port_settings[names[switch], names[peer]] = qos.settings()
        mtus.append(database.entry("PORT", port).whole("mtu") or _USUAL_MTU)
        cable = _cable(database, port, names[peer], names[switch], draft)
        # Both ends of a link between switches tell of it. The first one's word counts.
        if (peer, switch) not in cabled:
            cabled.add((switch, peer))
            draft.cables.append(cable)
    draft.fit_mtu(min(mtus))
    for switch, database in databases.items():
        own = [qos for (owner, _), qos in qos_of.items() if owner == switch]
        draft.node_settings[names[switch]] = _buffer(database, own, draft)
        database.report_the_rest(set(ports[switch]))
    _drop_unset_classes(draft)
    _match_hosts(draft)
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


def _ports(database: Database, draft: Draft) -> list[str]:
    table = database.table("PORT")
    known = sorted(table or database.port_names(), key=naturally)
    check_extent(draft.files[0], len(known), len(known))
    up = [port for port in known if database.entry("PORT", port).text("admin_status").lower() == "up"]
    if len(up) >= 2:
        if down := [port for port in sorted({*known, *database.port_names()}, key=naturally) if port not in up]:
            draft.dropped.append(f"Ports that are not up, with their settings: {first_few(down)}.")
        return up
    added = [port for port in ("Ethernet0", "Ethernet4", "Ethernet8") if port not in known] * (len(known) < 2)
    draft.assumed.append(
        f"The files have fewer than two ports that are up, so all of these are: {first_few(known + added)}."
    )
    return known + added


def _peer(switch: str, port: str, databases: dict[str, Database]) -> str:
    if len(databases) == 1:
        return port if port != switch else f"{port}-host"
    neighbour = databases[switch].entry("DEVICE_NEIGHBOR", port).text("name")
    return neighbour if neighbour in databases else f"{switch}-{port}"


def _cable(database: Database, port: str, a: str, b: str, draft: Draft) -> Cable:
    entry = database.entry("PORT", port)
    if not (megabits := entry.whole("speed")):
        draft.assumed.append("A port without a speed is 100G.")
    lengths = next((each for each in database.table("CABLE_LENGTH").values() if port in each.fields), Entry())
    if length := lengths.text(port):
        if not (metres := re.fullmatch(r"(\d{1,6}(\.\d+)?) ?m?", length.lower())):
            raise refusal(lengths.where, f"the length of {port} is {length[:40]!r}. Write it like 40m")
        draft.assumed.append("A link's delay is 5ns for each metre of CABLE_LENGTH.")
        delay = round(float(metres[1]) * _DELAY_PER_METRE)
    else:
        draft.assumed.append("A link without a CABLE_LENGTH has a delay of 1us.")
        delay = USUAL_DELAY
    return Cable(a, b, megabits * 10**6 if megabits else USUAL_RATE, delay, entry.where)


def _buffer(database: Database, ports: list[PortQos], draft: Draft) -> dict[str, Any]:
    pools = {is_lossless: pool for port in reversed(ports) for is_lossless, pool in port.pools.items()}
    lossless = pools.get(True) or database.entry("BUFFER_POOL", "ingress_lossless_pool") or pools.get(False) or Entry()
    lossy = pools.get(False) or lossless
    if not (size := lossless.whole("size", _LARGEST_POOL)):
        draft.assumed.append("No ingress pool has a size, as when SONiC works it out. The buffer is the kit's 4MB.")
        return {"buffer": "4MB"}
    lossy_size = 0 if lossy is lossless else lossy.whole("size", _LARGEST_POOL) or 0
    if (total := size + lossy_size) > (most := SIZE.parse(MOST_SIZE)):  # a chassis keeps packets in DRAM
        draft.dropped.append(f"All but {MOST_SIZE}, the kit's limit, of a buffer of {SIZE.rounded(total)}.")
        size, lossy_size = size * most // total, lossy_size * most // total
    if not lossy_size:
        draft.assumed.append("The buffer is the ingress pool, which all traffic shares.")
        return {"buffer": SIZE.exact(size)}
    split = {"lossless": SIZE.exact(size), "lossy": SIZE.exact(lossy_size)}
    return {"buffer": SIZE.exact(size + lossy_size), "pools": split}


def _drop_unset_classes(draft: Draft) -> None:
    settings = list(draft.port_settings.values())
    unset = [number for number in settings[0]["classes"] if not any(each["classes"][number] for each in settings)]
    for each in settings:
        each["classes"] = {number: keys for number, keys in each["classes"].items() if number not in unset}


def _match_hosts(draft: Draft) -> None:
    """Gives each host its port's DSCP map and priorities, and chooses the hosts and the DSCP of the example."""
    nics = {
        peer: {"dscp_map": each["dscp_map"], "pfc": each["pfc"] and {"priorities": each["pfc"]["priorities"]}}
        for (_, peer), each in draft.port_settings.items()
        if peer in draft.hosts
    }
    if not nics:
        return
    usual = draft.sections["nic"] = commonest(nics.values())
    draft.node_settings |= {host: nic for host, nic in nics.items() if nic != usual}
    # Often only some ports carry RoCE.
    shown = commonest([nic for nic in nics.values() if nic["pfc"]] or [usual])
    draft.example_hosts = {host for host, nic in nics.items() if nic == shown}
    if lossy_hosts := [host for host, nic in nics.items() if shown["pfc"] and not nic["pfc"]]:
        draft.assumed.append(f"Ports without pfc_enable are lossy: {first_few(lossy_hosts)}.")
    lossless, dscp_map = shown["pfc"]["priorities"] if shown["pfc"] else [], shown["dscp_map"]
    priority_of = dict(enumerate(DSCP_MAPS[dscp_map])) if isinstance(dscp_map, str) else dscp_map
    if dscps := [dscp for dscp in (_USUAL_DSCP, *range(64)) if priority_of.get(dscp, 0) in lossless]:
        draft.example_keys = {"dscp": dscps[0]}
        lossy = f" A flow's default, {_USUAL_DSCP}, is lossy here." if dscps[0] != _USUAL_DSCP else ""
        draft.assumed.append(f"RoCE uses DSCP {dscps[0]}, which is lossless.{lossy}")
    else:
        draft.assumed.append("No DSCP maps to a queue with pfc_enable, so RoCE is lossy.")
