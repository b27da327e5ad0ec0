"""Control frames that the agent puts on links and takes off them."""

import socket

from testbed.agent.messages import Frame
from testbed.system import processes

_LLDP = 0x88CC
_DEADLINE_S = 10


def exchange_lldp(frames: list[Frame]) -> list[Frame]:
    """Send each port's frame, and return what the ports at the other ends received."""
    received = []
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_LLDP)) as listener:
        for frame in frames:
            listener.sendto(frame.content, (f"port{frame.port}", _LLDP))
            if processes.readable([listener.fileno()], _DEADLINE_S):
                arrived, (interface, *_) = listener.recvfrom(2048)
                received.append(Frame(int(interface.removeprefix("port")), arrived))
    return received
