"""Lays the configurations of switches and NICs over a topology.

The topology is a containerlab file or a scenario. Without one, the configurations' own ports make the fabric. Each
configuration is matched to a node, and each of its interfaces to a cable.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from testbed.importers import containerlab, eos, hosts, mlnx, nvue, nvue_tree, over_scenario, sonic, source
from testbed.importers.device import MOST_INTERFACES, Device, Interface
from testbed.importers.draft import ROCE_HEADERS, Cable, Draft, End, naturally
from testbed.importers.source import refusal
from testbed.scenario.values.fields import suggestion
from testbed.scenario.values.lengths import delay_of
from testbed.scenario.values.units import RATE
from testbed.scenario.values.wording import first_few

READERS: dict[str, Callable[[Path, str, Draft], list[Device]]] = {"nvue": nvue.read, "eos": eos.read, "mlnx": mlnx.read}
_MOST_BYTES = 8 << 20
_LEAST_HOSTS = 3
_COLOURS = re.compile(r"\x1b\[[\d;]*m")  # of a terminal's log


def read(paths: list[Path], kind: str | None, topology: str | None) -> Draft:
    """`kind` is the format of all the files. With None, each file's content shows its own."""
    if topology is None:
        draft = Draft([])
    else:
        draft = containerlab.read([Path(topology)], True) if _is_lab(topology) else over_scenario.read(topology)
    draft.files = [*paths, *draft.files]
    devices = _devices(paths, kind, draft)
    for device in (each for each in devices if len(each.interfaces) > MOST_INTERFACES):
        raise refusal(device.path, f"this has {len(device.interfaces):,} ports, and the limit is {MOST_INTERFACES:,}")
    owners = _matched(devices, draft) if topology else _own_fabric(devices, draft)
    described = _lay(owners, draft)
    _fit_cables(described, draft)
    for device in devices:
        device.report_the_rest()
    if draft.scenario is None:
        for end in (end for end in draft.ends() if end.is_host and end.settings is None):
            if port := draft.cables[end.cable].settings[1 - end.side]:
                draft.set_port(end, hosts.matching(port))
                draft.assumed.append("A NIC without a file has its switch port's DSCP map, trust and PFC.")
        hosts.choose_example(draft)
    if without := [switch for switch in draft.switches if switch not in owners]:
        whose = "the kit's defaults" if draft.scenario is None else "the scenario's settings"
        draft.assumed.append(f"These switches have no file, and have {whose}: {first_few(without)}.")
    draft.assumed.append("What the files do not give, such as a buffer's size, is the scenario's or the kit's default.")
    return draft


def _is_lab(topology: str) -> bool:
    """A scenario's topology has no `nodes`."""
    return Path(topology).is_file() and bool(
        re.search(r"""^[^#\n]*\bnodes["']?\s*:""", source.read(Path(topology)), re.M)
    )


def _devices(paths: list[Path], kind: str | None, draft: Draft) -> list[Device]:
    devices, of_sonic = [], []
    for path in paths:
        text = "" if kind == "sonic" else _COLOURS.sub("", source.read(path, _MOST_BYTES))
        if (own := kind or _kind_of(text)) == "sonic":
            of_sonic.append(path)
        else:
            devices += READERS[own](path, text, draft)
    return devices + (sonic.devices(of_sonic, draft) if of_sonic else [])


def _kind_of(text: str) -> str:
    if mlnx.SIGNS.search(text):
        return "mlnx"
    if nvue_tree.COMMAND.search(text) or re.search(r'^[- \t]*"?(set|qos|interface)"?\s*:', text, re.MULTILINE):
        return "nvue"
    return "sonic" if text.lstrip().startswith("{") else "eos"


def _matched(devices: list[Device], draft: Draft) -> dict[str, Device]:
    """By host or switch. One configuration that names no node is for all of its kind that have none."""
    owners: dict[str, Device] = {}
    for is_host, kind, nodes in ((False, "switch", draft.switches), (True, "host", draft.hosts)):
        by_name, unnamed = {node.lower(): node for node in nodes}, []
        own = [device for device in devices if device.is_host == is_host]
        for device in own:
            path = device.path
            names = (device.hostname, device.hostname.partition(".")[0], path.name.partition(".")[0], path.parent.name)
            if not (node := next(filter(None, (by_name.get(name.lower()) for name in names)), None)):
                unnamed.append(device)
            elif owners.setdefault(node, device) is not device:
                raise refusal(path, f"this is for {node}, and so is {owners[node].path}. Give only one")
        for device in unnamed:
            left = [node for node in nodes if node not in owners]
            if not left or (len(own) > 1 and device.hostname):
                name = device.hostname or device.path.name.partition(".")[0]
                raise refusal(device.path, f"the topology has no {kind} {name[:60]!r}. {suggestion(name, nodes)}")
            owners |= dict.fromkeys(left, device)
            draft.assumed.append(
                f"{device.path.name} names no {kind} of the topology, so it is for: {first_few(left)}."
            )
    return owners


