"""The settings of a switch's or host's ports as they act: with no `auto`, and nothing left to a default."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from typing_extensions import Self

from testbed.scenario.devices import priorities
from testbed.scenario.devices.nic import Nic
from testbed.scenario.devices.queues import Ecn, Wred
from testbed.scenario.devices.switch import PRIORITIES, NicPort, Switch, SwitchPort
from testbed.scenario.resolved import Resolved
from testbed.scenario.topology.graph import Port
from testbed.scenario.values.lengths import length_of

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Curve(NamedTuple):
    kmin: int
    kmax: int
    pmax: float

    @property
    def percent(self) -> int:
        return max(1, round(self.pmax * 100))


class Timers(NamedTuple):
    detect: int
    restore: int
    action: str
    ignore_empty: bool


class Queue(NamedTuple):
    is_lossless: bool
    weight: float | None
    """None if it is strict."""
    rate: int | None
    alpha: float | None = None
    """None under a static threshold."""
    reserve: int = 0
    limit: int | None = None
    ecn: Curve | None = None
    wred: Curve | None = None
    watchdog: Timers | None = None


def queues_of(settings: NicPort) -> list[Queue]:
    queues = []
    for (priority, own), weight in zip(settings.classes.items(), settings.weights(), strict=True):
        queue = Queue(priority in settings.lossless, weight, own.rate, reserve=own.reserve)
        if isinstance(settings, SwitchPort):
            pfc, dog = settings.pfc if queue.is_lossless else None, settings.watchdog_of(priority)
            queue = queue._replace(
                alpha=pfc.alpha and (own.alpha or pfc.alpha) if pfc else own.alpha or 1,
                reserve=own.reserve or (pfc.reserve if pfc else 0),
                limit=settings.classes[priority].limit,
                ecn=_curve(settings.ecn_of(priority)),
                wred=_curve(settings.classes[priority].wred),
                watchdog=Timers(dog.detect, dog.restore, dog.action, dog.ignore_empty) if pfc and dog else None,
            )
        queues.append(queue)
    return queues


def _curve(given: Ecn | Wred | None) -> Curve | None:
    return Curve(given.kmin, given.kmax, given.pmax if given.kmin < given.kmax else 1) if given else None


def resume_offset(settings: NicPort, largest_frame: int) -> int:
    """How far below its threshold a port resumes."""
    if not (pfc := settings.pfc):
        return 0
    if pfc.xoff:
        return pfc.xoff - (pfc.xon or 0)
    given: int | None = getattr(pfc, "resume_offset", None)
    return 2 * largest_frame if given is None else given


@dataclass(frozen=True)
class NodePort:
    number: int
    """Among the ports of its switch or host, from 1."""
    link: Port
    peer: str
    peer_number: int
    faces_host: bool
    lag: int | None
    """The same for the ports of one LAG."""
    mtu: int | None
    """Only if it is less than the device's usual jumbo frames."""
    vlan: int | None
    owner: Switch | Nic
    settings: NicPort
    queues: list[Queue]
    headroom: int
    resume_offset: int

    @property
    def metres(self) -> int:
        """Of its cable, rounded up."""
        return math.ceil(round(length_of(self.link.delay), -1) / 1000)

    @property
    def static_threshold(self) -> int | None:
        return self.settings.pfc.xoff if self.settings.pfc else None

    @property
    def lossless(self) -> list[Queue]:
        return [queue for queue in self.queues if queue.is_lossless]

    @property
    def watchdog(self) -> Timers | None:
        """Devices have one for each port."""
        return most_common([queue.watchdog for queue in self.queues if queue.watchdog] or [None])

    @property
    def tagged_vlan(self) -> int | None:
        """A VLAN is part of a port's QoS only where the PCP is trusted."""
        return self.vlan if self.settings.trust == "pcp" else None

    def dscps_by_priority(self) -> dict[int, list[int]]:
        return grouped(range(64), self.settings.priority_of.__getitem__)

    def priorities_by(self, feature: Callable[[Queue], Key]) -> dict[Key, list[int]]:
        return grouped(PRIORITIES, lambda priority: feature(self.queues[priority]))


@dataclass(frozen=True)
class Node:
    """A switch, or a host with all its NICs."""

    name: str
    ports: list[NodePort]
    largest_frame: int

    @classmethod
    def of(cls, scenario: Resolved, name: str) -> Self:
        graph, devices = scenario.graph, scenario.devices

        def ports_of(owner: str) -> list[Port]:
            nodes = [owner] if owner in devices.switches else graph.nics_of(owner)
            return sorted((port for node in nodes for port in graph.ports_of(node)), key=lambda port: port.number)

        mtus = {port: each.mtu for each in scenario.document.faults if each.mtu for port in each.ports(graph)}
        links, ports = ports_of(name), []
        lags = list(dict.fromkeys(port.bundle for port in links if port.lag and port.bundle != port.name))
        for number, link in enumerate(links, 1):
            peer, settings = graph.host_of(link.peer), devices.ports[link.name]
            ports.append(
                NodePort(
                    number,
                    link,
                    peer,
                    ports_of(peer).index(graph.ports[link.far_end]) + 1,
                    graph.is_host(link.peer),
                    lags.index(link.bundle) + 1 if link.bundle in lags else None,
                    mtus.get(link.name) or (graph.ip_mtu if graph.mtu < 4096 else None),
                    priorities.vlan_of(link, devices.ports),
                    devices.switches.get(link.node) or devices.nics[link.node],
                    settings,
                    queues_of(settings),
                    devices.headroom(link),
                    resume_offset(settings, graph.largest_frame),
                )
            )
        return cls(name, ports, graph.largest_frame)


def grouped(items: Iterable[Item], feature: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(feature(item), []).append(item)
    return groups


def most_common(values: Iterable[Key]) -> Key:
    return Counter(values).most_common(1)[0][0]


def exponent(alpha: float, least: int, most: int) -> int:
    """Switches have only powers of two."""
    return min(max(round(math.log2(alpha)), least), most)


def commas(numbers: Iterable[object]) -> str:
    return ",".join(map(str, numbers))
