"""Mininet's own prompt, with the few changes that a fabric of ours and input from a pipe need."""

import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

from mininet.cli import CLI
from mininet.log import error, lg, output

from testbed.agent.mininet.messages import GetPortsDown, ReadScript
from testbed.agent.mininet.nodes import FabricHost, FabricNet
from testbed.agent.mininet.relay import Relay
from testbed.errors import InputError, TestbedError

_DEEPEST_SOURCE = 16


class _Keyboard:
    """Mininet passes a command one key each time that input is ready, which would strand keys that come together."""

    def fileno(self) -> int:
        return 0

    def read(self, _size: int) -> str:
        return os.read(0, 4096).decode(errors="replace")


class Prompt(CLI):
    identchars = CLI.identchars + "-"  # as in p1-leaf1

    def __init__(self, network: FabricNet, relay: Relay) -> None:
        self._relay, self._source_depth = relay, 0
        super().__init__(network, stdin=_Keyboard())

    def precmd(self, line: str) -> str:
        if not self.isatty() and not self._source_depth and line != "EOF":
            output(f"{line.rstrip()}\n")  # no terminal has echoed it
        return str(super().precmd(line.lstrip("\ufeff")))

    def onecmd(self, line: str) -> Any:
        try:
            return super().onecmd(line)
        except TestbedError as refusal:
            error(f"*** {line.split()[0]}: {refusal}\n")
            return None

    def waitForNode(self, node: FabricHost) -> None:
        if self.isatty():
            super().waitForNode(node)
        while node.waiting:  # Mininet would take the pipe's next lines for this command's input
            output(node.monitor().replace("\r", ""))
        node.await_background_job()

    def do_source(self, line: str) -> Any:
        """Read commands from a file on your machine.
        Usage: source <file>"""
        if not line or self._source_depth == _DEEPEST_SOURCE:
            raise InputError(f"files source each other more than {_DEEPEST_SOURCE} deep" if line else "name a file")
        self._source_depth += 1
        try:
            return any(self.onecmd(self.precmd(each)) for each in self._relay.call(ReadScript(line)).split("\n"))
        finally:
            self._source_depth -= 1

    def do_links(self, _line: str) -> None:
        """Report on links"""
        down = set(self._relay.call(GetPortsDown()))  # Mininet would ask for each end, which is slow
        for link in self.mn.links:
            ends = ("DOWN" if end.port_name in down else "OK" for end in (link.intf1, link.intf2))
            output(f"{link} ({' '.join(ends)})\n")

    def do_dpctl(self, _line: str) -> NoReturn:
        """Not available: the switches are not OpenFlow's."""
        raise InputError("these switches have no OpenFlow and no controller. `testbed show routes` has their routes")

    def do_xterm(self, _line: str) -> NoReturn:
        """Not available: the hosts have no display."""
        raise InputError("the hosts have no display. Run `testbed shell HOST` in another terminal")

    do_wait = do_dpctl
    do_x = do_gterm = do_xterm


def main(pipes: Path) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a fabric that began as a background job ignores it
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    lg.ch.setStream(sys.stdout)  # Mininet prints its answers as a log
    relay = Relay(pipes)
    network = FabricNet(relay)
    try:
        Prompt(network, relay)
    finally:
        for host in network.hosts:
            host.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
