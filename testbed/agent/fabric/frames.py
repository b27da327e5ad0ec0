"""Control frames that the agent puts on links and takes off them."""

import socket

from testbed.system import processes

_LLDP = 0x88CC
_DEADLINE_S = 10


def exchange_lldp(frames: dict[int, bytes]) -> dict[int, bytes]:
    """Send each port's frame, and return what the ports at the other ends received."""
    received: dict[int, bytes] = {}
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_LLDP)) as listener:
        for port, frame in frames.items():
            listener.sendto(frame, (f"port{port}", _LLDP))
            if processes.readable([listener.fileno()], _DEADLINE_S):
                arrived, (interface, *_) = listener.recvfrom(2048)
                received[int(interface.removeprefix("port"))] = arrived
    return received
