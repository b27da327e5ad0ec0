"""A reading of a live fabric."""

from pathlib import Path
from typing import Any

from testbed.results import expect
from testbed.results.result import unfinished
from testbed.scenario.counters import SECTIONS

_COUNTED = ("ports", "queues", "hosts", "duration_us")
_LEVELS = {each.name for declared in SECTIONS.values() for each in declared if not each.is_total}


class Counters:
    """`data` has the layout of result.json, and `counters["ports.*.pause_tx"]` takes an `expect` path."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data

    def __getitem__(self, path: str) -> Any:
        return expect.value_at(self.data, path)

    def __sub__(self, earlier: "Counters") -> "Counters":
        """How far each counter moved. The rest cannot be subtracted, and is that of the later reading."""
        moved = {key: difference(self.data[key], earlier.data[key]) for key in _COUNTED}
        hits = [fault["hits"] for fault in earlier.data["faults"]] + [0] * len(self.data["faults"])
        faults = [fault | {"hits": fault["hits"] - old} for fault, old in zip(self.data["faults"], hits, strict=False)]
        return Counters(self.data | moved | {"faults": faults})

    def __repr__(self) -> str:
        return f"<Counters over {self.data['duration_us']:g} us>"


def troubles(counters: Counters, folder: Path) -> list[str]:
    return unfinished(counters.data | {"expect": []}, folder)


def difference(later: Any, earlier: Any) -> Any:
    """Of two readings of a section. What is no total is taken from the later one."""
    if isinstance(later, dict):
        return {
            key: value if key in _LEVELS else difference(value, (earlier or {}).get(key))
            for key, value in later.items()
        }
    return round(later - (earlier or 0), 3) if isinstance(later, int | float) else later
