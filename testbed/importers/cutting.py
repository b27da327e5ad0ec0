"""Cuts a fabric down to fewer hosts, for --hosts.

The part that is kept has those hosts, and the switches on the shortest paths between them.
"""

from itertools import combinations, islice

import networkx

from testbed.importers.draft import Draft
from testbed.scenario.topology.section import MOST_HOSTS, MOST_LINKS, MOST_SWITCHES
from testbed.scenario.values.wording import counted

_MOST_PATHS = 1024  # between two switches


def excesses(draft: Draft) -> list[str]:
    counts = (
        (len(draft.hosts), "host", MOST_HOSTS),
        (len(draft.switches), "switch", MOST_SWITCHES),
        (len(draft.cables), "link", MOST_LINKS),
    )
    return [f"{counted(count, thing)} (the limit is {most})" for count, thing, most in counts if count > most]


def keep_hosts(draft: Draft, most: int) -> None:
    """The result can still be beyond the limits, if the hosts are spread over too many switches."""
    if len(draft.hosts) <= most and not excesses(draft):
        return
    before = len(draft.hosts), len(draft.switches), len(draft.transfers)
    hosts = _chosen_hosts(draft, most)
    switches, is_thinned = _switches_between(draft, hosts)
    kept = hosts | switches
    draft.hosts = [name for name in draft.hosts if name in kept]
    draft.switches = [name for name in draft.switches if name in kept]
    draft.cables = [cable for cable in draft.cables if cable.a in kept and cable.b in kept]
    draft.transfers = [each for each in draft.transfers if each.source in kept and each.target in kept]
    which = "those of the earliest flows" if before[2] else "the first"
    flows = f" The {len(draft.transfers):,} of {counted(before[2], 'flow')} between them are kept." * bool(before[2])
    thinned = " Not all of those fit, so there are fewer paths and less capacity than in the original." * is_thinned
    draft.asked.append(
        f"--hosts {most}: {len(draft.hosts)} of {counted(before[0], 'host')} are kept, {which}, with the "
        f"{len(draft.switches)} of {counted(before[1], 'switch')} on shortest paths between them.{thinned}{flows}"
    )


def _chosen_hosts(draft: Draft, most: int) -> set[str]:
    chosen: set[str] = set()
    for transfer in draft.transfers:
        if len(chosen) + (transfer.source not in chosen) + (transfer.target not in chosen) <= most:
            chosen.update((transfer.source, transfer.target))
    return chosen or set(draft.hosts[:most])


def _switches_between(draft: Draft, hosts: set[str]) -> tuple[set[str], bool]:
    """Every two edge switches get one path, and then further ones in turn while they fit. Says if any did not."""
    whole = networkx.Graph(cable[:2] for cable in draft.cables)
    fabric = networkx.Graph(whole.subgraph(draft.switches))
    edge = [name for name in draft.switches if not hosts.isdisjoint(whole[name])]
    kept, is_thinned = set(edge), False
    if len(edge) > MOST_SWITCHES:
        return kept, is_thinned
    island = {name: index for index, names in enumerate(networkx.connected_components(fabric)) for name in names}
    pairs = [(a, b) for a, b in combinations(edge, 2) if island[a] == island[b]]
    choices = [list(islice(networkx.all_shortest_paths(fabric, *pair), _MOST_PATHS)) for pair in pairs]
    for paths in choices:
        kept.update(min(paths, key=lambda path: sum(name not in kept for name in path)))
    for turn in range(max(map(len, choices), default=0)):
        for path in (paths[turn] for paths in choices if turn < len(paths) and not kept.issuperset(paths[turn])):
            more = kept.union(path)
            if len(more) <= MOST_SWITCHES and whole.subgraph(more | hosts).number_of_edges() <= MOST_LINKS:
                kept = more
            else:
                is_thinned = True
    return kept, is_thinned
