"""What the rest of the kit may know of an engine.

An engine provides a kernel with an agent in it. How that kernel keeps time, and what it needs of the machine, is the
engine's own business: everything outside this package speaks fabric time, and asks through this protocol.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from testbed.agent.messages import StartClock
from testbed.engines.agent_link import AgentLink
from testbed.scenario.plugins.declaration import Declaration
from testbed.scenario.resolved import Resolved
from testbed.system.channel import Request

Say = Callable[[str], None]


@dataclass(frozen=True)
class Terms:
    """How an engine will run one scenario."""

    engine: str
    clock: StartClock
    accelerator: str | None
    """What runs the CPU, if that is a virtual one."""
    runs_freely: bool
    """Whether time passes even while nobody is asking the agent for anything."""
    time_to_terminate: int
    """The fabric time between a command's SIGTERM and its SIGKILL."""
    caveats: list[str] = field(default_factory=list)
    """The times that the engine cannot keep true in this run."""
    record: dict[str, int | str] = field(default_factory=dict)
    """Further entries for run.json."""

    @property
    def slowdown(self) -> int:
        """How many times slower than its kernel's clock the fabric runs."""
        return 1 << self.clock.shift


@dataclass(frozen=True)
class Order:
    """A fabric that an engine is to provide. Each step is what the user is told, and a request to the agent."""

    scenario: Resolved
    terms: Terms
    steps: list[tuple[str, Request[None]]]
    volumes: tuple[Path, ...] = ()
    """The file systems that the steps mount. An engine that `isolates` makes them persistent memory."""


class Engine(Protocol):
    name: str
    isolates: bool
    """Whether a scenario's programs are kept away from the user's own kernel and files."""

    def obstacles(self) -> list[str]:
        """What rules out a run on this machine, each with the next command."""

    def diagnose(self, try_transfer: Callable[[], list[str]]) -> list[str]:
        """For `testbed doctor`: what is wrong, if anything. `try_transfer` makes a small run, and says the same."""

    def prepare(self, say: Say, packages: Iterable[str] = ()) -> None:
        """Build now what runs with these packages will need, so that several runs do not wait for it."""

    def runs_at_once(self, memory_mib: int) -> int:
        """How many runs of that size this machine can take side by side."""

    def terms(self, scenario: Resolved, is_live: bool) -> Terms:
        """Raises InputError. On a live fabric any traffic and any fault may come later."""

    def compile_plugin(self, plugin: Declaration, say: Say) -> bytes:
        """A user's plug-in as an object file. Raises InputError with the compiler's complaints."""

    def open(self, order: Order, console: Path, say: Say) -> AbstractContextManager[AgentLink]:
        """Raises MachineError. The engine's log goes to `console`."""
