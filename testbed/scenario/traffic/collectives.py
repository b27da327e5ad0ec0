"""The workloads that run one collective, as nccl-tests does. algorithms.py makes its sends and receives."""

import re
from collections import Counter
from itertools import permutations
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, model_validator
from typing_extensions import Self

from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic.algorithms import ALGORITHMS, WORD, Method, add_collective
from testbed.scenario.traffic.flows import MOST_FLOW_SIZE, MOST_QUEUE_PAIRS
from testbed.scenario.traffic.schedule import USUAL_INNER_RATE, Rank, Schedule
from testbed.scenario.traffic.scheduled import ScheduleWorkload
from testbed.scenario.traffic.workload import Expansion, Round, SomeHosts, Surroundings, chosen_hosts
from testbed.scenario.values.fields import AS_RATE, Problem, Range, Written, between, one_of, or_word, whole
from testbed.scenario.values.units import RATE, SIZE
from testbed.scenario.values.validation import within

_ONE_SIZE = Range(SIZE.kind, SIZE.parse, "1", MOST_FLOW_SIZE)
_USUAL_STEP_FACTOR = 2


def _parse_sizes(given: Any) -> tuple[int, int]:
    both = re.fullmatch(r"(.*[^eE\s])\s*-(.+)", given) if isinstance(given, str) and len(given) < 100 else None
    least, most = map(_ONE_SIZE.check, both.groups() if both else (given, given))
    if least > most:
        raise ValueError(f"{given} runs backwards. Write the smaller size first, as in 1KiB-4MiB")
    return least, most


Sizes = Annotated[
    tuple[int, int],
    PlainValidator(_parse_sizes),
    PlainSerializer(lambda sizes: "-".join(map(str, map(SIZE.exact, dict.fromkeys(sizes))))),
    Written(f"size to {MOST_FLOW_SIZE}, range", type=["string", "number"]),
]


def ranks_on(graph: Graph, hosts: list[str], choice: str | None, per_host: int, all_rails: bool = False) -> list[Rank]:
    """Each host's ranks in turn. Rank k of a host has its rail k, counted round and round, or else `all_rails`."""
    with within("nic"):
        rails = graph.rails(hosts, choice)
    return [
        Rank(graph.host_of(nics[0]), nics if all_rails else (nics[place % len(nics)],))
        for nics in zip(*rails, strict=True)
        for place in range(per_host)
    ]


class Collective(ScheduleWorkload):
    hosts: SomeHosts = None
    """The hosts of the ranks, in order."""
    bytes: Sizes
    """The whole buffer, of 32-bit words. A range, such as `1KiB-4MiB`, gives
    [nccl-tests' table](collectives.md#a-range-of-sizes)."""
    step_factor: Annotated[int, whole(2, 1024)] = _USUAL_STEP_FACTOR
    """Each size of a range is this many times the one before."""
    iterations: Annotated[int, whole(1, 1000)] = 1
    """How often each size is run, back to back. The bandwidths are of the mean time."""
    channels: Annotated[int | None, whole(1, 64), or_word("auto")] = None
    """The buffer is divided over this many channels, each with its own queue pairs. `auto` is one for each rail."""
    ranks_per_host: Annotated[int, whole(1, 32)] = 1
    """Ranks on one host talk over its inner link, and not over the fabric."""
    inner_rate: Annotated[int, between(RATE, "1M", "100000G"), AS_RATE] = USUAL_INNER_RATE
    """The rate at which a rank sends to others on its host."""

    @model_validator(mode="after")
    def _has_no_idle_key(self) -> Self:
        if self.step_factor != _USUAL_STEP_FACTOR and not self.is_range:
            raise Problem(("step_factor",), "this has no effect unless `bytes` is a range, such as 1KiB-4MiB")
        if self.bytes[0] % WORD and self.kind != "all-to-all":
            raise Problem(("bytes",), "the data is 32-bit words, so bytes must be a multiple of 4")
        return self

    @property
    def is_range(self) -> bool:
        return self.bytes[0] < self.bytes[1]

    @property
    def root_rank(self) -> int | None:
        return None

    def expand(self, around: Surroundings) -> Expansion:
        ranks = self._ranks(around.graph)
        if (root := self.root_rank or 0) >= len(ranks):
            raise Problem(("root",), f"there are {len(ranks)} ranks, so the last is {len(ranks) - 1}")
        schedule, method = Schedule(ranks, self.inner_rate), self._method(ranks, around.graph)
        sizes, rounds = self._sizes(), []
        runs_left = len(sizes) * self.iterations
        # Each size begins on all ranks at once, when the one before has ended everywhere.
        begin = schedule.join(0)
        for size in sizes:
            whole_size, before = self._whole_buffer(size, len(ranks)), [begin] * len(ranks)
            schedule.name_next(f"{self.kind} of {SIZE.rounded(whole_size)}")
            for _ in range(self.iterations):
                length, runs_left = len(schedule), runs_left - 1
                entries, exits = add_collective(schedule, self.kind, range(len(ranks)), whole_size, method, root)
                for entry, earlier in zip(entries, before, strict=True):
                    schedule.after_end(entry, earlier)
                before = exits
                schedule.require_room(runs_left * (len(schedule) - length))  # no later run is smaller
            rounds.append(Round(whole_size, begin, end := schedule.join(0, before)))
            begin = end
        expansion = self.scheduled(schedule, around.graph)
        expansion.rounds = rounds
        return expansion

    def _sizes(self) -> list[int]:
        sizes = [self.bytes[0]]
        while (larger := sizes[-1] * self.step_factor) <= self.bytes[1]:
            sizes.append(larger)
        return sizes

    def _ranks(self, graph: Graph) -> list[Rank]:
        hosts = chosen_hosts("hosts", self.hosts, graph, 2 if self.ranks_per_host == 1 else 1, self.nic)
        ranks = ranks_on(graph, hosts, self.nic, self.ranks_per_host, self._uses_all_rails())
        if self.inner_rate != USUAL_INNER_RATE and len({rank.host for rank in ranks}) == len(ranks):
            raise Problem(("inner_rate",), "this has no effect while each rank has a host of its own")
        return ranks

    def _uses_all_rails(self) -> bool:
        """A rank can hand its data to any NIC of its host, as with NCCL's PXN."""
        return True

    def _whole_buffer(self, size: int, ranks: int) -> int:
        return size

    def _method(self, ranks: list[Rank], graph: Graph) -> Method:
        return Method(channels=self.channels or len(ranks[0].nics))


