"""Mechanisms that cannot work together, each refused with its reason."""

from testbed.scenario.devices.overrides import Devices
from testbed.scenario.devices.switch import SwitchPort
from testbed.scenario.document import Document
from testbed.scenario.topology import placement
from testbed.scenario.traffic.commands import Command
from testbed.scenario.traffic.flows import Flow
from testbed.scenario.values.fields import Problem, suggestion

_FABRIC_WIDE = {"switch": ("reroute", "credits"), "nic": ("recovery", "roce")}


def check(document: Document, devices: Devices) -> None:
    switch = document.switch
    for section, usual, nodes in (("switch", switch, devices.switches), ("nic", devices.nic, devices.nics)):
        for name, node in nodes.items():
            for key in _FABRIC_WIDE[section]:
                if getattr(node, key) != getattr(usual, key):
                    raise Problem(("overrides", name, key), f"{key} is for the whole fabric. Set it under `{section}`")
    for name, node in devices.switches.items():
        if (node.routing == "srv6") != (switch.routing == "srv6"):
            raise Problem(("overrides", name, "routing"), "every switch on a path must read uSIDs, or none")
        if (node.routing == "conweave") != (switch.routing == "conweave"):
            raise Problem(("overrides", name, "routing"), "every switch on a path must read ConWeave's tags, or none")
    ports = [port for port in devices.ports.values() if isinstance(port, SwitchPort)]
    trims, srv6 = any(port.trim for port in ports), switch.routing == "srv6"
    v1 = devices.nic.roce == "v1"
    for clash, place, reason in (
        (
            trims and devices.nic.recovery != "selective",
            ("switch", "trim"),
            "rxe cannot read a trimmed packet. Set nic.recovery to selective",
        ),
        (
            any(port.trim and port.lossless for port in ports),
            ("switch", "trim"),
            "a lossless queue pauses and never trims. Set switch.pfc to false",
        ),
        (trims and srv6, ("switch", "trim"), "switches do not trim inside SRv6's outer header"),
        (
            srv6 and any(nic.paths > 1 for nic in devices.nics.values()),
            ("nic", "paths"),
            "multipath steers by the UDP source port, which SRv6 paths ignore",
        ),
        (
            any(nic.paths > 1 for nic in devices.nics.values())
            and any("src_port" not in each.hash.fields for each in (switch, *devices.switches.values())),
            ("switch", "hash"),
            "multipath steers by the UDP source port, so ECMP must hash src_port",
        ),
        (
            switch.routing == "conweave" and devices.nic.recovery == "selective",
            ("switch", "routing"),
            "ConWeave keeps packets in order for go-back-N, and its tag takes the place of selective repeat's trailer",
        ),
        (v1 and srv6, ("nic", "roce"), "RoCE v1 has no IP packet for SRv6 to carry"),
        (v1 and document.topology.ip == 6, ("nic", "roce"), "RoCE v1 has no IP header. Leave out topology.ip"),
        (
            switch.credits
            and len({(str(port.lossless), str(port.priority_of)) for port in devices.ports.values()}) > 1,
            ("switch", "credits"),
            "both ends of a link count credits by priority, so all ports need the same pfc.priorities and dscp_map",
        ),
    ):
        if clash:
            raise Problem(place, reason)


def check_flows(flows: list[Flow], document: Document, devices: Devices) -> None:
    for index, flow in enumerate(flows):
        if document.switch.routing == "srv6" and len(flow.path or []) > placement.MOST_SWITCHES:
            raise Problem(("flows", index, "path"), f"an address holds the uSIDs of {placement.MOST_SWITCHES} switches")
        if flow.path is not None and devices.nics[flow.source].paths > 1:
            raise Problem(("flows", index, "path"), "a multipath queue pair cannot be pinned to one path")


def check_commands(commands: list[Command], document: Document) -> None:
    for index, command in enumerate(commands):
        if command.container is not None and command.container not in document.setup.containers:
            hint = suggestion(command.container, document.setup.containers) if document.setup.containers else ""
            cause = f"setup.containers has no {command.container!r}. {hint}"
            raise Problem(("commands", index, "container"), cause.rstrip())
    # Flows choose their own MTU. Other programs take the port's, which rxe derives from the interface's.
    if commands and document.topology.ip == 6 and document.topology.mtu < 1024:
        raise Problem(
            ("topology", "mtu"),
            "IPv6 needs an interface MTU of 1280, from which programs take a RoCE MTU of 1024. "
            f"Only flows can use {document.topology.mtu}. Set mtu to 1024, or ip to 4",
        )
