"""Collectives, as transfers that depend on each other. c/collective.c carries them out."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import model_validator

from testbed.scenario.traffic.workload import Expansion, FlowWorkload, Schedule, SomeHosts, Surroundings, chosen_hosts
from testbed.scenario.values.fields import AS_SIZE, Problem, between, one_of
from testbed.scenario.values.units import SIZE

WORD = 4
# Data moves in slices, so that a link has the next one to send while a peer adds the last one in.
_SLICE_BYTES, _MOST_SLICES = 128_000, {"ring": 16, "tree": 128}


@dataclass(eq=False)
class Transfer:
    source: int
    target: int
    words: range
    slice_number: int
    adds: bool
    after: list["Transfer"]
    # The ranks whose sum the target must then hold. Empty while that is partial.
    result: list[int] = field(default_factory=list)


def _split(words: range, parts: int) -> list[range]:
    return [words[len(words) * part // parts : len(words) * (part + 1) // parts] for part in range(parts)]


class Collective(FlowWorkload):
    hosts: SomeHosts = None
    """The ranks, in order."""
    bytes: Annotated[int, between(SIZE, "8", "1GB"), AS_SIZE]
    """The size of the vector, which is of 32-bit words."""
    algorithm: Annotated[str, one_of("ring", "tree")] = "ring"
    """How the data travels. Only `all-reduce` has a tree."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.algorithm == "tree" and self.kind != "all-reduce":
            raise Problem(("algorithm",), f"{self.kind} runs on a ring. Only all-reduce has a tree")
        if self.bytes % WORD:
            raise Problem(("bytes",), "the data is 32-bit words, so bytes must be a multiple of 4")
        return self

    def bus_factor(self, ranks: int) -> float:
        """Bus bandwidth over algorithm bandwidth, as nccl-tests defines it."""
        return (2 if self.kind == "all-reduce" else 1) * (ranks - 1) / ranks

    def expand(self, around: Surroundings) -> Expansion:
        hosts = chosen_hosts("hosts", self.hosts, around.graph)
        if self.bytes < (least := WORD * len(hosts) * self.qps):
            raise Problem(("bytes",), f"with {len(hosts)} hosts and {self.qps} qps, it must be {least} or more")
        transfers = list(self._ring(len(hosts)) if self.algorithm == "ring" else self._tree(len(hosts)))
        sizes: Counter[tuple[int, int]] = Counter()
        for transfer in transfers:
            sizes[transfer.source, transfer.target] += WORD * len(transfer.words)
        message = WORD * len(transfers[0].words)
        flows = [
            self.flow(around.graph, hosts[source], hosts[target], size, program="collective", message=message)
            for (source, target), size in sizes.items()
        ]
        schedule = Schedule(hosts, self.bytes // WORD, self._rows(transfers, list(sizes), hosts))
        added = sum(WORD * len(transfer.words) + 8192 for transfer in transfers if transfer.adds)
        return Expansion(flows, schedule=schedule, memory_bytes=len(hosts) * self.bytes + added)

    def _slices(self, words: range) -> list[range]:
        """As many for each queue pair."""
        wanted = min(max(2, math.ceil(len(words) * WORD / _SLICE_BYTES / self.qps)), _MOST_SLICES[self.algorithm])
        return _split(words, self.qps * min(wanted, len(words) // self.qps))

    def _ring(self, ranks: int) -> Iterator[Transfer]:
        """Chunk n starts at rank n. Its first lap adds up, or gathers; an all-reduce's second hands the sum on."""
        lap, everyone = ranks - 1, list(range(ranks))
        for chunk, chunk_words in enumerate(_split(range(self.bytes // WORD), ranks)):
            for number, words in enumerate(self._slices(chunk_words)):
                before: list[Transfer] = []
                for step in range(2 * lap if self.kind == "all-reduce" else lap):
                    gathers, source = self.kind == "all-gather", (chunk + step) % ranks
                    result = [chunk] if gathers else everyone if step >= lap - 1 else []
                    adds = not gathers and step < lap
                    before = [Transfer(source, (source + 1) % ranks, words, number, adds, before, result)]
                    yield from before

    def _tree(self, ranks: int) -> Iterator[Transfer]:
        """A binary tree with rank 0 at its root: sums go up, and the total comes down."""
        for number, words in enumerate(self._slices(range(self.bytes // WORD))):
            arrived: dict[int, list[Transfer]] = defaultdict(list)
            for child in range(ranks - 1, 0, -1):
                up = Transfer(child, (child - 1) // 2, words, number, True, arrived[child])
                arrived[up.target].append(up)
                yield up
            for child in range(1, ranks):
                parent = (child - 1) // 2
                arrived[child] = [Transfer(parent, child, words, number, False, arrived[parent], list(range(ranks)))]
                yield from arrived[child]

    def _rows(self, transfers: list[Transfer], pairs: list[tuple[int, int]], hosts: list[str]) -> list[str]:
        followers: dict[Transfer, list[int]] = defaultdict(list)
        for number, transfer in enumerate(transfers):
            for earlier in transfer.after:
                followers[earlier].append(number)
        first_streams = {pair: number * self.qps for number, pair in enumerate(pairs)}
        rows = []
        for each in transfers:
            stream = first_streams[each.source, each.target] + each.slice_number % self.qps
            ranks = "".join("01"[rank in each.result] for rank in range(len(hosts))) if each.result else "0"
            fields = (
                stream,
                each.words.start,
                len(each.words),
                int(each.adds),
                len(each.after),
                int(bool(each.result)),
            )
            rows.append(" ".join(map(str, (*fields, ranks, len(followers[each]), *followers[each]))))
        return rows
