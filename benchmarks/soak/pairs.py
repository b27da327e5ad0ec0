"""A short list of combinations in which every value of each factor meets every value of each other factor."""

import random
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import combinations, product

Row = dict[str, Hashable]
Pair = tuple[tuple[str, Hashable], ...]
_CANDIDATES = 40


def pairs_in(row: Row) -> Iterator[Pair]:
    return combinations(row.items(), 2)


def all_pairs(factors: Mapping[str, Sequence[Hashable]], is_possible: Callable[[Row], bool]) -> list[Pair]:
    pairs = (((a, x), (b, y)) for a, b in combinations(factors, 2) for x, y in product(factors[a], factors[b]))
    return [pair for pair in pairs if is_possible(dict(pair))]


def covering(factors: Mapping[str, Sequence[Hashable]], is_possible: Callable[[Row], bool]) -> list[Row]:
    """Each row starts from a pair that is still missing, and is the best of some random ways to complete it."""
    draw, rows = random.Random(1), []
    missing = dict.fromkeys(all_pairs(factors, is_possible))
    while missing:
        start, candidates = dict(draw.choice(list(missing))), list[Row]()
        while len(candidates) < _CANDIDATES:
            if is_possible(row := {name: draw.choice(values) for name, values in factors.items()} | start):
                candidates.append(row)
        rows.append(max(candidates, key=lambda row: sum(pair in missing for pair in pairs_in(row))))
        for pair in pairs_in(rows[-1]):
            missing.pop(pair, None)
    return rows