def _own_fabric(devices: list[Device], draft: Draft) -> dict[str, Device]:
    """Ports whose descriptions name each other's switch are joined. Every other port that is up gets a host."""
    switches: dict[str, Device] = {}
    for device in (each for each in devices if not each.is_host):
        if switches.setdefault(name := device.hostname or device.path.name.partition(".")[0], device) is not device:
            raise refusal(device.path, f"this is for {name[:60]}, and so is {switches[name].path}. Give only one")
    towards: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, device in switches.items():
        up = sorted((port for port, each in device.interfaces.items() if not each.is_down), key=naturally)
        spare = (port for number in range(1, 10) if (port := device.nth(number)) not in device.interfaces)
        for port in up + [*spare][: max(0, _LEAST_HOSTS - len(up)) * (len(switches) == 1)]:
            description = device.interfaces.get(port, Interface()).description
            towards[name, _named_in(description, [other for other in switches if other != name])].append(port)
    cables, own_hosts = [], []
    for (name, peer), ports in towards.items():
        if not peer:
            own_hosts += (added := [port if len(switches) == 1 else f"{name}-{port}" for port in ports])
            cables += [Cable(host, name, interfaces=("", port)) for host, port in zip(added, ports, strict=True)]
        elif len(back := towards.get((peer, name), [])) != len(ports):
            cause = f"the descriptions of {len(ports)} ports name {peer}, and there {len(back)} name {name}"
            raise refusal(switches[name].path, f"{cause}. Give the wiring with --topology")
        elif name < peer:
            cables += [Cable(name, peer, interfaces=pair) for pair in zip(ports, back, strict=True)]
    if switches:
        names = draft.node_names([*switches, *own_hosts])
        draft.hosts, draft.switches = [names[host] for host in own_hosts], [names[name] for name in switches]
        draft.cables = [cable._replace(a=names[cable.a], b=names[cable.b]) for cable in cables]
        draft.assumed.append(
            "Without --topology, ports whose descriptions name each other's switch are joined, and every other port "
            "has a host. Links are 100G and 1us unless the files say otherwise."
        )
        of_hosts = _matched([each for each in devices if each.is_host], draft)
        return {names[name]: device for name, device in switches.items()} | of_hosts
    named = {each.hostname or each.path.name.partition(".")[0]: each for each in devices}
    if len(named) < len(devices):
        raise refusal(first_few(draft.files), "two of these are for the same host. Give only one")
    named = (
        dict.fromkeys((f"h{number + 1}" for number in range(_LEAST_HOSTS)), devices[0]) if len(named) == 1 else named
    )
    names = draft.node_names(named)
    draft.add_star(list(names.values()))
    draft.assumed.append("Without --topology, the hosts are on one switch, at 100G.")
    return {names[name]: device for name, device in named.items()}


def _named_in(description: str, nodes: list[str]) -> str:
    """The longest name that stands by itself in the text, as `spine1` does in `P2P_TO_SPINE1_Ethernet2`."""
    found = (node for node in nodes if node.lower() in description.lower())
    named = [node for node in found if re.search(f"(?i)(?<![a-z0-9]){re.escape(node)}(?![a-z0-9])", description)]
    return max(named, key=len, default="")


