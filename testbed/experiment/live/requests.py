"""What the commands of a live fabric say to its keeper, and what the keeper answers."""

from typing import Any

from testbed.agent.messages import Input, WindowSize
from testbed.system.channel import Message, Request


class Status(Message):
    """`testbed status --json` prints these keys."""

    name: str
    scenario: str
    engine: str
    accelerator: str | None
    slowdown: int
    hosts: list[str]
    folder: str
    pid: int
    time_us: float
    running: list[str]
    broken_by: str | None


class Busy(Message):
    """Stands for the status of a keeper that did not answer in time."""

    name: str
    pid: int
    busy: bool = True


class GetStatus(Request[Status]):
    pass


class Read(Request[dict[str, Any]]):
    """The reply is the counters so far, laid out as result.json is."""


class Inject(Request[int]):
    """The reply is the fault's number."""

    fault: dict[str, Any]
    """As a scenario would write it."""


class Clear(Request[None]):
    fault: int | None


class Exec(Request[None]):
    """After the reply come `Printed` messages, and then an `Exited`. Meanwhile the client may send `Tell`."""

    command: dict[str, Any]
    """As a scenario would write it."""
    terminal: WindowSize | None


class Tell(Request[None]):
    what: Input | WindowSize


class Printed(Message):
    stream: str
    data: bytes


class Exited(Message):
    status: int
    complaint: str | None


class WentDown(Message):
    folder: str | None
    warnings: list[str]


class GoDown(Request[WentDown]):
    pass
