"""The draft: what an importer has read from its files, in a form that is the same for every format.

It may still be too large for a scenario, or have parallel links. It also collects the notes that tell the user what was
left out or assumed.
"""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import combining, normalize

from testbed.scenario.topology.section import MTUS
from testbed.scenario.traffic.size_distribution import Points
from testbed.scenario.values.fields import NODE_NAME
from testbed.scenario.values.units import RATE, TIME
from testbed.scenario.values.wording import first_few

USUAL_RATE, USUAL_DELAY = RATE.parse("100G"), TIME.parse("1us")
ROCE_HEADERS = 104


class Cable(NamedTuple):
    a: str
    b: str
    rate: int = USUAL_RATE
    delay: int = USUAL_DELAY
    where: str = ""
    loss: float = 0
    mtu: int | None = None  # set only if it is too small for RoCE's packets

    @property
    def ports(self) -> tuple[tuple[str, str], tuple[str, str]]:
        """Each end, as a node and its peer."""
        return (self.a, self.b), (self.b, self.a)


class DraftFlow(NamedTuple):
    source: str
    target: str
    size: int
    start: int = 0
    where: str = ""
    keys: dict[str, Any] | None = None  # further keys of its flow

    @property
    def line(self) -> str:
        """Where it was read, without the folder."""
        return self.where.rpartition("/")[2]


@dataclass
class Draft:
    files: list[Path]
    hosts: list[str] = field(default_factory=list)
    switches: list[str] = field(default_factory=list)
    cables: list[Cable] = field(default_factory=list)
    mtu: int = MTUS[-1]
    transfers: list[DraftFlow] = field(default_factory=list)
    # Poisson traffic instead of transfers.
    cdf: Points | None = None
    cdf_flows: int = 0
    # Further keys of the flows that are made up when the files have none.
    example_keys: dict[str, Any] = field(default_factory=dict)
    example_hosts: set[str] = field(default_factory=set)  # the hosts that the example should use
    stop: int | None = None
    outages: list[tuple[str, str, int]] = field(default_factory=list)  # a link's ends, and when it goes down
    sections: dict[str, Any] = field(default_factory=dict)
    # Settings that may differ from port to port, by a switch and its peer, and those of single nodes.
    port_settings: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    node_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)  # where a setting was read, by its last key
    # What the user is told.
    dropped: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # what looks wrong in the original, and is kept
    asked: list[str] = field(default_factory=list)  # what --hosts, --flows and --scale changed

    def copy(self) -> "Draft":
        return Draft(**{key: copy.copy(each) for key, each in vars(self).items()})

    def add_star(self, hosts: list[str]) -> None:
        self.hosts, self.switches = hosts, ["sw"]
        self.cables = [Cable(host, "sw") for host in hosts]

    def fit_mtu(self, ip_mtu: int) -> None:
        self.mtu = max(size for size in MTUS if size + ROCE_HEADERS <= ip_mtu or size == MTUS[0])
        self.assumed.append(f"RoCE's payload is {self.mtu} bytes, the most that suits the smallest MTU, {ip_mtu}.")

    def node_names(self, given: Iterable[str]) -> dict[str, str]:
        """Maps each given name to one that is valid in a scenario."""
        names = {name: name for name in given}
        taken, changed = set(names), []
        for name in names:
            if not re.fullmatch(NODE_NAME, name):
                unaccented = "".join(each for each in normalize("NFKD", name) if not combining(each))
                new = stem = re.sub(r"[^A-Za-z0-9_-]+", "-", unaccented).strip("-_")[:26] or "node"
                number = 1
                while new in taken:
                    new = f"{stem}-{(number := number + 1)}"
                taken.add(new)
                names[name] = new
                changed.append(f"{name[:60]!r} is {new}")
        if changed:
            self.assumed.append(f"Names hold only letters, digits, '-' and '_', up to 32: {first_few(changed)}.")
        return names


def naturally(name: str) -> list[Any]:
    """Sorts Ethernet4 before Ethernet12."""
    return [(len(part), part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
