"""A scenario file's top level, and the check of each of its keys and values."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from testbed.scenario.devices.models import with_model
from testbed.scenario.devices.profiles import PROFILES, overlay, with_profile
from testbed.scenario.devices.switch import Switch
from testbed.scenario.expectations import Expectation
from testbed.scenario.faults import MOST_FAULTS, Fault
from testbed.scenario.setup import Setup
from testbed.scenario.topology.section import Topology
from testbed.scenario.traffic.sections import TrafficSections
from testbed.scenario.values.fields import MAYBE_LIST, MAYBE_MAPPING, Period, Problem, Time, one_of, or_word, whole
from testbed.scenario.values.validation import within

FORMAT = 2


def _power_of_two(factor: int) -> int:
    if factor & (factor - 1):
        raise ValueError(f"{factor} is not a power of two. Did you mean {1 << factor.bit_length()}?")
    return factor


class Document(TrafficSections):
    format: Annotated[int, whole(1, FORMAT)] = FORMAT
    """The version of the scenario format. A file of format 1 [keeps its meaning](scenarios.md#formats)."""
    description: Annotated[str, BeforeValidator(lambda given: "" if given is None else given)] = ""
    """What the scenario shows, in a line."""
    seed: Annotated[int, whole(0, 2**63 - 1)] = 1
    """Seeds losses, marks, ECMP and random workloads."""
    profile: Annotated[str, one_of(*PROFILES)] = "lossless"
    """A whole design in one word, laid under `switch` and `nic`: see [Profiles](transports.md#profiles)."""
    topology: Topology
    """The nodes and links: the leaf-spine keys, or any graph in `hosts`, `switches` and `links`."""
    switch: Switch = Field(default_factory=Switch)
    """The settings of every switch and its ports."""
    # These two inherit from `switch`, so devices/overrides.py checks them.
    nic: Annotated[dict[str, Any], MAYBE_MAPPING] = Field(default_factory=dict)
    """The settings of every host's NIC. `pfc.priorities`, `dscp_map` and `classes` follow the switch's unless they are
    given."""
    overrides: Annotated[dict[str, dict[str, Any]], MAYBE_MAPPING] = Field(default_factory=dict)
    """Settings for one switch, host or port, laid over `switch` or `nic`: `{leaf2: {buffer: 1MB}, "leaf1:h1": {pfc:
    false}}`. A name may be a [pattern or a range](scenarios.md#overrides), such as `"spine*"` or `h1-h8`."""
    faults: Annotated[list[Fault], MAYBE_LIST] = Field(default_factory=list, max_length=MOST_FAULTS)
    """What goes wrong. A fault has one place (`port`, `link`, `switch` or `host`) and one kind, and may have a `start`
    and an `end`."""
    setup: Setup = Field(default_factory=Setup)
    """Your own packages, files and build step: see [Programs](programs.md#setup)."""
    slowdown: Annotated[int | None, whole(1, 2**20), AfterValidator(_power_of_two), or_word("auto")] = None
    """How many times slower than real time the [native engine](time.md#the-native-engine) runs the fabric: a power of
    two. The guest needs none, and ignores it."""
    sample: Annotated[Period | None, or_word("auto")] = None
    """The interval of the time series. It doubles after each 1,000 samples. `auto` is 1/500 of the ideal run."""
    capture: Annotated[list[str], MAYBE_LIST] = Field(default_factory=list)
    """Ports to write to `capture.pcapng`, or patterns such as `"leaf1:*"` and `"*"`. `--capture PORT` adds one. A
    frame's time is when its last bit leaves the wire at the far end."""
    fct_offset: Time = 0
    """Added to each start time in [`fct.txt`](import.md#fcttxt), and to nothing else."""
    expect: Annotated[list[Expectation], MAYBE_LIST] = Field(default_factory=list)
    """What must hold of the result. Each item has a `value` and one or more checks. A flow or command that does not end
    well fails the run, unless an expectation speaks of its `status`."""
    _switch_as_written: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def switch_as_written(self) -> dict[str, Any]:
        """Without its model and its defaults, some of which depend on what an override changes."""
        return self._switch_as_written

    def amend_switch(self, changes: dict[str, Any]) -> None:
        """Raises Problem."""
        self._switch_as_written = overlay(self._switch_as_written, changes)
        with within("switch"):
            self.switch = Switch.model_validate(with_model("switch", self._switch_as_written))


def check(written: dict[str, Any]) -> Document:
    """Lay the profile under a scenario, and check each key and value by itself. Raises Problem."""
    if isinstance(version := written.get("format"), int) and version > FORMAT:
        raise Problem(("format",), f"this is format {version}, from a newer testbed. This one reads up to {FORMAT}")
    if str(version) == "1":
        written = _from_format_1(written)
    written = with_profile(written)
    with within("switch"):
        switch = with_model("switch", written.get("switch"))
    with within():
        document = Document.model_validate(written | {"switch": switch})
    document._switch_as_written = written.get("switch") or {}
    return document


def _from_format_1(written: dict[str, Any]) -> dict[str, Any]:
    """There, 7 retries meant for ever, and were the default. The window was rxe's, which lets 129 packets out."""

    def migrated(nic: Any) -> Any:
        return nic | {"retries": "forever"} if isinstance(nic, dict) and str(nic.get("retries")) == "7" else nic

    nic, overrides = written.get("nic") or {}, written.get("overrides")
    written = written | {"nic": migrated({"retries": 7, "max_in_flight": 129} | nic if isinstance(nic, dict) else nic)}
    if isinstance(overrides, dict):
        written["overrides"] = {name: migrated(each) for name, each in overrides.items()}
    return written
