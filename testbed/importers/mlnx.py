"""Imports the QoS of NVIDIA NICs from what `mlnx_qos -i INTERFACE` prints, or from a script of its commands.

A file may have several NICs, and several hosts. A shell's prompt names the host, and so does a line `# host NAME`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from testbed.importers import queues
from testbed.importers.device import Device, Interface
from testbed.importers.draft import Cable, Draft
from testbed.importers.queues import Queue
from testbed.importers.settings import Settings
from testbed.importers.source import Row, refusal
from testbed.scenario.devices.switch import DSCP_MAPS, PRIORITIES
from testbed.scenario.values.wording import first_few

SIGNS = re.compile(r"Priority\s+trust\s+state|PFC\s+configuration|\bmlnx_qos\s+-", re.IGNORECASE)
_HOST = re.compile(r"^# host (\S+)$|^\[?[\w.-]+@([\w-]+)")
_AT_ROOTS_PROMPT = re.compile(r"# (sudo )?(mlnx_qos|echo|cma_roce_tos) ")
_UNCOMMENTED = re.compile(r"^[ \t]*(?![ \t#]).*\bmlnx_qos\s+-", re.MULTILINE)
_SPACED_PROMPT = re.compile(r"^([^\s@:]+[@:]\S*(?: [~/]\S*)?) #")  # as in `root@gpu1 ~ #`
_SHORT_OPTIONS = {"i": "interface", "f": "pfc", "p": "prio_tc", "s": "tsa", "t": "tcbw", "r": "ratelimit", "d": "dcbx"}
_OPTION = re.compile(r"(?<!\S)--?(\w+)[= ]([^-\s]\S*)")
_CNP_DSCP = re.compile(r"echo \"?(\S+?)\"? ?(?:>|\|.*tee) ?/sys/class/net/([^/\s]+)/ecn/roce_np/cnp_dscp")
_TOS = re.compile(
    r"cma_roce_tos\b.* -t ?(\S+)"
    r"|echo \"?(\w+)\"? ?(?:>|\|.*tee) ?/sys/\S*/(?:traffic_class|default_roce_tos)\b"
)
_OTHER_SETTING = re.compile(
    r"(?:>|tee) ?/sys/\S*?((?:ecn|cc_params|tc)/\S+)|\b(cma_roce_mode|mlxconfig|mlxreg|ethtool -A|dcb \w+ set)\b"
)
_NOT_USED = re.compile(r"(?i)(receive buffer size|cable len|default priority)|(buffer) [\d ]+$")


@dataclass
class _Nic:
    """As a card is before anything is set."""

    trust: str = "pcp"
    priority_of: list[int] = field(default_factory=lambda: list(DSCP_MAPS["nvidia"]))
    lossless: list[int] = field(default_factory=list)
    queue_of: list[int] = field(default_factory=lambda: [1, 0, 2, 3, 4, 5, 6, 7])
    queues: dict[int, Queue] = field(default_factory=lambda: {number: Queue() for number in PRIORITIES})
    tsa: dict[int, str] = field(default_factory=lambda: dict.fromkeys(PRIORITIES, "vendor"))  # of each queue
    is_willing: bool = False
    cnp_dscp: int | None = None
    seen: set[str] = field(default_factory=set)  # the parts of the output that have been read


class Mlnx(Device):
    is_host = True

    def __init__(self, path: Path, hostname: str, draft: Draft) -> None:
        super().__init__(path, hostname, draft)
        self.nics: dict[str, _Nic] = {}
        self.not_used: list[str] = []

    def nic(self, interface: str) -> _Nic:
        self.interfaces.setdefault(interface, Interface())
        return self.nics.setdefault(interface, _Nic())

    def nth(self, number: int) -> str:
        """One NIC's settings stand for all of the host's."""
        return list(self.nics)[min(number, len(self.nics)) - 1]

    def port_settings(self, interface: str, cable: Cable) -> Settings:
        nic = self.nics.get(interface) or self.nics[self.nth(1)]
        # The driver puts `vendor` classes in one group, which goes before that of the `ets` classes.
        ahead = ("strict", "vendor") if any(nic.tsa[number] == "ets" for number in nic.queue_of) else ("strict",)
        for number, queue in nic.queues.items():
            queue.strict = nic.tsa[number] in ahead
        settings = queues.port_settings(nic.priority_of, nic.queue_of, nic.queues, nic.lossless, nic.trust, self.draft)
        if nic.trust == "pcp":
            self.draft.assumed.append("A NIC that trusts PCP has only priority 0, unless its link has a `vlan`.")
        if nic.is_willing:
            self.draft.assumed.append("A NIC whose DCBX is firmware controlled is willing.")
        return {
            "dscp_map": settings["dscp_map"],
            "pfc": {"priorities": nic.lossless} if nic.lossless else False,
            "trust": nic.trust,
            "classes": settings["classes"],
            "dcbx": "willing" if nic.is_willing else "off",
        }

    def node_settings(self, interface: str) -> Settings:
        dscp = (self.nics.get(interface) or self.nics[self.nth(1)]).cnp_dscp
        return {} if dscp is None else {"cnp_dscp": dscp}

    def report_the_rest(self) -> None:
        if self.not_used:
            self.draft.dropped.append(f"Of mlnx_qos: {first_few(self.not_used, 20)}.")


def read(path: Path, text: str, draft: Draft) -> list[Device]:
    hosts: dict[str, Mlnx] = {}
    host, interface, queue = Mlnx(path, "", draft), "", 0
    for where, line in _statements(path, text):
        if named := _HOST.search(line):
            name = named[1] or named[2]
            interface = interface if name == host.hostname else ""
            host = hosts.get(name) or Mlnx(path, name, draft)
        hosts[host.hostname] = host
        if command := re.search(r"\bmlnx_qos (-.*)", line):
            given = _OPTION.findall(command[1])
            options = [(_SHORT_OPTIONS.get(key, key), value.strip("\"'")) for key, value in given]
            interface = dict(options).get("interface", interface)
            host.nic(interface).seen.clear()
            host.not_used += [f"--{key}" for key, value in options if not _obey(host.nic(interface), key, value, where)]
        elif cnp := _CNP_DSCP.search(line):
            host.nic(cnp[2]).cnp_dscp = Row(where, [cnp[1]]).whole(0, "cnp_dscp", 63)
        elif tos := _TOS.search(line):
            _take_tos(tos[1] or tos[2], where, draft)
        elif other := _OTHER_SETTING.search(line):
            host.not_used.append((other[1] or other[2])[:60])
        elif unused := _NOT_USED.match(line):
            host.not_used.append((unused[1] or "each priority's buffer").lower())
        elif part := re.match(r"(?i)dcbx mode|priority trust state|dscp2prio|pfc configuration", line):
            if not interface or part[0].lower() in host.nic(interface).seen:  # the next NIC's output, without a command
                interface = f"NIC {len(host.nics) + 1}"
            host.nic(interface).seen.add(part[0].lower())
            _read_heading(host.nic(interface), line.lower(), where)
        elif interface:
            queue = _read_row(host.nic(interface), line.lower(), queue, where)
    if not SIGNS.search(text) or not (found := [each for each in hosts.values() if each.nics]):
        raise refusal(path, "this has neither the output of mlnx_qos nor its commands")
    return list(found)


def _statements(path: Path, text: str) -> Iterator[tuple[str, str]]:
    """Each with its place. A shell's line may go on in the next one, have several commands, and end in a comment."""
    begun, has_bare_prompt = "", not _UNCOMMENTED.search(text)  # otherwise `# mlnx_qos` is a comment
    for number, raw in enumerate(text.split("\n"), 1):
        if raw.endswith("\\"):
            begun += raw[:-1] + " "
            continue
        line, begun = _SPACED_PROMPT.sub(r"\1#", " ".join((begun + raw).split())), ""
        if line.startswith("#") and not (has_bare_prompt and _AT_ROOTS_PROMPT.match(line)):
            yield from [(f"{path}:{number}", line)] if _HOST.search(line) else []
            continue
        for statement in re.split(r";|&&|\|\|", re.sub(r"(?<=\S) #.*", "", line)):
            yield f"{path}:{number}", statement.strip()


