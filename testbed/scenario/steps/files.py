"""Finds and reads a trace's files, and tells its format from what they hold."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from testbed.scenario.steps.builder import Builder
from testbed.scenario.values.wording import escaped

MOST_BYTES, MOST_OPERATIONS = 256 << 20, 2_000_000
_RANK_FILE = re.compile(r"(.*?[._-]?)(\d{1,6})\.et(\.gz)?", re.DOTALL)
# A Chakra file may hold any text, but always has some of these bytes as protobuf's field numbers.
_CONTROL = re.compile(rb"[\x00-\x08\x10-\x19]")
_SIGNS = {
    "msccl": r"\s*(<\?((?!\?>).)*\?>\s*|<!--((?!-->).)*-->\s*)*<algo\b",
    "goal": r"(.*\s)?(num_ranks\s*\d|rank\s*\d+\s*\{)",
    "simai": r"(.*\n)?[^\S\n]*(HYBRID_\w+|MICRO|DATA|MODEL|DISTRIBUTED_INFERENCE)\b",
    "htsim": r"(.*\n)?[^\S\n]*((?i:connections)\s+\d|\d+\s*->\s*\d)",
}


class TraceError(ValueError):
    """Names the file, and the line if there is one."""

    def __init__(self, where: object, cause: object) -> None:
        super().__init__(escaped(f"{where}: {cause}"))


@dataclass(frozen=True)
class TraceFile:
    path: Path
    stored: bytes
    """As it is on the disk."""
    content: bytes

    def __str__(self) -> str:
        return self.path.name

    def copy_path(self, workload: int) -> str:
        """Where a run folder keeps it, by the number of its workload."""
        return f"traces/{workload}/{self.path.name}"

    def text(self) -> str:
        try:
            return io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            line = self.content.count(b"\n", 0, error.start) + 1
            raise TraceError(f"{self}:{line}", "this is not UTF-8 text. Save the file as UTF-8") from None

    def format(self) -> str:
        head = self.content[: 1 << 20]
        if _CONTROL.search(head) and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
            return "chakra"
        text = self.text()[: 1 << 16]
        if found := next((name for name, sign in _SIGNS.items() if re.match(sign, text, re.DOTALL)), None):
            return found
        raise TraceError(self, "this is not a GOAL, Chakra, SimAI, MSCCL or htsim file. If it is one, give `format`")

    def limit_operations(self, count: int) -> None:
        if count > MOST_OPERATIONS:
            raise TraceError(self, f"the trace has more than the limit of {MOST_OPERATIONS:,} operations")


@dataclass(frozen=True)
class Reading:
    """What a format's reader is given."""

    files: list[TraceFile]
    """One, or Chakra's in the order of their ranks."""
    builder: Callable[[int], Builder]
    """Takes the number of ranks."""
    ranks: int | None
    places: int
    """How many ranks the hosts have room for."""
    size: int | None
    groups: dict[str, list[int]] = field(default_factory=dict)


def plain_number(where: str, word: str, what: str) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not 0 <= number < 1e18:
        raise TraceError(where, f"{what} is {word[:40]!r}, and must be a plain number of 0 or more")
    return number


def read(path: Path, room: int = MOST_BYTES) -> TraceFile:
    """`room` is what is left of MOST_BYTES."""
    too_large = TraceError(path.name, f"the trace is larger than the limit of {MOST_BYTES >> 20} MiB, unpacked")
    try:
        if path.stat().st_size > room:
            raise too_large
        if not path.is_file():
            raise TraceError(path, "this is not a file")
        stored = content = path.read_bytes()
        if stored.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(stored)).read(room + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TraceError(path.name, f"its gzip is damaged or cut short: {error}") from None
    except OSError as error:
        raise TraceError(path, error.strerror) from None
    if len(content) > room:
        raise too_large
    if not content.strip():
        raise TraceError(path.name, "the file is empty")
    return TraceFile(path, stored, content)


def first_file(path: Path) -> Path:
    """The file itself, or one of those whose prefix it is."""
    try:
        return path if path.is_file() else min(_rank_files(path.parent, path.name).values(), default=path)
    except OSError as error:
        raise TraceError(path, error.strerror) from None


def with_other_ranks(first: TraceFile, ranks: int | None) -> list[TraceFile]:
    if not (match := _RANK_FILE.fullmatch(first.path.name)):
        raise TraceError(first, "this is not text, and Chakra's files are named PREFIX.RANK.et, as in step.0.et")
    paths = _rank_files(first.path.parent, match[1]) | {int(match[2]): first.path}
    files, room = [], MOST_BYTES
    for rank in range(max(max(paths) + 1, ranks or 0)):
        if rank not in paths:
            raise TraceError(f"{match[1]}{rank}.et", f"the file of rank {rank} is missing")
        files.append(first if paths[rank] == first.path else read(paths[rank], room))
        room -= len(files[-1].content)
    return files


def _rank_files(folder: Path, prefix: str) -> dict[int, Path]:
    """The prefix may lack its separator. Of a rank that has both, the file that is not gzipped."""
    by_prefix: dict[str, dict[int, Path]] = {}
    for path in sorted(folder.glob("*.et*"), reverse=True):
        if match := _RANK_FILE.fullmatch(path.name):
            by_prefix.setdefault(match[1], {})[int(match[2])] = path
    return next((by_prefix[prefix + end] for end in ("", ".", "_", "-") if prefix + end in by_prefix), {})
