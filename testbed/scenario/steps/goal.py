"""Reads GOAL, the schedules of LogGOPSim and ATLAHS: each rank's sends, receives and calcs, and what requires what."""

import re

from testbed.scenario.steps.builder import Builder
from testbed.scenario.steps.files import Reading, TraceError, TraceFile
from testbed.scenario.steps.matching import ANY
from testbed.scenario.values.clock import NS
from testbed.scenario.values.fields import Problem

_EAGER_BYTES = 65535  # LogGOPSim's default: a send of up to this size ends at once, and a larger one when matched
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_HEADING = re.compile(r"\s*num_ranks\s*(\d{1,9})\b")
_BLOCK = re.compile(r"\s*rank\s*(\d{1,9})\s*\{([^{}]*)(\}?)")
_LINE = re.compile(
    r"""\s*(?:
        (\w+)\s+(i?)requires\s+(\w+)
      | (?:(\w+)\s*:\s*)?
        (?: calc\s*(\d{1,20}) | send\s*(\d{1,20})\s*b\s*to\s*(\d{1,9}) | recv\s*\d+\s*b\s*from\s*(-1|\d{1,9}) )
        (?:\s*tag\s*(-1|\d{1,20}) | \s*cpu\s*(\d{1,9}) | \s*nic\s*(\d{1,3}))*
    )\s*""",
    re.VERBOSE,
)
_FORMS = "`l1: send 8b to 1 tag 0`, `l2: recv 8b from 0`, `l3: calc 1000` or `l3 requires l2`"


def read(reading: Reading) -> Builder:
    file = reading.files[0]
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n") or " ", file.text())
    file.limit_operations(sum(text.count(f"{word} ") for word in ("send", "recv", "calc")))

    def refusal(offset: int, cause: str) -> TraceError:
        offset = len(text) - len(text[offset:].lstrip() or " ")
        return TraceError(f"{file}:{text.count(chr(10), 0, offset) + 1}", cause)

    if not (heading := _HEADING.match(text)) or not (count := int(heading[1])):
        raise refusal(0, "a GOAL file begins with its count of ranks, as in `num_ranks 2`")
    built = reading.builder(count)
    built.without_optional = (
        f"{file} would deadlock if its large sends waited for their receives, as they do in LogGOPSim. "
        "Here they end when they are acknowledged."
    )
    offset, line, seen = heading.end(), 1 + heading[0].count("\n"), set()
    while block := _BLOCK.match(text, offset):
        if (rank := int(block[1])) in seen or rank >= count:
            raise refusal(
                offset, f"rank {rank} " + ("is given twice" if rank in seen else f"is beyond num_ranks {count}")
            )
        if not block[3]:
            raise refusal(offset, f"the block of rank {rank} has no closing brace")
        _read_block(built, file, rank, block[2], line + text.count("\n", offset, block.start(2)))
        seen.add(rank)
        offset, line = block.end(), line + block[0].count("\n")
    if rest := text[offset:].strip():
        raise refusal(offset, f"{rest.splitlines()[0][:60]!r} is outside any block. A block begins like `rank 0 {{`")
    if missing := set(range(count)) - seen:
        raise TraceError(file, f"rank {min(missing)} is missing. An idle rank has an empty block")
    file.limit_operations(built.operations)
    return built


def _read_block(built: Builder, file: TraceFile, rank: int, text: str, first_line: int) -> None:
    schedule, count = built.schedule, len(built.schedule.ranks)
    labels: dict[str, int | None] = {}  # None if it is used twice
    sends_eagerly: dict[int, bool] = {}
    dependencies: list[tuple[int, str, str, str]] = []
    for number, line in enumerate(text.split("\n"), first_line):
        if not (match := _LINE.fullmatch(line)):
            if line.strip():
                raise TraceError(f"{file}:{number}", f"{line.strip()[:60]!r} is not like {_FORMS}")
            continue
        later, on_start, earlier, label, duration, size, target, source, tag, cpu, nic = match.groups()
        if later:
            dependencies.append((number, later, on_start, earlier))
            continue
        schedule.name_next(f"{label or ('calc' if duration else 'send' if size else 'recv')} (line {number})")
        try:
            if duration:
                operation = built.compute(rank, int(duration) * NS, int(cpu or 0))
            elif (peer := int(target or source)) >= count:
                raise Problem((), f"rank {peer} is missing: num_ranks is {count}")
            elif source:
                operation = built.receive(rank, peer, int(tag or 0))
            else:  # LogGOPSim holds a tag in 32 bits, so a send's -1 is that number, and no wildcard
                tag_sent = 2**32 - 1 if int(tag or 0) == ANY else int(tag or 0)
                operation = built.send(rank, peer, tag_sent, int(size), int(nic or 0))
                sends_eagerly[operation] = int(size) <= _EAGER_BYTES
        except Problem as problem:
            raise TraceError(f"{file}:{number}", problem) from None
        built.operations += 1
        labels[label] = None if label in labels else operation
    for number, later, on_start, earlier in dependencies:
        if (waiting := labels.get(later)) is None or (awaited := labels.get(earlier)) is None:
            label = later if waiting is None else earlier
            cause = "two operations" if label in labels else "no operation"
            raise TraceError(f"{file}:{number}", f"rank {rank} has {cause} with the label {label[:60]}")
        if on_start or sends_eagerly.get(awaited):
            schedule.after_start(waiting, awaited)
        elif awaited in sends_eagerly:
            schedule.after_end(waiting, _rendezvous(built, awaited))
        else:
            schedule.after_end(waiting, awaited)


def _rendezvous(built: Builder, send: int) -> int:
    """An operation that ends when the send has been acknowledged, and its receive has started."""
    schedule, awaiting = built.schedule, built.envelopes.awaiting_match
    if send not in awaiting:
        schedule.name_next(schedule.name_of(send))
        awaiting[send] = schedule.join(schedule.owners[send], [send])
    return awaiting[send]
