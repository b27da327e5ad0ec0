"""Topologies that are written for Mininet, as a `Topo`.

A Topo is code, and nothing in this package runs code. `testbed/__init__.py` provides the reader that does, and which
returns the Topo's nodes and links as plain data. `translation` turns those into a graph, and `expansion` puts the
graph into a scenario, which from then on has nothing to do with Mininet.

The agent imports this file too, so it needs only the standard library.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Topo(Protocol):
    """What tells an instance of `mininet.topo.Topo`, without importing Mininet."""

    def nodeInfo(self, name: str) -> dict[str, Any]: ...

    def linkInfo(self, src: str, dst: str) -> dict[str, Any]: ...


@dataclass(frozen=True)
class TopoRecipe:
    """What `mn --custom FILE --topo CHOICE` is given. Without a file, the choice is among Mininet's own topologies."""

    choice: str | None
    file: str | None = None
    code: str = ""
    named_by_user: bool = False
    """Whether the user typed the file's name. Only then may it run outside the guest."""


# Returns what `translation.DescribedTopo` checks. Raises ValueError for a fault of the Topo's, and MachineError.
TopoReader = Callable[[TopoRecipe | Topo], Any]
