"""Reads the flow files of HPCC's family.

Every row starts with `src dst priority`. The columns after those differ between HPCC, ns3-rdma and ConWeave.
"""

from collections.abc import Iterator
from itertools import islice

from testbed.importers import fitting
from testbed.importers.draft import USUAL_RATE, Draft, DraftFlow
from testbed.importers.hpcc_config import CONWEAVE, HPCC, NS3_RDMA, Config
from testbed.importers.source import InputFile, Row, refusal
from testbed.scenario.traffic.flows import MOST_FLOW_SIZE
from testbed.scenario.values.clock import NS, SECOND
from testbed.scenario.values.fields import MOST_TIME
from testbed.scenario.values.units import SIZE, TIME
from testbed.scenario.values.wording import counted, first_few

_COLUMNS = {HPCC: "dport bytes start", NS3_RDMA: "packets start stop", CONWEAVE: "bytes start"}
_USUAL_PRIORITY, _USUAL_DPORT = 3, 100


def read(source: InputFile, rows: Iterator[Row], config: Config, draft: Draft) -> None:
    head = next(rows, Row(str(source.path), []))
    if len(head.words) > 1:
        raise refusal(head.where, "a flow file starts with a line that has only the count of its flows")
    count, hosts = head.whole(0, "the count of flows"), set(draft.hosts)
    flows = list(islice(rows, count))
    payload, dialect = config.payload(), _dialect(flows, config)
    columns = f"src dst priority {_COLUMNS[dialect]}"
    if dialect == CONWEAVE:
        config.program = config.program or CONWEAVE
    stops: list[int] = []
    for row in flows:
        if len(row.words) != len(columns.split()):
            raise refusal(row.where, f"a flow has these columns: {columns}")
        ends = f"n{row.whole(0, 'the source')}", f"n{row.whole(1, 'the destination')}"
        if hosts and not hosts.issuperset(ends):
            raise refusal(row.where, f"node {min(set(ends) - hosts)[1:]} is not a host of the topology")
        priority = row.whole(2, "the priority", 7)
        keys = {} if priority == _USUAL_PRIORITY else {"dscp": priority << 3}
        if dialect == NS3_RDMA:
            size, start = row.whole(3, "the count of packets") * payload, _time(row, 4, "the start")
            stops.append(_time(row, 5, "the stop"))
        else:
            size, start = row.whole(len(row.words) - 2, "the size"), _time(row, len(row.words) - 1, "the start")
        if dialect == HPCC and (dport := row.whole(3, "the dport", 65535)) != _USUAL_DPORT:
            keys["dport"] = dport
        draft.transfers.append(DraftFlow(*ends, size, start, row.where, keys or None))
    check_count(source, head, count, len(draft.transfers), rows, "flow", draft)
    if flows:
        each = f", with {payload} bytes in a packet" if dialect == NS3_RDMA else ""
        draft.assumed.append(f"{source.path.name} has {dialect}'s columns: {columns}{each}.")
    ends_of_run = [config.stop(), max(stops, default=None)]
    draft.stop = min((time for time in ends_of_run if time is not None), default=None)
    _end_in_time(draft, stops)


def check_count(
    source: InputFile, head: Row, said: int, found: int, rest: Iterator[Row], thing: str, draft: Draft
) -> None:
    if found < said:
        raise refusal(head.where, f"this counts {counted(said, thing)}, and the file ends after {found:,}")
    if unread := sum(row.words[0].isdecimal() for row in rest):
        draft.dropped.append(
            f"{counted(unread, 'row')} of {source.path.name} after the {counted(said, thing)} that its first line "
            "counts. ns-3 does not read them either."
        )


def start_at_zero(draft: Draft) -> None:
    """Removes the idle time before the first flow, which is usually two seconds."""
    if not 0 < (first := min(each.start for each in draft.transfers)) <= TIME.parse(MOST_TIME):
        return
    draft.transfers = [each._replace(start=each.start - first) for each in draft.transfers]
    draft.outages = [(a, b, max(0, time - first)) for a, b, time in draft.outages]
    draft.stop = None if draft.stop is None else draft.stop - first
    draft.sections["fct_offset"] = TIME.exact(first)
    draft.assumed.append(
        f"Time counts from the first flow's start, which is at {first / SECOND:.10g} s in the original."
    )


def _dialect(flows: list[Row], config: Config) -> str:
    """Whose columns the file has. All its rows decide together, and the config only where they leave it open."""
    if not flows or len(flows[0].words) != 6:
        return CONWEAVE if flows and len(flows[0].words) == 5 else HPCC
    rows = [row for row in flows if len(row.words) == 6]
    stops_after_start = [row.number(5, "column 6") > row.number(4, "column 5") for row in rows]
    fits_hpcc = all(row.number(3, "column 4") <= 65535 and row.words[4].isdecimal() for row in rows)
    if not any(stops_after_start) or (fits_hpcc and not all(stops_after_start)):
        return HPCC
    if all(stops_after_start) and not fits_hpcc:
        return NS3_RDMA
    if config.path:
        return NS3_RDMA if config.program == NS3_RDMA else HPCC
    raise refusal(
        rows[0].where,
        f"this could be HPCC's `{_COLUMNS[HPCC]}` or ns3-rdma's `{_COLUMNS[NS3_RDMA]}`. "
        "Give the config file too, or write ns3-rdma's start with a point, as in 2.0",
    )


def _time(row: Row, column: int, what: str) -> int:
    return round(row.number(column, f"{what} in seconds", 1e6) * 1e9) * NS


def _end_in_time(draft: Draft, stops: list[int]) -> None:
    """Shortens flows that are stopped before their end. These files give an endless flow a huge size."""
    if draft.stop is None:
        return
    rates, largest, shortened = fitting.host_rates(draft), SIZE.parse(MOST_FLOW_SIZE), []
    for index, each in enumerate(draft.transfers):
        stop = min(stops[index], draft.stop) if stops else draft.stop
        if each.start < draft.stop and (stop < draft.stop or each.size > largest):
            room = max(0, stop - each.start) * (rates[each.source] or USUAL_RATE) // (8 * SECOND)
            if room < each.size:
                draft.transfers[index] = each._replace(size=room)
                shortened.append(each.line)
    if shortened:
        draft.assumed.append(
            f"A flow that is stopped before its end has only the bytes that its link can carry until then: "
            f"{first_few(shortened, 5)}."
        )
