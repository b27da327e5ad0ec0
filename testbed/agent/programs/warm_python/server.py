"""Usage: server.py SOCKET MODULE... Imports the modules, and then runs a Python program for each client.

For each client it forks a watcher, which forks the program. The program takes over the client's namespaces, user,
limits, descriptors, variables and arguments. The watcher passes the client's signals to it, and its exit status back.
"""

import ctypes
import fcntl
import gc
import importlib
import io
import os
import resource
import runpy
import select
import signal
import socket
import struct
import sys
import types
from contextlib import suppress
from pathlib import Path

_MOST_DESCRIPTORS = 253  # that one message can carry
_NAMESPACES = ("net", "uts", "ipc", "mnt")
_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    address, *modules = sys.argv[1:]
    del sys.path[0]  # this script's folder
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            sys.exit(f"{module}: {type(error).__name__}: {error}")
    gc.freeze()  # or each program's collector would go through all that was imported, and so copy its pages
    sys.stdout.flush()
    client = _fork_for_each_client(address)
    pid, user, group = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    message, received, _, _ = socket.recv_fds(client, 4096, _MOST_DESCRIPTORS)
    umask, argument_count, *numbers = map(int, message.split())
    if program := os.fork():
        for descriptor in received:
            os.close(descriptor)
        _watch(program, client)
    os.setsid()
    client.close()
    os.umask(umask)
    _take_descriptors(received, numbers)
    arguments = _strings(f"/proc/{pid}/cmdline")[-argument_count:]
    _take_surroundings(pid)
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)
    _run(arguments)


def _fork_for_each_client(address: str) -> socket.socket:
    """Returns only in a new process, with its client."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address)
        Path(address).chmod(0o666)
        listener.listen(socket.SOMAXCONN)
        if server := os.fork():
            os.setpgid(server, server)  # the agent kills whatever is left in this process group
            os._exit(0)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while True:
            client, _ = listener.accept()
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return client
            client.close()


def _watch(program: int, client: socket.socket) -> None:
    """Never returns. If the client is killed, so is the program."""
    ended = _libc.pidfd_open(program, 0)  # conda-forge's Python has no os.pidfd_open
    while ended not in select.select([ended, client.fileno()], [], [])[0]:
        (number,) = client.recv(1) or [signal.SIGKILL]
        try:
            os.killpg(program, number)
        except ProcessLookupError:  # it has no group of its own yet
            os.kill(program, number)
        if number == signal.SIGKILL:
            break
    status = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
    with suppress(BrokenPipeError):
        client.send(str(status).encode())
    os._exit(0)


def _take_descriptors(received: list[int], numbers: list[int]) -> None:
    out_of_the_way = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(numbers) + 1) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for descriptor, number in zip(out_of_the_way, numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)


def _take_surroundings(pid: int) -> None:
    variables = dict(each.split("=", 1) for each in _strings(f"/proc/{pid}/environ") if "=" in each[1:])
    os.environ.clear()
    os.environ.update(variables)
    for limit in {getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")}:
        resource.setrlimit(limit, resource.prlimit(pid, limit))
    folder = os.open(f"/proc/{pid}/cwd", os.O_RDONLY)
    for namespace in [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in _NAMESPACES]:
        if _libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), "entering the host")
        os.close(namespace)
    os.fchdir(folder)
    os.close(folder)


def _strings(path: str) -> list[str]:
    return os.fsdecode(Path(path).read_bytes()).split("\0")[:-1]


def _run(arguments: list[str]) -> None:
    """As `python3` runs them: a script, `-m MODULE` or `-c TEXT`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=os.isatty(1) or bool(os.environ.get("PYTHONUNBUFFERED")))
    first, *rest = arguments
    folder = {"-c": "", "-m": str(Path.cwd())}.get(first, str(Path(first).resolve().parent))
    sys.path[:0] = [folder, *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]
    importlib.invalidate_caches()
    sys.argv = [first, *rest[first in ("-c", "-m") :]]
    if first == "-m":
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.modules["__main__"] = program = types.ModuleType("__main__")
        exec(rest[0], vars(program))
    else:
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    main()
