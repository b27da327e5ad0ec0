"""Collectives, as transfers that depend on each other. c/collective.c carries them out."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import model_validator

from testbed.scenario.traffic.workload import Expansion, FlowWorkload, Schedule, SomeHosts, Surroundings, chosen_hosts
from testbed.scenario.values.fields import AS_SIZE, Problem, between, one_of
from testbed.scenario.values.units import SIZE

WORD = 4
MOST_TRANSFERS = 1_000_000
_LANDING_OVERHEAD = 8192  # the memory region in which a slice waits to be added in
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
    result: range = range(0)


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
        # The transfers are many, so they are listed only when the collective starts. Their totals need no list.
        ranks, chunks = len(hosts), self._chunks(len(hosts))
        slices = sum(self._slice_count(chunk) for chunk in chunks)
        steps = (ranks - 1) * (2 if self.kind == "all-reduce" else 1)
        if slices * steps > MOST_TRANSFERS:
            cause = f"this needs {slices * steps:,} transfers, and the limit is {MOST_TRANSFERS:,}"
            raise Problem((), f"{cause}. Use fewer hosts, qps or bytes")
        message = WORD * len(self._slices(chunks[0])[0])
        flows = [
            self.flow(around.graph, hosts[source], hosts[target], size, program="collective", message=message)
            for (source, target), size in self._bytes_by_pair(ranks, steps).items()
        ]
        landing_bytes = 0 if self.kind == "all-gather" else (ranks - 1) * (self.bytes + _LANDING_OVERHEAD * slices)
        schedule = Schedule(hosts, self.bytes // WORD, lambda: self._rows(ranks, steps))
        return Expansion(flows, schedule=schedule, memory_bytes=ranks * self.bytes + landing_bytes)

    def _chunks(self, ranks: int) -> list[range]:
        return _split(range(self.bytes // WORD), ranks if self.algorithm == "ring" else 1)

    def _bytes_by_pair(self, ranks: int, steps: int) -> dict[tuple[int, int], int]:
        if self.algorithm == "tree":
            upwards = [(child, (child - 1) // 2) for child in range(ranks - 1, 0, -1)]
            return dict.fromkeys([*upwards, *((parent, child) for child, parent in reversed(upwards))], self.bytes)
        sizes = [WORD * len(chunk) for chunk in self._chunks(ranks)]
        return {
            (rank, (rank + 1) % ranks): sum(sizes[(rank - step) % ranks] for step in range(steps))
            for rank in range(ranks)
        }

    def _slice_count(self, words: range) -> int:
        """As many for each queue pair."""
        wanted = min(max(2, math.ceil(len(words) * WORD / _SLICE_BYTES / self.qps)), _MOST_SLICES[self.algorithm])
        return self.qps * min(wanted, len(words) // self.qps)

    def _slices(self, words: range) -> list[range]:
        return _split(words, self._slice_count(words))

    def _ring(self, ranks: int, steps: int) -> Iterator[Transfer]:
        """Chunk n starts at rank n. Its first lap adds up, or gathers; an all-reduce's second hands the sum on."""
        lap, everyone = ranks - 1, range(ranks)
        for chunk, chunk_words in enumerate(self._chunks(ranks)):
            for number, words in enumerate(self._slices(chunk_words)):
                before: list[Transfer] = []
                for step in range(steps):
                    gathers, source = self.kind == "all-gather", (chunk + step) % ranks
                    result = range(chunk, chunk + 1) if gathers else everyone if step >= lap - 1 else range(0)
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
                arrived[child] = [Transfer(parent, child, words, number, False, arrived[parent], range(ranks))]
                yield from arrived[child]

    def _rows(self, ranks: int, steps: int) -> list[str]:
        transfers = list(self._ring(ranks, steps) if self.algorithm == "ring" else self._tree(ranks))
        followers: dict[Transfer, list[int]] = defaultdict(list)
        for number, transfer in enumerate(transfers):
            for earlier in transfer.after:
                followers[earlier].append(number)
        first_streams = {pair: number * self.qps for number, pair in enumerate(self._bytes_by_pair(ranks, steps))}
        rows = []
        for each in transfers:
            stream = first_streams[each.source, each.target] + each.slice_number % self.qps
            work = (each.words.start, len(each.words), int(each.adds), each.result.start, len(each.result))
            rows.append(" ".join(map(str, (stream, *work, len(each.after), len(followers[each]), *followers[each]))))
        return rows