def _lay(owners: dict[str, Device], draft: Draft) -> list[tuple[End, Interface]]:
    """Gives the ports their settings, and returns what else their files say of them."""
    ends_of: dict[str, list[End]] = defaultdict(list)
    for end in (end for end in draft.ends() if end.host in owners):
        ends_of[end.host].append(end)
    for owner, ends in ends_of.items():  # a host's file that names some of the lab's interfaces is for those alone
        listed = [end for end in ends if draft.cables[end.cable].interfaces[end.side] in owners[owner].interfaces]
        ends_of[owner] = listed if listed and owners[owner].is_host else ends
    named = [
        (end, owners[owner], name)
        for owner, ends in ends_of.items()
        for end, name in zip(ends, _interfaces(owners[owner], ends, draft), strict=True)
    ]
    described = [(end, device.interfaces.get(name, Interface())) for end, device, name in named]
    _fit_rates(described, draft)  # which some thresholds depend on
    for end, device, name in named:
        draft.set_port(end, device.port_settings(name, draft.cables[end.cable]))
    for end, device, name in named:
        if end.node not in draft.node_settings:
            draft.node_settings[end.node] = device.node_settings(name)
    cabled = {(id(device), name) for _, device, name in named}
    spare = [
        f"{node} {name}" for node, each in owners.items() for name in each.interfaces if (id(each), name) not in cabled
    ]
    draft.dropped += [f"Interfaces that have no cable, with their settings: {first_few(spare)}."] if spare else []
    return described


def _interfaces(device: Device, ends: list[End], draft: Draft) -> list[str]:
    """The device's name for each of these ports of its node."""
    given = [draft.cables[end.cable].interfaces[end.side] for end in ends]
    chosen = {index: device.called(name) for index, name in enumerate(given) if name}
    free = [name for name in sorted(device.interfaces, key=naturally) if name not in chosen.values()]
    peers = [draft.cables[end.cable].ports[end.side][1] for end in ends]
    peer_of = {name: _named_in(device.interfaces[name].description, list(set(peers))) for name in free}
    for index in (index for index in range(len(ends)) if index not in chosen):
        if name := next((name for name in free if peer_of[name] == peers[index]), ""):
            chosen[index] = free.pop(free.index(name))
    left = [index for index in range(len(ends)) if index not in chosen]
    chosen |= zip(left, free if len(free) == len(left) else (device.nth(index + 1) for index in left), strict=True)
    if left and (len(device.interfaces) > 1 or not device.is_host):
        guesses = (f"{ends[index].port} is {chosen[index]}" for index in left)
        draft.assumed.append(f"By the order of the links: {first_few(guesses, 6)}.")
    return [chosen[index] for index in range(len(ends))]


def _fit_rates(described: list[tuple[End, Interface]], draft: Draft) -> None:
    """A scenario's links stay as they are. Other links take the rates and lengths that their ends give."""
    at_ends: dict[int, list[tuple[End, Interface]]] = defaultdict(list)
    for end, interface in described:
        at_ends[end.cable].append((end, interface))
    differing = []
    for number, both in at_ends.items():
        cable, port = draft.cables[number], both[0][0].port
        rates = sorted({each.rate for _, each in both if each.rate})
        if draft.scenario is not None:
            differing += [f"{port} ({RATE.exact(rate)})" for rate in rates if rate != cable.rate]
            continue
        if len(rates) > 1:
            speeds = " and ".join(map(RATE.exact, rates))
            raise refusal(cable.where or draft.files[0], f"the ends of {port} run at {speeds}, so it does not come up")
        cable = cable._replace(
            rate=rates[0] if rates else cable.rate, lag=next(filter(None, (each.lag for _, each in both)), "")
        )
        if length := max(each.length or 0 for _, each in both):
            cable = cable._replace(length=length, delay=delay_of(length))
            draft.assumed.append("A cable is as long as its ports' settings say.")
        draft.cables[number] = cable
    if differing:
        draft.dropped.append(f"Speeds that differ from the scenario's links: {first_few(differing, 6)}.")


def _fit_cables(described: list[tuple[End, Interface]], draft: Draft) -> None:
    """The ports that face hosts decide RoCE's payload, unless a scenario has. A link that cannot carry it drops."""
    to_hosts = [
        each.mtu for end, each in described if each.mtu and draft.cables[end.cable][1 - end.side] in draft.hosts
    ]
    if draft.scenario is None and to_hosts and min(to_hosts) < draft.mtu + ROCE_HEADERS:
        draft.fit_mtu(min(to_hosts))
    for end, interface in described:
        cable = draft.cables[end.cable]
        if interface.mtu and interface.mtu < (cable.mtu or draft.mtu + ROCE_HEADERS):
            draft.cables[end.cable] = cable._replace(mtu=interface.mtu)
    if down := {end.cable: end.port for end, interface in described if interface.is_down}:
        draft.cables = [cable._replace(is_down=number in down) for number, cable in enumerate(draft.cables)]
        draft.warnings.append(f"These ports are shut down, so their links are `down`: {first_few(down.values())}.")
