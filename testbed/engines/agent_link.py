"""The orchestrator's end of the conversation with an agent, whichever engine carries it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from testbed.errors import MachineError
from testbed.system.channel import Failure, Reply, Request, Update


class AgentLink:
    def __init__(
        self, exchange: Callable[[Request[Any]], Iterable[Any]], console: Path, say: Callable[[str], None]
    ) -> None:
        """`exchange` sends a request, and yields the agent's messages as they come, up to the reply."""
        self._exchange, self._console, self._say = exchange, console, say
        self.versions: dict[str, str] = {}
        # Set when a call ended without its reply. Nothing more can be said then.
        self.broken_by: str | None = None

    def call(self, request: Request[Reply]) -> Reply:
        if self.broken_by:
            raise MachineError(f"the fabric is gone: {self.broken_by}")
        try:
            reply: Reply | Failure = self.reply_among(self._exchange(request))
        except BaseException as error:
            self.broken_by = str(error) if isinstance(error, MachineError) else "it was interrupted"
            raise
        return self.checked(reply)

    def reply_among(self, messages: Iterable[Any]) -> Any:
        reply = None
        for message in messages:
            if isinstance(message, Update):
                self._say(message.text)
            else:
                reply = message
        return reply

    def checked(self, reply: Reply | Failure) -> Reply:
        if isinstance(reply, Failure):
            raise reply.as_error(f"\nThe engine's log is kept in {self._console}")
        return reply