def _take_tos(word: str, where: str, draft: Draft) -> None:
    """The type of service is the DSCP and two bits of ECN."""
    if word.startswith("$"):
        draft.dropped.append(f"RoCE's type of service, {word[:40]}, which is a shell's variable.")
        return
    is_hex = re.fullmatch(r"0x[0-9a-fA-F]{1,2}", word)
    dscp = (int(word, 16) if is_hex else Row(where, [word]).whole(0, "the type of service", 255)) >> 2
    if draft.scenario is not None:
        draft.dropped.append(f"RoCE's DSCP, {dscp}. The scenario's traffic keeps its own `dscp`.")
    elif draft.example_keys.setdefault("dscp", dscp) != dscp:
        draft.dropped.append(f"RoCE's DSCP {dscp} on some NICs. All have the first that was read.")


def _read_heading(nic: _Nic, line: str, where: str) -> None:
    value = line.partition(":")[2].strip()
    if line.startswith("dcbx"):
        nic.is_willing = value.startswith("firmware")
    elif line.startswith("priority"):
        _obey(nic, "trust", value, where)
    elif line.startswith("dscp2prio"):
        nic.priority_of = [0] * 64


def _read_row(nic: _Nic, line: str, queue: int, where: str) -> int:
    """Returns the traffic class that the following `priority:` rows belong to."""
    if found := re.fullmatch(r"prio: ?(\S+) dscp:(.*)", line):
        for dscp in found[2].replace(",", " ").split():
            _obey(nic, "dscp2prio", f"set,{dscp},{found[1]}", where)
    elif found := re.fullmatch(r"enabled (.*)", line):
        _obey(nic, "pfc", found[1].replace(" ", ","), where)
    elif found := re.fullmatch(r"tc: ?(\S+) ratelimit: (\S+?)(?: gbps)?, tsa: (\w+)(?:, bw: (\S+?) ?%)?", line):
        row = Row(where, [found[1], found[2].replace("unlimited", "0"), found[4] or "0"])
        queue = row.whole(0, "tc", 7)
        rate = round(row.number(1, "ratelimit", 1600) * 1000) * 10**6
        nic.queues[queue], nic.tsa[queue] = Queue(False, row.whole(2, "bw", 100), rate), found[3]
    elif line.startswith("tc:"):
        raise refusal(where, "a traffic class is like `tc: 3 ratelimit: unlimited, tsa: ets, bw: 50%`")
    elif found := re.fullmatch(r"priority: (\S+)", line):
        nic.queue_of[Row(where, [found[1]]).whole(0, "priority", 7)] = queue
    return queue


