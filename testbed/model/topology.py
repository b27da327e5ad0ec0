"""The `topology` section: leaf-spine keys, or any graph."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from testbed.model.fields import AS_TIME, NodeName, Problem, Rate, Section, between, require_known, whole
from testbed.model.units import RATE, TIME

MOST_HOSTS = 32  # stock rxe's memory grows with the square of this
MOST_SWITCHES = 64
MOST_LINKS = 960
_MTUS = (256, 512, 1024, 2048, 4096)
_LEAF_SPINE_KEYS = ("leaves", "spines", "hosts_per_leaf")
_GRAPH_KEYS = ("hosts", "switches", "links")

Delay = Annotated[int, between(TIME, "0", "10ms"), AS_TIME]


def _roce_mtu(mtu: int) -> int:
    if mtu not in _MTUS:
        fitting = max([size for size in _MTUS if size < mtu] or _MTUS[:1])
        raise ValueError(f"{mtu} is not a RoCE payload size {_MTUS}. Did you mean {fitting}?")
    return mtu


class Link(Section):
    between: list[NodeName] = Field(min_length=2, max_length=2)
    rate: Rate | None = None
    delay: Delay | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _from_pair(cls, given: Any, inner: Any) -> Any:
        if isinstance(given, list) and len(given) != 2:
            raise ValueError("a link joins two nodes. Write it like [h1, s1]")
        return inner({"between": given} if isinstance(given, list) else given)


class Topology(Section):
    leaves: Annotated[int, whole(1, MOST_SWITCHES)] | None = None
    spines: Annotated[int, whole(0, MOST_SWITCHES)] | None = None
    hosts_per_leaf: Annotated[int, whole(1, MOST_HOSTS)] | None = None
    hosts: list[NodeName] = Field(default_factory=list)
    switches: list[NodeName] = Field(default_factory=list)
    links: list[Link] = Field(default_factory=list)
    rate: Rate = RATE.parse("100G")
    delay: Delay = TIME.parse("1us")
    mtu: Annotated[int, whole(1, 65536), AfterValidator(_roce_mtu)] = 4096

    @model_validator(mode="after")
    def _make_graph(self) -> Self:
        if not self.model_fields_set.intersection(_GRAPH_KEYS):
            self._make_leaf_spine()
        elif mixed := [key for key in _LEAF_SPINE_KEYS if getattr(self, key) is not None]:
            raise Problem((mixed[0],), "give either leaves, spines and hosts_per_leaf, or hosts, switches and links")
        for kind, least, most in (("hosts", 1, MOST_HOSTS), ("switches", 0, MOST_SWITCHES), ("links", 0, MOST_LINKS)):
            if not least <= (count := len(getattr(self, kind))) <= most:
                raise Problem((kind,), f"there are {count} {kind}, and a fabric has from {least} to {most}")
        self._check_names()
        for link in self.links:
            link.rate = link.rate or self.rate
            link.delay = self.delay if link.delay is None else link.delay
        return self

    def unused_keys(self) -> set[str]:
        return set(_GRAPH_KEYS if self.leaves else _LEAF_SPINE_KEYS)

    def _make_leaf_spine(self) -> None:
        self.leaves = self.leaves or 2
        self.spines = int(self.leaves > 1) if self.spines is None else self.spines
        self.hosts_per_leaf = self.hosts_per_leaf or 3
        leaves = [f"leaf{number + 1}" for number in range(self.leaves)]
        spines = [f"spine{number + 1}" for number in range(self.spines)]
        self.hosts = [f"h{number + 1}" for number in range(self.leaves * self.hosts_per_leaf)]
        self.switches = leaves + spines
        pairs = [[host, leaves[number // self.hosts_per_leaf]] for number, host in enumerate(self.hosts)]
        pairs += [[leaf, spine] for leaf in leaves for spine in spines]
        self.links = [Link.model_construct(between=pair) for pair in pairs]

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
