"""The orchestrator's end of the conversation with an agent, whichever engine carries it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from testbed.errors import InputError, MachineError
from testbed.system.channel import Message


class AgentLink:
    def __init__(self, converse: Callable[[Message], Iterator[Message]], console: Path) -> None:
        self._converse = converse
        self._console = console
        self.versions: dict[str, str] = {}

    def call(self, operation: str, on_news: Callable[[Message], None] | None = None, /, **arguments: Any) -> Message:
        """Call a method of testbed.agent.operations.Operations."""
        reply: Message = {}
        for message in self._converse({"do": operation, **arguments}):
            if "news" not in message:
                reply = message
            elif on_news:
                on_news(message)
        if "error" not in reply:
            return reply
        if reply["exit_status"] == InputError.exit_status:
            raise InputError(reply["error"])
        raise MachineError(f"{reply['error']}\nThe engine's log is kept in {self._console}")