def _obey(nic: _Nic, option: str, value: str, where: str) -> bool:
    """Returns whether the option is one that is used."""
    row = Row(where, value.split(","))
    if option in ("pfc", "prio_tc", "tsa", "tcbw") and len(row.words) != len(PRIORITIES):
        raise refusal(where, f"{option} has {len(row.words)} values, and needs one for each of the 8 priorities")
    match option:
        case "trust" if value not in ("dscp", "pcp"):
            raise refusal(where, f"the trust is {value[:40]!r}, and must be dscp or pcp")
        case "trust":
            nic.trust = value
        case "dscp2prio" if value == "flush":
            nic.trust = "pcp"
        case "dscp2prio":
            nic.priority_of[row.whole(1, "a DSCP", 63)] = row.whole(2, "a priority", 7) * (row.words[0] == "set")
            nic.trust = "dscp"
        case "pfc":
            nic.lossless = [each for each in PRIORITIES if row.whole(each, "PFC", 1)]
        case "prio_tc":
            nic.queue_of = [row.whole(each, "a traffic class", 7) for each in PRIORITIES]
        case "tsa" | "tcbw" | "ratelimit":
            for number, word in zip(PRIORITIES, row.words, strict=False):
                if option == "tsa":
                    nic.tsa[number] = word
                elif option == "tcbw":
                    nic.queues[number].weight = row.whole(number, "tcbw", 100)
                else:
                    nic.queues[number].rate = round(row.number(number, "ratelimit", 1600) * 1000) * 10**6
        case "dcbx":
            nic.is_willing = value == "fw"
        case _:
            return option == "interface"
    return True
