"""The `topology` section: leaf-spine keys, or any graph."""

import re
from itertools import product
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator
from typing_extensions import Self

from testbed.scenario.topology import ranges
from testbed.scenario.topology.clos import Clos
from testbed.scenario.topology.links import Cables, Delay, Link, Network, delay_from
from testbed.scenario.values.fields import (
    MAYBE_MAPPING,
    NODE_NAME,
    Place,
    Problem,
    Rate,
    Section,
    Written,
    require_known,
    share,
    whole,
)
from testbed.scenario.values.lengths import Length
from testbed.scenario.values.units import RATE, TIME

# They fit the tables of bpf/core/engine.h: a node for each NIC and switch, and a port for each NIC and end of a cable.
MOST_HOSTS = 1024
MOST_NICS = 1536
MOST_SWITCHES = 500
MOST_LINKS = 3300
BACK_END = "back"
MTUS = (256, 512, 1024, 2048, 4096)
LEAF_SPINE_KEYS = (
    *("leaves", "spines", "hosts_per_leaf", "pods", "cores", "nics", "rails", "planes"),
    *("cables", "lag", "oversubscription", "uplink_rate", "unequal"),
)
GRAPH_KEYS = ("hosts", "switches", "links")
MININET_KEYS = ("mininet", "topo")
NO_CODE_HERE = "a Mininet topology is code, which is not run here. `testbed import mininet` turns it into a graph"
_ONE_OF_MTUS = Written(", ".join(map(str, MTUS)), enum=list(MTUS))
_NAMING = "Use up to 32 letters, digits, '-' and '_'"


def _roce_mtu(mtu: int) -> int:
    if mtu not in MTUS:
        fitting = max([size for size in MTUS if size < mtu] or MTUS[:1])
        raise ValueError(f"{mtu} is not a RoCE payload size {MTUS}. Did you mean {fitting}?")
    return mtu


def _ip_version(version: int) -> int:
    if version == 5:
        raise ValueError("it must be 4 or 6")
    return version


def _without_to_one(ratio: Any) -> Any:
    return ratio.replace(":", "/") if isinstance(ratio, str) else ratio


