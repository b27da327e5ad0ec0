"""Builds a Topo as `mn --custom FILE --topo CHOICE` does, and describes it as JSON.

This runs by itself in Debian's Python, in a guest or on the user's machine, so it imports nothing of the kit. The
Topo is built in a child process, which may crash or never end. The reply is the description, or a text that says what
went wrong.
"""

import json
import os
import random
import resource
import select
import signal
import sys
import tempfile
import traceback
from typing import IO, Any, NoReturn

_MOST_MEMORY_BYTES, _MOST_NODES_AND_LINKS = 512 << 20, 120_000
_GRACE_S = 5
_OTHER_TABLES_OF_MN = ("hosts", "switches", "controllers", "links", "tests")


class Refusal(Exception):
    """Its text is the whole message."""


def describe(topo: Any, unused_names: list[str]) -> dict[str, Any]:
    """In Mininet's order, which gives the hosts their addresses."""

    def node(name: str) -> dict[str, Any]:
        return {key: _plain(value) for key, value in topo.nodeInfo(name).items() if key != "isSwitch"}

    def link(info: dict[str, Any]) -> dict[str, Any]:
        both = dict(info)
        nodes, ports, ends = ([both.pop(f"{key}{end}", None) for end in "12"] for key in ("node", "port", "params"))
        options = [{key: _plain(value) for key, value in ((end or {}) | both).items()} for end in ends]
        return {"nodes": list(map(str, nodes)), "ports": list(map(_plain, ports)), "options": options}

    return {
        "hosts": {str(name): node(name) for name in topo.hosts()},
        "switches": {str(name): node(name) for name in topo.switches()},
        "links": [link(info) for _, _, info in topo.links(sort=True, withInfo=True)],
        "unused_names": unused_names,
    }


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "__float__"):
        return float(value)
    named = value if hasattr(value, "__name__") else type(value)
    return f"{named.__module__}.{named.__name__}".removeprefix("builtins.")


def _build(choice: str | None, file: str | None, code: str) -> dict[str, Any]:
    from mininet import topo, topolib, util

    shipped = {
        "minimal": topo.MinimalTopo,
        "single": topo.SingleSwitchTopo,
        "reversed": topo.SingleSwitchReversedTopo,
        "linear": topo.LinearTopo,
        "tree": topolib.TreeTopo,
        "torus": topolib.TorusTopo,
    }
    defined: dict[str, Any] = {}
    random.seed(0)  # so that a topology that is drawn at random is the same on every machine
    exec(compile(code, file or "", "exec"), defined)
    own = {**defined.get("TOPOS", {}), **defined.get("topos", {})}
    if file and not own:
        raise Refusal("it defines no `topos`. Add a line like: topos = {'mine': MyTopo}")
    choice = choice or defined.get("TOPODEF") or (next(iter(own)) if len(own) == 1 else None)
    if not choice:
        raise Refusal(f"it has several topologies. Say which is the `topo`: {', '.join(map(str, own))}")
    if (name := util.splitArgs(choice)[0]) not in (known := own | shipped | own):
        raise Refusal(f"there is no topo {name!r}. Choose from {', '.join(map(str, known))}")
    built = util.buildTopo(known, choice)
    if not isinstance(built, topo.Topo):
        raise Refusal(f"{name!r} gives {type(built).__name__}, and not a Topo")
    if (size := len(built.g) + len(built.links())) > _MOST_NODES_AND_LINKS:
        raise Refusal(f"it has {size:,} nodes and links, and at most {_MOST_NODES_AND_LINKS:,} are read")
    unused = [table for table in _OTHER_TABLES_OF_MN if isinstance(defined.get(table), dict)]
    return describe(built, unused + ["validate"] * ("validate" in defined))


def _blame(request: dict[str, Any], cause: str, stack: traceback.StackSummary | None = None) -> str:
    """Names the innermost line of the user's file."""
    lines = [f":{frame.lineno}" for frame in stack or [] if frame.filename == request["file"]]
    return f"{request['file'] or request['choice']}{''.join(lines[-1:])}: {cause[:500]}"


def _explain(request: dict[str, Any], error: BaseException) -> str:
    if isinstance(error, Refusal):
        return _blame(request, str(error))
    if isinstance(error, SyntaxError) and error.filename == request["file"]:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, FileNotFoundError | ModuleNotFoundError) and __name__ != "__main__":
        cause += ". The guest is given only this one file"
    return _blame(request, cause, traceback.extract_tb(error.__traceback__))


def _too_slow(request: dict[str, Any]) -> str:
    return f"it was still running after {request['patience_s']} s, and was stopped"


def _work(request: dict[str, Any], reply_file: IO[bytes]) -> NoReturn:
    def reply(content: object) -> NoReturn:
        reply_file.write(json.dumps(content).encode())
        reply_file.flush()
        os._exit(0)

    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what the file prints is no part of the reply
        sys.stdout = sys.stderr
        sys.argv = ["mn"]
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
        signal.signal(
            signal.SIGALRM, lambda _, at: reply(_blame(request, _too_slow(request), traceback.extract_stack(at)))
        )
        signal.alarm(request["patience_s"])
        reply(_build(request["choice"], request["file"], request["code"]))
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # after a MemoryError, this makes room
        reply(_explain(request, error))
    finally:
        os._exit(1)


def answer(sent: bytes) -> bytes:
    request = json.loads(sent)
    with tempfile.TemporaryFile() as reply_file:
        if not (child := os.fork()):
            _work(request, reply_file)
        has_ended = select.select([os.pidfd_open(child)], [], [], request["patience_s"] + _GRACE_S)[0]
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        reply_file.seek(0)
        cause = "it ended Python before it gave a Topo" if has_ended else _too_slow(request)
        return reply_file.read() or json.dumps(_blame(request, cause)).encode()


def main(mailbox: Any, _programs: str) -> None:
    """What the guest's loader calls."""
    while True:
        mailbox.send(answer(mailbox.receive()))


if __name__ == "__main__":
    sys.stdout.buffer.write(answer(sys.stdin.buffer.read()))
