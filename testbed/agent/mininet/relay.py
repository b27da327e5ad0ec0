"""The prompt's end of its conversation with the user's side."""

import signal
from pathlib import Path

from testbed.system import channel
from testbed.system.channel import Failure, Reply, Request


class Relay:
    def __init__(self, pipes: Path) -> None:
        self._requests, self._replies = (pipes / "requests").open("wb"), (pipes / "replies").open("rb")

    def call(self, request: Request[Reply]) -> Reply:
        """Raises TestbedError. Ctrl-C waits for the reply, which the next request would otherwise get."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._requests.write(channel.encode(request))
            self._requests.flush()
            reply: Reply | Failure = channel.decode(self._replies.read)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        if isinstance(reply, Failure):
            raise reply.as_error()
        return reply
