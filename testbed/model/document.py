"""A scenario file's top level."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from testbed.model.expectations import Expectation
from testbed.model.faults import MOST_FAULTS, Fault
from testbed.model.fields import Period, Section, or_word, whole
from testbed.model.flows import MOST_QUEUE_PAIRS, Flow
from testbed.model.settings import Switch
from testbed.model.topology import Topology

FORMAT = 1
# A heading with all its lines commented out is empty.
_MAYBE_LIST = BeforeValidator(lambda given: [] if given is None else given)
_MAYBE_MAPPING = BeforeValidator(lambda given: {} if given is None else given)


def _power_of_two(factor: int) -> int:
    if factor & (factor - 1):
        raise ValueError(f"{factor} is not a power of two. Did you mean {1 << factor.bit_length()}?")
    return factor


class Document(Section):
    format: Annotated[int, whole(1, FORMAT)] = FORMAT
    description: str = ""
    seed: Annotated[int, whole(0, 2**63 - 1)] = 1
    topology: Topology
    switch: Switch = Field(default_factory=Switch)
    # These two inherit from `switch`, so Scenario reads them.
    nic: Annotated[dict[str, Any], _MAYBE_MAPPING] = Field(default_factory=dict)
    overrides: Annotated[dict[str, dict[str, Any]], _MAYBE_MAPPING] = Field(default_factory=dict)
    faults: Annotated[list[Fault], _MAYBE_LIST] = Field(default_factory=list, max_length=MOST_FAULTS)
    flows: Annotated[list[Flow], _MAYBE_LIST] = Field(default_factory=list, max_length=MOST_QUEUE_PAIRS)
    limit: Annotated[Period | None, *or_word("auto")] = None
    slowdown: Annotated[int | None, whole(1, 2**20), AfterValidator(_power_of_two), *or_word("auto")] = None
    sample: Annotated[Period | None, *or_word("auto")] = None
    capture: Annotated[list[str], _MAYBE_LIST] = Field(default_factory=list)
    expect: Annotated[list[Expectation], _MAYBE_LIST] = Field(default_factory=list)
