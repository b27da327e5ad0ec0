"""The orchestrator's end of the conversation with an agent, whichever engine carries it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from testbed.errors import InputError, MachineError
from testbed.system.channel import Message


class AgentLink:
    def __init__(self, ask: Callable[[Message], Message], console: Path) -> None:
        self._ask = ask
        self._console = console
        self.versions: dict[str, str] = {}
        # Set when a call ended without its reply. Nothing more can be said then.
        self.broken_by: str | None = None

    def call(self, operation: str, /, **arguments: Any) -> Message:
        """Call a method of testbed.agent.operations.Operations."""
        if self.broken_by:
            raise MachineError(f"the fabric is gone: {self.broken_by}")
        try:
            reply = self._ask({"do": operation, **arguments})
        except BaseException as error:
            self.broken_by = str(error) if isinstance(error, MachineError) else "it was interrupted"
            raise
        return self.checked(reply)

    def checked(self, reply: Message) -> Message:
        if "error" not in reply:
            return reply
        if reply["exit_status"] == InputError.exit_status:
            raise InputError(reply["error"])
        raise MachineError(f"{reply['error']}\nThe engine's log is kept in {self._console}")
