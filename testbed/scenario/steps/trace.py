"""`kind: trace`: replays a file that another tool wrote. Each format has a reader in a module of its own."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PrivateAttr, TypeAdapter

from testbed.scenario import yaml_source
from testbed.scenario.steps import chakra, files, goal, htsim, msccl, simai
from testbed.scenario.steps.builder import Builder
from testbed.scenario.steps.files import Reading, TraceError, TraceFile
from testbed.scenario.steps.step import MOST_RANKS, Step
from testbed.scenario.traffic.workload import Expansion, Surroundings
from testbed.scenario.values.fields import AS_SIZE, Problem, Written, between, one_of, or_word, whole
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.validation import within

_READERS = {"goal": goal.read, "chakra": chakra.read, "simai": simai.read, "msccl": msccl.read, "htsim": htsim.read}
# The keys that only some formats have a use for.
_FORMATS_OF = {
    "bytes": ["msccl"],
    "groups": ["chakra"],
    "algorithm": ["chakra", "simai"],
    "channels": ["chakra", "simai"],
}


class Trace(Step):
    file: str = Field(min_length=1)
    """The trace, which may be gzipped. For Chakra, any one rank's file, or their prefix."""
    format: Annotated[Annotated[str, one_of(*_READERS)] | None, or_word("auto")] = None
    """`auto` tells it from what the file holds."""
    ranks: Annotated[int, whole(1, MOST_RANKS)] | None = None
    """How many ranks run a SimAI workload. Any other format must have so many. Default: as the file says."""
    bytes: Annotated[int, between(SIZE, "1", "100GB"), AS_SIZE] | None = None
    """The whole buffer of an MSCCL algorithm."""
    groups: Annotated[Any, Written("file or mapping", type=["string", "object"])] = None
    """Chakra's process groups, as `{"1": [0, 1]}` or in a JSON file. Default: those that the trace defines."""
    _files: list[TraceFile] = PrivateAttr(default_factory=list)

    @property
    def files(self) -> list[TraceFile]:
        """As they were read. A run folder keeps copies, so that it stands alone."""
        return self._files

    def expand(self, around: Surroundings) -> Expansion:
        try:
            built = self._read(around)
            return self.finish(built, around.graph)
        except Problem:
            raise
        except ValueError as error:
            cause = error if isinstance(error, TraceError) else TraceError(self._files[0], error)
            raise Problem(("file",), str(cause)) from None

    def _read(self, around: Surroundings) -> Builder:
        first = files.read(files.first_file(around.folder / self.file))
        self.format = self.format or first.format()
        self._files = files.with_other_ranks(first, self.ranks) if self.format == "chakra" else [first]
        for key, formats in _FORMATS_OF.items():
            if self.format not in formats and getattr(self, key) != Trace.model_fields[key].default:
                raise Problem((key,), f"this has no effect on a {self.format} trace. It is for {' and '.join(formats)}")

        def builder(ranks: int) -> Builder:
            if self.ranks not in (None, ranks):
                raise Problem(("ranks",), f"{first} has {ranks:,} ranks. Only a SimAI workload can be given others")
            return self.builder(around.graph, ranks)

        with within("groups"):
            groups = self._read_groups(around.folder)
        places = len(self.places(around.graph))
        return _READERS[self.format](Reading(self._files, builder, self.ranks, places, self.bytes, groups))

    def _read_groups(self, folder: Path) -> dict[str, list[int]]:
        """A file is replaced by its groups, so that the stored scenario stands alone."""
        if isinstance(self.groups, str):
            try:
                self.groups = json.loads(yaml_source.read_text(folder / self.groups))
            except (ValueError, RecursionError) as error:
                raise Problem((), str(TraceError(self.groups, error))) from None
        return TypeAdapter(dict[str, list[int]]).validate_python(self.groups or {})
