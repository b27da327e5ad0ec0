"""The `topology` section: leaf-spine keys, or any graph."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from testbed.scenario.topology.clos import Clos
from testbed.scenario.values.fields import (
    AS_TIME,
    NodeName,
    Problem,
    Rate,
    Section,
    Written,
    between,
    require_known,
    share,
    whole,
)
from testbed.scenario.values.units import RATE, TIME

MOST_HOSTS = 256
MOST_SWITCHES = 64
MOST_LINKS = 950
MTUS = (256, 512, 1024, 2048, 4096)
LEAF_SPINE_KEYS = (
    *("leaves", "spines", "hosts_per_leaf", "pods", "cores", "rails", "planes"),
    *("oversubscription", "uplink_rate", "unequal"),
)
GRAPH_KEYS = ("hosts", "switches", "links")
MININET_KEYS = ("mininet", "topo")
NO_CODE_HERE = "a Mininet topology is code, which is not run here. `testbed import mininet` turns it into a graph"
_ONE_OF_MTUS = Written(", ".join(map(str, MTUS)), enum=list(MTUS))

Delay = Annotated[int, between(TIME, "0", "10ms"), AS_TIME]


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


class Link(Section):
    between: list[NodeName] = Field(min_length=2, max_length=2)
    """Its two nodes. `[a, b]` alone is short for `{between: [a, b]}`."""
    rate: Rate | None = None
    """Its rate, each way. Default: the topology's."""
    delay: Delay | None = None
    """Its delay, one way. Default: the topology's."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_pair(cls, given: Any, inner: Any) -> Any:
        if isinstance(given, list) and len(given) != 2:
            raise ValueError("a link joins two nodes. Write it like [h1, s1]")
        return inner({"between": given} if isinstance(given, list) else given)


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
    rails: Annotated[int, whole(1, 16)] | None = None
    """Each host has a port on that many leaves, which the spines join. Default: 1."""
    planes: Annotated[int, whole(1, 16)] | None = None
    """That many copies of all the switches, named `p1-leaf1` and so on, with a port of each host on each. Default:
    1."""
    oversubscription: Annotated[float, share("1/64", "64"), BeforeValidator(_without_to_one)] | None = None
    """Sets the rate of the links between switches: `3:1` of a leaf's hosts to its uplinks."""
    uplink_rate: Rate | None = None
    """The rate of the links between switches, instead of `oversubscription`. Default: `rate`."""
    unequal: list[Link] | None = None
    """Links of a leaf-spine fabric that differ: `[{between: [leaf1, spine2], rate: 25G, delay: 3us}]`."""
    hosts: list[NodeName] = Field(default_factory=list)
    """The hosts of any graph, instead of the leaf-spine keys. A node's name has up to 32 letters, digits, `-` and
    `_`."""
    switches: list[NodeName] = Field(default_factory=list)
    """The switches of that graph."""
    links: list[Link] = Field(default_factory=list)
    """The links of that graph."""
    mininet: str | None = None
    """A Python file with a [Mininet topology](mininet.md), as for `mn --custom`, instead of the keys above."""
    topo: str | None = None
    """Which topology, and its arguments, as for `mn --topo`: `"tree,depth=2,fanout=3"`. Mininet's own need no file.
    Default: the file's only one."""
    rate: Rate = RATE.parse("100G")
    """Of each link, each way."""
    delay: Delay = TIME.parse("1us")
    """Of each link, one way."""
    mtu: Annotated[int, whole(1, 65536), AfterValidator(_roce_mtu), _ONE_OF_MTUS] = 4096
    """The RoCE payload of a packet, in bytes."""
    ip: Annotated[int, whole(4, 6), AfterValidator(_ip_version), Written("4 or 6", enum=[4, 6])] = 4
    """The version of IP under RoCE: see [IPv6](transports.md#ipv6-and-roce-v1)."""

    @model_validator(mode="after")
    def _make_graph(self) -> Self:
        # Wherever code may be run, mininet/expansion.py has put a graph in the place of these keys.
        if code := [key for key in MININET_KEYS if getattr(self, key) is not None]:
            raise Problem((code[0],), NO_CODE_HERE)
        if not self.model_fields_set.intersection(GRAPH_KEYS):
            self._make_leaf_spine()
        elif mixed := [key for key in LEAF_SPINE_KEYS if getattr(self, key) is not None]:
            raise Problem((mixed[0],), f"give either {mixed[0]} and its like, or hosts, switches and links")
        for kind, least, most in (("hosts", 1, MOST_HOSTS), ("switches", 0, MOST_SWITCHES), ("links", 0, MOST_LINKS)):
            if not least <= (count := len(getattr(self, kind))) <= most:
                raise Problem((kind,), f"there are {count} {kind}, and a fabric has from {least} to {most}")
        self._check_names()
        for link in self.links:
            link.rate = link.rate or self.rate
            link.delay = self.delay if link.delay is None else link.delay
        return self

    def unused_keys(self) -> set[str]:
        unset = {key for key in LEAF_SPINE_KEYS if getattr(self, key) is None}
        return unset | set(MININET_KEYS) | set(GRAPH_KEYS if self.leaves else ())

    def _make_leaf_spine(self) -> None:
        self.leaves = self.leaves or 2
        self.pods, self.rails, self.planes = self.pods or 1, self.rails or 1, self.planes or 1
        self.spines = int(self.pods * self.leaves > 1) if self.spines is None else self.spines
        self.cores = self.spines * (self.pods > 1) if self.cores is None else self.cores
        self.hosts_per_leaf = self.hosts_per_leaf or 3
        if self.leaves % self.rails:
            raise Problem(("rails",), f"each rail has a leaf, so leaves ({self.leaves}) must be a multiple of rails")
        if self.cores and (not self.spines or self.cores % self.spines):
            raise Problem(("cores",), f"a pod's spines share the cores, so cores must be a multiple of {self.spines}")
        if (switches := self.planes * (self.pods * (self.leaves + self.spines) + self.cores)) > MOST_SWITCHES:
            raise Problem((), f"there are {switches} switches, and a fabric has at most {MOST_SWITCHES}")
        clos = Clos(self.leaves, self.spines, self.hosts_per_leaf, self.pods, self.cores, self.rails, self.planes)
        self.hosts, self.switches, uplink_rate = clos.hosts(), clos.switches(), self._uplink_rate(clos)
        self.links = [Link.model_construct(between=pair) for pair in clos.host_links()]
        self.links += [
            Link.model_construct(between=pair, rate=uplink_rate) for pair in clos.leaf_uplinks() + clos.spine_uplinks()
        ]
        by_ends = {frozenset(link.between): link for link in self.links}
        for index, odd in enumerate(self.unequal or []):
            if not (link := by_ends.get(frozenset(odd.between))):
                raise Problem(("unequal", index), f"no link joins {' and '.join(odd.between)}")
            link.rate, link.delay = odd.rate or link.rate, link.delay if odd.delay is None else odd.delay

    def _uplink_rate(self, clos: Clos) -> int | None:
        if not self.oversubscription:
            return self.uplink_rate
        if self.uplink_rate:
            raise Problem(("uplink_rate",), "oversubscription sets the uplinks' rate. Give only one")
        rate = round(self.rate * clos.hosts_per_leaf / max(1, clos.spines) / self.oversubscription, -3)
        if not RATE.parse("1M") <= rate <= RATE.parse("1600G"):
            raise Problem(("oversubscription",), "this needs uplinks outside the range from 1M to 1600G")
        return int(rate)

    def _check_names(self) -> None:
        nodes: list[str] = []
        for kind in ("hosts", "switches"):
            for index, name in enumerate(getattr(self, kind)):
                if name in nodes:
                    raise Problem((kind, index), f"two nodes are named {name!r}")
                nodes.append(name)
        joined = set()
        for index, link in enumerate(self.links):
            for name in link.between:
                require_known(("links", index), "node", name, nodes)
            ends = frozenset(link.between)
            if len(ends) == 1 or ends in joined:
                cause = "is joined to itself" if len(ends) == 1 else f"and {link.between[1]} are already joined"
                raise Problem(("links", index), f"{link.between[0]} {cause}")
            joined.add(ends)
