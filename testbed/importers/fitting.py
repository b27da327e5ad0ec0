"""Applies --hosts, --flows and --scale to a draft.

It also estimates how long the traffic takes to run, and finds options for an original that is too large or too slow.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction

from testbed.importers import cutting, tidying
from testbed.importers.draft import Draft
from testbed.scenario.topology.section import MOST_HOSTS
from testbed.scenario.traffic import size_distribution
from testbed.scenario.traffic.flows import MOST_FLOW_SIZE, MOST_QUEUE_PAIRS
from testbed.scenario.values.clock import SECOND
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.wording import counted

# Rough costs in the guest: see docs/figures.md.
PACKETS_PER_SECOND, _SECONDS_PER_FLOW = 10_000, 0.004
_PACKETS_IN_A_MINUTE = 60 * PACKETS_PER_SECOND
_LATEST_START = 30 * SECOND


@dataclass(frozen=True)
class Shrinking:
    hosts: int | None = None
    flows: int | None = None
    scale: Fraction | None = None

    def __str__(self) -> str:
        return " ".join(f"--{option} {value}" for option, value in vars(self).items() if value is not None)


def shrunk(original: Draft, options: Shrinking) -> Draft:
    """Raises NoCut."""
    draft = original.copy()
    if options.hosts:
        cutting.keep_hosts(draft, options.hosts, options.flows)
    if not draft.transfers and not draft.cdf:
        tidying.add_example_traffic(draft)
    if options.flows and draft.cdf:
        draft.cdf_flows = options.flows
    elif options.flows and options.flows < len(draft.transfers):
        draft.asked.append(f"--flows {options.flows}: only the earliest of {len(draft.transfers):,} flows are kept.")
        del draft.transfers[options.flows :]
    if options.scale and options.scale != 1:
        _scale(draft, options.scale)
    return draft


def excesses(draft: Draft) -> list[str]:
    found = cutting.excesses(draft)
    if (flows := flow_count(draft)) > MOST_QUEUE_PAIRS:
        found.append(f"{flows:,} flows (the limit is {MOST_QUEUE_PAIRS:,})")
    if (size := max((each.size for each in draft.transfers), default=0)) > SIZE.parse(MOST_FLOW_SIZE):
        found.append(f"a flow of {SIZE.rounded(size)} (the limit is {MOST_FLOW_SIZE})")
    return found


def advice(original: Draft, options: Shrinking) -> tuple[Shrinking, Draft]:
    """Options that bring the original within the limits and under a minute, and the draft that they give."""
    draft = shrunk(original, options)
    if cutting.excesses(draft):
        options = replace(options, hosts=min(MOST_HOSTS, len(original.hosts)))
        draft = shrunk(original, options)
    if flow_count(draft) > MOST_QUEUE_PAIRS:
        options = replace(options, flows=MOST_QUEUE_PAIRS)
    unscaled = shrunk(original, replace(options, scale=None))
    for scale in (Fraction(1, step * 10**power) for power in range(12) for step in (1, 2, 5)):
        if scale <= (options.scale or 1):
            _scale(draft := unscaled.copy(), scale)
            last_start = max((each.start for each in draft.transfers), default=0)
            if packets(draft) <= _PACKETS_IN_A_MINUTE and last_start <= _LATEST_START and not excesses(draft):
                return replace(options, scale=None if scale == 1 else scale), draft
    return options, draft


def flow_count(draft: Draft) -> int:
    return draft.cdf_flows if draft.cdf else len(draft.transfers)


def is_slow(draft: Draft) -> bool:
    return packets(draft) > _PACKETS_IN_A_MINUTE


def packets(draft: Draft) -> int:
    if draft.cdf:
        return round(draft.cdf_flows * (size_distribution.mean(draft.cdf) / draft.mtu + 0.5))
    return sum(math.ceil(size / draft.mtu) for size in _sizes_by_the_stop(draft))


def wall_time(draft: Draft) -> str:
    seconds = max(1, packets(draft) / PACKETS_PER_SECOND + flow_count(draft) * _SECONDS_PER_FLOW)
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    unit, size = next(each for each in units if seconds >= 1.5 * each[1] or each[1] == 1)
    return counted(round(seconds / size), unit)


def is_cut_short(draft: Draft) -> bool:
    """Whether the original stops before its hosts' links can have carried all flows."""
    return _sizes_by_the_stop(draft) != [each.size for each in draft.transfers]


def host_rates(draft: Draft) -> Counter[str]:
    rates: Counter[str] = Counter()
    for cable in draft.cables:
        rates.update({cable.a: cable.rate, cable.b: cable.rate})
    return rates


def _sizes_by_the_stop(draft: Draft) -> list[int]:
    """The bytes that each flow can move before the stop, if earlier flows go first on the hosts' links."""
    if draft.stop is None:
        return [each.size for each in draft.transfers]
    rates, sizes = host_rates(draft), []
    busy_until: dict[tuple[str, str], float] = {}
    for each in draft.transfers:
        ends = ("out", each.source), ("in", each.target)
        free = {end: max(each.start, busy_until.get(end, 0)) for end in ends}
        room = min((draft.stop - time) * rates[end[1]] / 8 / SECOND for end, time in free.items())
        sizes.append(size := max(0, min(each.size, int(room))))
        busy_until |= {end: time + size * 8 * SECOND / rates[end[1]] for end, time in free.items()}
    return sizes


def _scale(draft: Draft, scale: Fraction) -> None:
    """Times shrink with the sizes, which keeps the load."""

    def scaled(amount: int) -> int:
        return amount * scale.numerator // scale.denominator

    # A stop that only bounds the run stays, since round trips and timeouts do not shrink.
    if draft.stop is not None and is_cut_short(draft):
        draft.stop = max(scaled(draft.stop), SECOND // 10**6)
    draft.transfers = [
        each._replace(size=max(1, scaled(each.size)), start=scaled(each.start)) for each in draft.transfers
    ]
    draft.outages = [(a, b, scaled(time)) for a, b, time in draft.outages]
    draft.cdf = draft.cdf and [(max(scaled(size), bool(size)), share) for size, share in draft.cdf]
    draft.asked.append(
        f"--scale {scale}: sizes and start times are multiplied by it, which keeps the load. "
        "Buffers, thresholds, delays and timers are not, so completion times do not simply scale back."
    )
