"""Imports the files of HPCC's ns-3 model, of its forks, and of ns3-rdma, which came before it.

This module finds out which file is which, and reads the topology and the flow-size CDF. `hpcc_flows` reads the flows,
and `hpcc_settings` converts the config.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile
from pathlib import Path

from testbed.importers import hpcc_flows, hpcc_settings
from testbed.importers.draft import Cable, Draft, naturally
from testbed.importers.hpcc_config import NS3_DATACENTER, Config, is_config
from testbed.importers.source import MOST_NODES, InputFile, Row, check_extent, one_of_each, refusal
from testbed.scenario.traffic import size_distribution
from testbed.scenario.values.units import RATE, TIME
from testbed.scenario.values.wording import counted

_CDF_FLOWS, _CDF_HOSTS = 200, 8


def read(paths: list[Path]) -> Draft:
    draft = Draft(paths.copy())
    sources = one_of_each([(_kind(source), source) for source in map(InputFile.of, paths)])
    config = Config(sources.get("config"))
    if "flow" in sources and "CDF" in sources:
        raise refusal(sources["CDF"].path, f"this and {sources['flow'].path} both give the traffic. Give only one")
    _follow(config, "TOPOLOGY_FILE", "topology", sources, draft)
    _follow(config, "FLOW_FILE", "CDF" if "CDF" in sources else "flow", sources, draft)
    if "flow" in sources and _is_cdf(sources["flow"]):  # some forks draw the flows themselves
        sources["CDF"] = sources.pop("flow")
    if "trace" in sources:
        draft.dropped.append(f"{sources['trace'].path.name}: the nodes that ns-3 traces. See the key `capture`.")
    if "topology" in sources:
        _read_topology(sources["topology"], config, draft)
    if "flow" in sources:
        hpcc_flows.read(sources["flow"], _numeric_rows(sources["flow"]), config, draft)
    elif "CDF" in sources:
        _read_cdf(sources["CDF"], draft)
    if "topology" not in sources:
        named = sorted({host for each in draft.transfers for host in each[:2]}, key=naturally)
        draft.add_star(named or [f"n{number}" for number in range(_CDF_HOSTS)])
        draft.assumed.append(f"There is no topology file: {len(draft.hosts)} hosts share a switch, at 100G and 1us.")
    hpcc_settings.apply(config, draft)
    if draft.transfers:
        hpcc_flows.start_at_zero(draft)
    draft.files = [sources[kind].path for kind in ("config", "topology", "flow", "CDF", "trace") if kind in sources]
    return draft


def _numeric_rows(source: InputFile) -> Iterator[Row]:
    """The rows from the first number on. Commas or semicolons may separate the columns, as in a spreadsheet's file."""
    for where, words in dropwhile(lambda row: not re.match(r'"?[-+.\d]', row.words[0]), source.rows()):
        if separator := re.match(r"[^ ,;]* ?([,;])", " ".join(words)):
            words = [cell for each in " ".join(words).split(separator[1]) if (cell := each.strip(' "'))]
        if words:
            yield Row(where, words)


def _is_cdf(source: InputFile) -> bool:
    """Its rows have two columns. The first line may have only the mean size."""
    widths = [len(row.words) for row in islice(_numeric_rows(source), 2)]
    return widths[:1] == [2] or widths == [1, 2]


def _is_trace_list(source: InputFile) -> bool:
    """A count, and then that many different node ids. A short flow file can look the same, so the name must agree."""
    if "trace" not in source.path.name.lower():
        return False
    rows = takewhile(lambda row: re.match(r"[-+.\d]", row.words[0]), _numeric_rows(source))
    count, *ids = [word for row in islice(rows, MOST_NODES) for word in row.words] or [""]
    return count == str(len(ids)) == str(len(set(ids))) and all(map(str.isdecimal, ids))


def _is_simai(head: Row) -> bool:
    """SimAI counts nodes, GPUs in a server, NVSwitches, other switches and links, and then names the GPU."""
    return len(head.words) == 6 and head.words[5][0].isalpha()


def _counts_tors(head: Row) -> bool:
    """ns3-datacenter counts nodes, switches, ToRs and links. Some of its programs read two link rates after those."""
    if not 4 <= len(head.words) <= 6 or not all(word.isdecimal() and len(word) < 20 for word in head.words):
        return False
    nodes, switches, tors = map(int, head.words[:3])
    return nodes > switches >= tors