class Chunked(Collective):
    """All-reduce, all-gather and reduce-scatter."""

    algorithm: Annotated[str, one_of(*ALGORITHMS["all-reduce"])] = "ring"
    """[How the data travels](collectives.md#algorithms). Only `all-reduce` has the trees."""
    group_size: Annotated[int | None, whole(1, 4096), or_word("auto")] = None
    """The ranks in each group of `hierarchical`. `auto` is those of a host, or with one rank a host, of a leaf."""

    @model_validator(mode="after")
    def _has_its_algorithm(self) -> Self:
        if self.algorithm not in (known := ALGORITHMS[self.kind]):
            raise Problem(("algorithm",), f"only all-reduce has a tree. {self.kind} has {', '.join(known)}")
        if self.group_size and self.algorithm != "hierarchical":
            raise Problem(("group_size",), "this has no effect without `algorithm: hierarchical`")
        return self

    def _uses_all_rails(self) -> bool:
        return self.algorithm != "hierarchical" or self.ranks_per_host == 1

    def _method(self, ranks: list[Rank], graph: Graph) -> Method:
        group_size = self.group_size
        if self.algorithm == "hierarchical" and not group_size and self.ranks_per_host == 1:
            leaves = [tuple(port.peer for port in graph.ports_of(rank.nics[0])) for rank in ranks]
            group_size = max(Counter(leaves).values())
        if group_size and len(ranks) % group_size:
            cause = f"{len(ranks)} ranks do not make groups of {group_size}"
            raise Problem(("group_size",), f"{cause}. Give a `group_size` that divides {len(ranks)}")
        return Method(self.algorithm, self.channels or len(ranks[0].nics), group_size=group_size)


class Rooted(Collective):
    """Broadcast, reduce, gather and scatter."""

    root: Annotated[int, whole(0, 65535)] = 0
    """The rank that has the data at first, or gets it. Ranks count from 0."""

    @property
    def root_rank(self) -> int:
        return self.root


class SendReceive(Collective):
    """It has no keys of its own. The reference lists a class's keys for every kind that inherits from it."""


class AllToAll(Collective):
    bytes: Sizes
    """What one rank sends to another. A range, such as `1KiB-4MiB`, gives
    [nccl-tests' table](collectives.md#a-range-of-sizes)."""

    def expand(self, around: Surroundings) -> Expansion:
        ranks = self._ranks(around.graph)
        hosts = Counter(rank.host for rank in ranks)
        if (pairs := len(hosts) * (len(hosts) - 1)) > MOST_QUEUE_PAIRS:
            raise Problem((), f"there are {pairs:,} pairs, and the limit is {MOST_QUEUE_PAIRS} queue pairs")
        if self.is_range or max(self.iterations, self.channels or len(ranks[0].nics), *hosts.values()) > 1:
            return super().expand(around)
        # Nothing waits for anything, so these are plain flows, which succeed or fail one by one.
        nics = [rank.nics[0] for rank in ranks]
        return Expansion([self.flow(around.graph, *pair, self.bytes[0]) for pair in permutations(nics, 2)])

    def _whole_buffer(self, size: int, ranks: int) -> int:
        return size * ranks