class Topology(Section):
    leaves: Annotated[int, whole(1, MOST_SWITCHES)] | None = None
    """Leaf switches. Hosts h1, h2 and so on fill leaf1, then leaf2. Default: 2."""
    spines: Annotated[int, whole(0, MOST_SWITCHES)] | None = None
    """Spine switches, each joined to every leaf. Default: 1, or 0 for a single leaf."""
    hosts_per_leaf: Annotated[int, whole(1, MOST_HOSTS)] | None = None
    """Hosts on each leaf. Default: 3."""
    pods: Annotated[int, whole(1, MOST_SWITCHES)] | None = None
    """More than one makes a three-tier fat tree. `leaves` and `spines` are then those of one pod. Default: 1."""
    cores: Annotated[int, whole(0, MOST_SWITCHES)] | None = None
    """The third tier's switches, a multiple of `spines`. Default: 0, or with pods one for each spine."""
    nics: Annotated[int, whole(1, 16)] | None = None
    """Each host has that many [NICs](clusters.md), `rail1` and so on, each with its own address and on its own leaf.
    Default: 1."""
    rails: Annotated[int, whole(1, 16)] | None = None
    """Each NIC has a port on that many leaves, which the spines join. Default: 1."""
    planes: Annotated[int, whole(1, 16)] | None = None
    """That many copies of all the switches, named `p1-leaf1` and so on, with a port of each NIC on each. Default:
    1."""
    cables: Cables | None = None
    """That many [parallel cables](clusters.md#parallel-cables) wherever two switches are joined. Default: 1."""
    lag: bool | None = None
    """Those cables form a LAG, which routing counts as one next hop. Default: false."""
    oversubscription: Annotated[float, share("1/64", "64"), BeforeValidator(_without_to_one)] | None = None
    """Sets the rate of the links between switches: `3:1` of a leaf's hosts to its uplinks."""
    uplink_rate: Rate | None = None
    """The rate of the links between switches, instead of `oversubscription`. Default: `rate`."""
    unequal: list[Link] | None = None
    """Links of a leaf-spine fabric that differ: `[{between: [leaf1, spine2], rate: 25G, delay: 3us}]`."""
    hosts: list[str] = Field(default_factory=list)
    """The hosts of any graph, instead of the leaf-spine keys. A node's name has up to 32 letters, digits, `-` and
    `_`. `h1..h8` is a [range](clusters.md#ranges)."""
    switches: list[str] = Field(default_factory=list)
    """The switches of that graph."""
    links: list[Link] = Field(default_factory=list)
    """The links of that graph."""
    networks: Annotated[dict[str, Network], MAYBE_MAPPING] = Field(default_factory=dict)
    """Further [networks](clusters.md#networks), by name, each with its own NIC on a host: `{front: [s3, s4]}`. The
    other switches form the network `back`."""
    mininet: str | None = None
    """A Python file with a [Mininet topology](mininet.md), as for `mn --custom`, instead of the keys above."""
    topo: str | None = None
    """Which topology, and its arguments, as for `mn --topo`: `"tree,depth=2,fanout=3"`. Mininet's own need no file.
    Default: the file's only one."""
    rate: Rate = RATE.parse("100G")
    """Of each link, each way."""
    delay: Delay = TIME.parse("1us")
    """Of each link, one way."""
    length: Length | None = Field(default=None, exclude=True)
    """Sets `delay`, as that of so much fibre: 1 us for each 198 m."""
    mtu: Annotated[int, whole(1, 65536), AfterValidator(_roce_mtu), _ONE_OF_MTUS] = 4096
    """The RoCE payload of a packet, in bytes."""
    ip: Annotated[int, whole(4, 6), AfterValidator(_ip_version), Written("4 or 6", enum=[4, 6])] = 4
    """The version of IP under RoCE: see [IPv6](transports.md#ipv6-and-roce-v1)."""
    _networks: dict[str, str] = PrivateAttr(default_factory=dict)  # of each switch, unless that is the back end

    @model_validator(mode="after")
    def _make_graph(self) -> Self:
        # Wherever code may be run, mininet/expansion.py has put a graph in the place of these keys.
        if code := [key for key in MININET_KEYS if getattr(self, key) is not None]:
            raise Problem((code[0],), NO_CODE_HERE)
        if self.length is not None:
            self.delay = delay_from(self.length, "delay" in self.model_fields_set)
        if not self.model_fields_set.intersection(GRAPH_KEYS):
            self._make_leaf_spine()
        elif mixed := [key for key in LEAF_SPINE_KEYS if getattr(self, key) is not None]:
            raise Problem((mixed[0],), f"give either {mixed[0]} and its like, or hosts, switches and links")
        else:
            self._spell_out_ranges()
        self._check_count("hosts", len(self.hosts))
        self._check_count("switches", len(self.switches))
        self._check_count("links", sum(link.cables or 1 for link in self.links))
        for link in self.links:
            link.rate = link.rate or self.rate
            link.delay = self.delay if link.delay is None else link.delay
        return self

    def network_of(self, *nodes: str) -> str:
        """That of a switch, or of the link between two nodes."""
        named = self._networks
        return next((named[node] for node in nodes if node in named), BACK_END)

    def unused_keys(self) -> set[str]:
        unset = {key for key in LEAF_SPINE_KEYS if getattr(self, key) is None}
        return unset | set(MININET_KEYS) | set(GRAPH_KEYS if self.leaves else ())

    def _make_leaf_spine(self) -> None:
        self.nics, self.cables, self.lag = self.nics or 1, self.cables or 1, bool(self.lag)
        self.leaves = self.leaves or max(2, self.nics)
        self.pods, self.rails, self.planes = self.pods or 1, self.rails or 1, self.planes or 1
        self.spines = int(self.pods * self.leaves > 1) if self.spines is None else self.spines
        self.cores = self.spines * (self.pods > 1) if self.cores is None else self.cores
        self.hosts_per_leaf = self.hosts_per_leaf or 3
        if self.leaves % self.rails:
            raise Problem(("rails",), f"each rail has a leaf, so leaves ({self.leaves}) must be a multiple of rails")
        if self.leaves % (group := self.nics * self.rails):
            raise Problem(
                ("nics",), f"each NIC has its own leaf, so leaves ({self.leaves}) must be a multiple of {group}"
            )
        if self.cores and (not self.spines or self.cores % self.spines):
            raise Problem(("cores",), f"a pod's spines share the cores, so cores must be a multiple of {self.spines}")
        if (switches := self.planes * (self.pods * (self.leaves + self.spines) + self.cores)) > MOST_SWITCHES:
            raise Problem((), f"there are {switches} switches, and a fabric has at most {MOST_SWITCHES}")
        if (uplinks := self.planes * self.pods * (self.leaves * self.spines + self.cores)) > MOST_LINKS:
            raise Problem((), f"there are {uplinks:,} links between switches, and the limit is {MOST_LINKS:,}")
        clos = Clos(
            self.leaves, self.spines, self.hosts_per_leaf, self.pods, self.cores, self.rails, self.planes, self.nics
        )
        self.hosts, self.switches, uplink_rate = clos.hosts(), clos.switches(), self._uplink_rate(clos)
        self._check_count("hosts", len(self.hosts))
        self.links = [Link.model_construct(between=pair) for pair in clos.host_links()]
        self.links += [
            Link.model_construct(between=pair, rate=uplink_rate, cables=self.cables, lag=self.lag)
            for pair in clos.leaf_uplinks() + clos.spine_uplinks()
        ]
        for name, network in self.networks.items():
            self._make_network(name, network)
        by_ends = {frozenset(ends): link for link in self.links for ends in (link.between, link.nodes)}
        for index, odd in enumerate(self.unequal or []):
            if not (link := by_ends.get(frozenset(odd.between))):
                raise Problem(("unequal", index), f"no link joins {' and '.join(odd.between)}")
            link.rate, link.delay = odd.rate or link.rate, link.delay if odd.delay is None else odd.delay
            link.cables, link.lag = odd.cables or link.cables, link.lag if odd.lag is None else odd.lag

    def _make_network(self, name: str, network: Network) -> None:
        """A leaf-spine of its own, beside the back end."""
        if network.switches:
            raise Problem(("networks", name), "beside a leaf-spine fabric, a network has `leaves` and `spines`")
        if name == BACK_END or re.fullmatch(r"(p|rail)[0-9]+", name):
            raise Problem(("networks", name), f"the leaf-spine fabric itself uses the name {name!r}")
        network.leaves = network.leaves or 1
        network.spines = int(network.leaves > 1) if network.spines is None else network.spines
        leaves = [f"{name}-leaf{number + 1}" for number in range(network.leaves)]
        spines = [f"{name}-spine{number + 1}" for number in range(network.spines)]
        pairs = [(host, leaves[number * len(leaves) // len(self.hosts)]) for number, host in enumerate(self.hosts)]
        self.switches += leaves + spines
        self.links += [
            Link.model_construct(between=list(pair), rate=network.rate, delay=network.delay)
            for pair in (*pairs, *product(leaves, spines))
        ]
        self._add_network(name, leaves + spines)

    def _uplink_rate(self, clos: Clos) -> int | None:
        if not self.oversubscription:
            return self.uplink_rate
        if self.uplink_rate:
            raise Problem(("uplink_rate",), "oversubscription sets the uplinks' rate. Give only one")
        rate = round(
            self.rate * clos.hosts_per_leaf / max(1, clos.spines) / (self.cables or 1) / self.oversubscription, -3
        )
        if not RATE.parse("1M") <= rate <= RATE.parse("1600G"):
            raise Problem(("oversubscription",), "this needs uplinks outside the range from 1M to 1600G")
        return int(rate)

    def _spell_out_ranges(self) -> None:
        """In `hosts` and `switches`, a name that a link uses is a node's own, even if it looks like a range."""
        linked = {node for link in self.links for node in link.nodes if ".." not in node}
        nodes: set[str] = set()
        for kind in ("hosts", "switches"):
            spelled: list[str] = []
            for index, written in enumerate(getattr(self, kind)):
                for name in _spell_out((kind, index), written, linked):
                    if not re.fullmatch(NODE_NAME, name):
                        raise Problem((kind, index), f"{name!r} cannot name a node. {_NAMING}")
                    if name in nodes:
                        raise Problem((kind, index), f"two nodes are named {name!r}")
                    nodes.add(name)
                    spelled.append(name)
                self._check_count(kind, len(spelled))
            setattr(self, kind, spelled)
        for name, network in self.networks.items():
            for key in ("leaves", "spines", "rate", "length", "delay"):
                if getattr(network, key) is not None:
                    raise Problem(("networks", name, key), f"a graph's network lists its `switches`, and has no {key}")
            place = ("networks", name, "switches")
            network.switches = [each for written in network.switches for each in _spell_out(place, written, nodes)]
            self._add_network(name, network.switches)
        links: list[Link] = []
        for index, link in enumerate(self.links):
            for pair in product(*(_spell_out(("links", index), end, nodes) for end in link.between)):
                links.append(link.model_copy(update={"between": list(pair)}))
                self._check_link(("links", index), links[-1], nodes)
                self._check_count("links", len(links))
        self.links = links

    def _add_network(self, name: str, switches: list[str]) -> None:
        _check_label(("networks", name), name)
        if not switches:
            raise Problem(("networks", name), "list the switches of this network")
        for switch in switches:
            require_known(("networks", name), "switch", switch, self.switches)
            if (other := self._networks.setdefault(switch, name)) != name:
                raise Problem(("networks", name), f"{switch} is already in the network {other}")

    def _check_link(self, place: Place, link: Link, nodes: set[str]) -> None:
        for node, slash, label in (end.partition("/") for end in link.between):
            if node not in nodes:
                require_known(place, "node", node, self.hosts + self.switches)
            if slash and node in self.switches:
                raise Problem(place, f"{node} is a switch, which has no NICs. For parallel cables use `cables`")
            if slash:
                _check_label(place, label)
        a, b = link.nodes
        if a == b:
            raise Problem(place, f"{a} is joined to itself")
        networks = [self._networks.get(node, BACK_END) for node in (a, b)]
        if networks[0] != networks[1] and a in self.switches and b in self.switches:
            raise Problem(place, f"routes stay within a network, but {a} is in {networks[0]} and {b} in {networks[1]}")

    @staticmethod
    def _check_count(kind: str, count: int) -> None:
        least, most = {"hosts": (1, MOST_HOSTS), "switches": (0, MOST_SWITCHES), "links": (0, MOST_LINKS)}[kind]
        if not least <= count <= most:
            raise Problem((kind,), f"there are {count} {kind}, and a fabric has from {least} to {most}")


def _check_label(place: Place, label: str) -> None:
    """It goes into the name of an RDMA device, which the kernel limits."""
    if not re.fullmatch(NODE_NAME, label) or len(label) > 16:
        raise Problem(place, f"{label!r} cannot name a NIC or a network. Use up to 16 letters, digits, '-' and '_'")


def _spell_out(place: Place, name: str, nodes: set[str]) -> list[str]:
    try:
        return ranges.spell_out(name, nodes)
    except ValueError as error:
        raise Problem(place, str(error)) from None