def _kind(source: InputFile) -> str:
    if is_config(source):
        return "config"
    if _is_trace_list(source):
        return "trace"
    if _is_cdf(source):
        return "CDF"
    head = next(_numeric_rows(source), Row(str(source.path), []))
    if len(head.words) == 1:
        return "flow"
    if len(head.words) == 3 or _is_simai(head) or _counts_tors(head):
        return "topology"
    raise refusal(
        head.where,
        "this starts none of HPCC's files. A topology starts with its counts of nodes, switches and links, "
        "a flow file with its count, a CDF with a size and a percentage, and a config with keys such as TOPOLOGY_FILE",
    )


def _follow(config: Config, key: str, kind: str, sources: dict[str, InputFile], draft: Draft) -> None:
    """A config's paths are from where ns-3 runs, which is usually some way above it."""
    if not (row := config.row(key)) or not config.path:
        return
    named = Path(row.word(1, "the file's name").replace("\\", "/"))
    if kind in sources:
        if sources[kind].path.name != named.name:
            draft.assumed.append(f"{sources[kind].path.name} takes the place of the config's {key}, {named}.")
        return
    folder = config.path.parent
    places = [folder / named, *(above / named for above in folder.absolute().parents), folder / named.name, named]
    if found := next(filter(_is_file, places), None):
        sources[kind] = InputFile.of(found)
    elif kind == "topology":
        raise refusal(row.where, f"{named} is neither beside this file nor above it. Give the topology file too")
    else:
        draft.dropped.append(f"{key} {named}, which is neither beside the config nor above it.")


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _read_topology(source: InputFile, config: Config, draft: Draft) -> None:
    rows = _numeric_rows(source)
    head = next(rows, Row(str(source.path), []))
    if len(head.words) > 3 and not _is_simai(head) and not _counts_tors(head):
        raise refusal(head.where, "a topology starts with its counts of nodes, switches and links")
    if _counts_tors(head):
        config.program = config.program or NS3_DATACENTER
        if rest := head.words[4:]:
            draft.dropped.append(f"{' '.join(rest)} on the topology's first line. Each link has the rate in its row.")
    columns = {0: "nodes", 1: "switches", 4 if _is_simai(head) else 3 if _counts_tors(head) else 2: "links"}
    nodes, switches, links = (head.whole(column, f"the count of {what}") for column, what in columns.items())
    if _is_simai(head):
        switches = head.whole(2, "the count of NVSwitches") + head.whole(3, "the count of switches")
        draft.dropped.append(f"The kind of GPU, {head.words[5][:40]}, and how many a server has.")
        draft.assumed.append("In SimAI's topology each GPU is a host, and NVSwitches and NVLinks are Ethernet too.")
    check_extent(head.where, nodes, links)
    ids: list[int] = []
    while len(ids) < switches and (row := next(rows, None)):
        ids += (row.whole(column, "a switch's id", nodes - 1) for column in range(len(row.words)))
    if len(ids) != switches or len(switch_ids := set(ids)) != switches:
        raise refusal(head.where, f"this counts {counted(switches, 'switch')}, and the ids of {len(set(ids))} follow")
    names = [f"sw{node}" if node in switch_ids else f"n{node}" for node in range(nodes)]
    draft.hosts = [name for node, name in enumerate(names) if node not in switch_ids]
    draft.switches = [names[node] for node in sorted(ids)]
    usual_loss = config.number("ERROR_RATE_PER_LINK", 0, most=1)
    for where, words in islice(rows, links):
        row = Row(where, re.sub(r"(?<=\d) (?=[^\W\d])", "", " ".join(words)).split())  # as in "100 Gbps"
        a, b = (names[row.whole(column, "a node's id", nodes - 1)] for column in (0, 1))
        rate, delay = row.amount(2, "the rate", RATE, "bps"), row.amount(3, "the delay", TIME, "s")
        if not rate:
            raise refusal(where, "the rate is 0")
        draft.cables.append(Cable(a, b, rate, delay, where, row.number(4, "the error rate", 1) or usual_loss))
    hpcc_flows.check_count(source, head, links, len(draft.cables), rows, "link", draft)


def _read_cdf(source: InputFile, draft: Draft) -> None:
    rows = size_distribution.read_rows(source.text)
    first = next(iter(rows), "")
    stated_mean = rows.pop(first)[0] if len(rows.get(first, [])) == 1 else None
    try:
        draft.cdf = size_distribution.parse(rows)
    except ValueError as error:
        raise refusal(source.path, error) from None
    if stated_mean:
        draft.dropped.append(
            f"The mean on the first line of {source.path.name}, {stated_mean[:40]}. With sizes in bytes, and straight "
            f"lines between the rows, the mean is {size_distribution.mean(draft.cdf):.0f}."
        )
    draft.cdf_flows = _CDF_FLOWS
    draft.assumed.append(
        f"A CDF gives only sizes. Flows arrive as a Poisson process at 30 % load, and there are {_CDF_FLOWS} "
        "unless --flows says otherwise."
    )
