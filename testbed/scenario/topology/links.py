"""The items of `topology.links` and `topology.networks`."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_serializer, model_validator
from typing_extensions import Self

from testbed.scenario.values.fields import AS_TIME, Problem, Rate, Section, between, whole
from testbed.scenario.values.lengths import Length, delay_of
from testbed.scenario.values.units import TIME

MOST_CABLES = 64


def _no_length(given: Any) -> Any:
    if isinstance(given, str) and re.fullmatch(r"[\d.]+ ?k?m", given):
        raise ValueError(f"{given!r} is not a time. For a cable of that length, write `length: {given}`")
    return given


Delay = Annotated[int, between(TIME, "0", "10ms"), AS_TIME, BeforeValidator(_no_length)]
Cables = Annotated[int, whole(1, MOST_CABLES)]


def delay_from(length: int, has_delay: bool) -> int:
    if has_delay:
        raise Problem(("length",), "the length sets the delay. Give only one")
    return delay_of(length)


class Link(Section):
    between: list[str] = Field(min_length=2, max_length=2)
    """Its two nodes. `[a, b]` alone is short for `{between: [a, b]}`. `h1/rail2` names one of a host's NICs."""
    rate: Rate | None = None
    """The rate of each of its cables, each way. Default: the topology's."""
    delay: Delay | None = None
    """Its delay, one way. Default: the topology's."""
    length: Length | None = Field(default=None, exclude=True)
    """Sets its `delay`, as that of so much fibre."""
    cables: Cables | None = None
    """That many [parallel cables](clusters.md#parallel-cables), each with its own ports. Default: 1."""
    lag: bool | None = None
    """Its cables form a LAG, which routing counts as one next hop. Default: false."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_pair(cls, given: Any, inner: Any) -> Any:
        if isinstance(given, list) and len(given) != 2:
            raise ValueError("a link joins two nodes. Write it like [h1, s1]")
        return inner({"between": given} if isinstance(given, list) else given)

    @model_validator(mode="after")
    def _take_length(self) -> Self:
        if self.length is not None:
            self.delay = delay_from(self.length, self.delay is not None)
        return self

    @model_serializer(mode="wrap")
    def _briefly(self, inner: Any) -> Any:
        """Most links are one plain cable."""
        return {key: value for key, value in inner(self).items() if value is not None or key not in ("cables", "lag")}

    @property
    def nodes(self) -> tuple[str, str]:
        """Its two hosts or switches, without the names of NICs."""
        a, b = self.between
        return a.partition("/")[0], b.partition("/")[0]


class Network(Section):
    switches: list[str] = Field(default_factory=list)
    """In a graph, its switches. A list alone is short for `{switches: [...]}`."""
    leaves: Annotated[int, whole(1, 64)] | None = None
    """Beside a leaf-spine fabric, its own leaves, named `front-leaf1` and so on. They share the hosts. Default: 1."""
    spines: Annotated[int, whole(0, 64)] | None = None
    """Its own spines. Default: 1, or 0 for a single leaf."""
    rate: Rate | None = None
    """The rate of its links. Default: the topology's."""
    delay: Delay | None = None
    """The delay of its links, one way. Default: the topology's."""
    length: Length | None = Field(default=None, exclude=True)
    """Sets its `delay`, as that of so much fibre."""

    @model_validator(mode="after")
    def _take_length(self) -> Self:
        if self.length is not None:
            self.delay = delay_from(self.length, self.delay is not None)
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _from_list(cls, given: Any, inner: Any) -> Any:
        return inner({"switches": given} if isinstance(given, list) else given)
