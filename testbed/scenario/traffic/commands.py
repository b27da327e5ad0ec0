"""The `commands` section: any program on a host."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, model_validator
from typing_extensions import Self

from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic.figures import MOST_FIGURES, Figure
from testbed.scenario.values.clock import SECOND
from testbed.scenario.values.fields import (
    AS_TIME,
    MAYBE_LIST,
    ItemName,
    Period,
    Problem,
    Section,
    Time,
    Written,
    between,
    whole,
)
from testbed.scenario.values.units import TIME

MOST_COMMANDS = 256


def _word(value: Any) -> str:
    # YAML's reader keeps numbers as they were typed, but not True or Null.
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{str(value).lower()[:60]} is not text. Put quotes round it")
    if "\0" in str(value) or len(str(value)) > 100_000:
        raise ValueError("an argument cannot hold a zero byte, or more than 100,000 characters")
    return str(value)


def _script_or_arguments(value: Any) -> str | list[str]:
    if not value:
        raise ValueError("there is nothing to run. Give a list of arguments, or a line for the shell")
    return [_word(each) for each in value] if isinstance(value, list | tuple) else _word(value)


_WORD = Written("text", type=["string", "number"])
Word = Annotated[str, PlainValidator(_word), _WORD]
# A list runs as typed. Text is a script for sh.
Runnable = Annotated[
    str | list[str],
    PlainValidator(_script_or_arguments),
    PlainSerializer(lambda same: same),
    Written("text or list", type=["string", "integer", "array"], items=_WORD.schema),
]
TcpPort = Annotated[int, whole(1, 65535)]


def _well_named(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise Problem((name,), f"{name!r} cannot name a variable")
    return variables


def _distinct(figures: list[Figure]) -> list[Figure]:
    names = [figure.name for figure in figures]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise Problem((index, "name"), f"two figures are named {name!r}")
    return figures


Variables = Annotated[dict[str, Word], AfterValidator(_well_named)]
Figures = Annotated[list[Figure], MAYBE_LIST, Field(max_length=MOST_FIGURES), AfterValidator(_distinct)]


def as_arguments(run: str | list[str]) -> list[str]:
    return ["sh", "-c", run] if isinstance(run, str) else run


class Ready(Section):
    port: TcpPort | None = None
    """It listens on this TCP port."""
    rdma_port: TcpPort | None = None
    """It listens on this rdma_cm port."""
    output: Annotated[str, Field(min_length=1)] | None = None
    """It has printed this text."""

    @model_validator(mode="after")
    def _is_one_sign(self) -> Self:
        if [self.port, self.rdma_port, self.output].count(None) != 2:
            raise ValueError("a server is ready by one of port, rdma_port and output")
        return self


class Patience(Section):
    """How long a program may take: in fabric time, and on the wall clock."""

    deadline: Period = 60 * SECOND
    """How long a program may take, in fabric time. For a server, until it is ready."""
    timeout: Annotated[int, between(TIME, "1s", "86400s"), AS_TIME] = 300 * SECOND
    """The same on the wall clock, for a program that computes or sends without end."""


class Command(Patience):
    name: ItemName = ""
    """Its name in the result, in `after` and in `expect`. Default: `HOST-PROGRAM`."""
    host: str
    """Where it runs. With `h1/rail2`, its variables name that [NIC](clusters.md#programs)."""
    run: Runnable
    """A list runs as typed. Text is a script for `sh`."""
    container: Word | None = None
    """Run it in this one of `setup.containers`, with that root's programs and libraries."""
    ready: Ready | None = None
    """Makes it a server, which is ready by one of these signs."""
    after: list[str] = Field(default_factory=list)
    """Earlier commands that must have ended well."""
    start: Time = 0
    """The fabric time before which it does not start."""
    env: Variables = Field(default_factory=dict)
    """Further environment variables."""
    input: str = ""
    """Its standard input."""
    user: Word = "root"
    """Who runs it. Hosts also have the user `nobody`."""
    rdma: bool = False
    """Fail if its host moved no RoCE payload meanwhile, flows aside."""
    figures: Figures = Field(default_factory=list)
    """Numbers to [take from its output](programs.md#figures) into its result. It fails if one is not there."""
    fabric_time: bool = True
    """On the native engine, `false` leaves out the [preload library](time.md#the-native-engine)."""

    def check_against(self, graph: Graph) -> None:
        nic = graph.nic(self.host)
        self.host = nic if "/" in self.host else self.host

    def usual_name(self) -> str:
        program = (self.run.split() or ["sh"])[0] if isinstance(self.run, str) else self.run[0]
        return f"{self.host}-{re.sub(r'[^A-Za-z0-9_-]', '', program.rpartition('/')[2])[:24]}"
