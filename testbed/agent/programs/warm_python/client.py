"""The command `warm-python`. It has the server run its arguments, passes signals on, and ends as the program does.

It imports little, not even pathlib, so that it starts quickly.
"""

import os
import signal
import socket
import sys

_NOT_PASSED_ON = {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}


def main() -> None:
    address = os.path.normpath(f"{sys.argv[0]}/../../warm-python")
    first = sys.argv[1] if sys.argv[1:] else "-"
    # Python's other options take effect only as it starts.
    is_plain = not first.startswith("-") or (first in ("-c", "-m") and len(sys.argv) > 2)
    if not (is_plain and os.access(address, os.W_OK)):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp("python3", ["python3", *sys.argv[1:]])
    # One of those listed is the listing's own, which is closed again.
    descriptors = [int(each.name) for each in list(os.scandir("/proc/self/fd")) if os.path.lexists(each)]
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.connect(address)
    numbers = [os.umask(0), len(sys.argv) - 1, *descriptors]
    socket.send_fds(server, [" ".join(map(str, numbers)).encode()], descriptors)
    for descriptor in descriptors:  # or a pipe that the program closes would stay open
        os.close(descriptor)
    for number in set(signal.Signals) - _NOT_PASSED_ON:
        signal.signal(number, lambda caught, _: server.send(bytes([caught])))
    status = int(server.recv(16) or 1)
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    main()
