"""The native engine: the agent in the running kernel, in real time."""

import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from testbed.agent.messages import StartClock
from testbed.engines import plugin_compiler, programs
from testbed.engines.agent_link import AgentLink
from testbed.engines.native import requirements, slowdown
from testbed.engines.protocol import Order, Say, Terms
from testbed.errors import MachineError
from testbed.paths import PACKAGE
from testbed.scenario.plugins.declaration import Declaration
from testbed.scenario.resolved import Resolved
from testbed.scenario.setup import VALKEY_RDMA
from testbed.scenario.values.clock import SECOND
from testbed.system import cache, channel, processes
from testbed.system.channel import Request

_MOST_STOCK_HOSTS = 32  # stock rxe shows every device in every namespace, so its memory grows with the square
_TIME_TO_TERMINATE = 2 * SECOND  # of real time
_TEARDOWN_DEADLINE_S = 120
# Only this package is put on the path: what is beside it was installed for another Python.
_START_AGENT = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("testbed", sys.argv[1] + "/__init__.py")
sys.modules["testbed"] = importlib.util.module_from_spec(spec)
from testbed.engines.native.inside import main
main(sys.argv[2])
"""


class NativeEngine:
    name = "native"
    isolates = False

    def obstacles(self) -> list[str]:
        return requirements.obstacles()

    def diagnose(self, try_transfer: Callable[[], list[str]]) -> list[str]:
        troubles = self.obstacles()
        if not troubles and (troubles := try_transfer()) and requirements.kernel_is_old(platform.release()):
            old = f"Linux {platform.release()} has rdma_rxe, but it works in network namespaces only from 7.1."
            troubles.insert(0, f"{old} {requirements.NEWER_KERNEL}")
        if troubles and requirements.could_be_provisioned():
            troubles.append("`testbed provision` installs the kernel and the packages that it needs.")
        return troubles

    def prepare(self, say: Say, packages: Iterable[str] = ()) -> None:
        """It runs as root throughout."""

    def runs_at_once(self, memory_mib: int) -> int:
        return 1  # runs keep real time, so each would make the others late

    def terms(self, scenario: Resolved, is_live: bool) -> Terms:
        shift = slowdown.choose_shift(scenario)
        return Terms(
            engine=self.name,
            clock=StartClock(shift=shift),
            accelerator=None,
            runs_freely=True,
            time_to_terminate=_TIME_TO_TERMINATE >> shift,
            caveats=slowdown.caveats(scenario, shift, is_live),
        )

    def compile_plugin(self, plugin: Declaration, say: Say) -> bytes:
        _require_engine()
        clang = shutil.which("clang", path=processes.SYSTEM_PATH) or "clang"
        return plugin_compiler.compiled(plugin, processes.run(clang, "--version"), lambda: [clang], say)

    @contextmanager
    def open(self, order: Order, console: Path, say: Say) -> Iterator[AgentLink]:
        def build(folder: Path) -> None:
            say("compiling the data path")
            programs.compile_here(folder)

        _require_all_for(order.scenario)
        agent = _start_agent(cache.cached("native", programs.digest(), build, say), console)
        try:
            link = _link_to(agent, console, say)
            for step, request in order.steps:
                say(step)
                link.call(request)
            packages = requirements.package_versions(order.scenario.document.setup.packages)
            link.versions = {"linux": platform.release(), **packages}
            yield link
        finally:
            _end(agent)


def _require_engine() -> None:
    if obstacles := requirements.obstacles():
        raise MachineError("\n".join(["the native engine cannot run here:", *(f"  {each}" for each in obstacles)]))


def _require_all_for(scenario: Resolved) -> None:
    _require_engine()
    if len(scenario.graph.nics) > _MOST_STOCK_HOSTS and "exclusive" not in processes.run("rdma", "system", "show"):
        raise MachineError(
            f"more than {_MOST_STOCK_HOSTS} hosts or NICs need a rebuilt rdma_rxe in exclusive mode. "
            "Next, on Debian 13: testbed provision --rebuilt-rxe"
        )
    if VALKEY_RDMA in scenario.document.setup.packages:
        raise MachineError(f"only the guest engine has {VALKEY_RDMA}. Next: use --engine guest")
    if missing := " ".join(requirements.missing_packages(scenario.document.setup.packages)):
        raise MachineError(f"the scenario needs {missing}. Next: sudo apt-get install {missing}")


def _start_agent(compiled: Path, console: Path) -> "subprocess.Popen[bytes]":
    # Whatever ends the agent also ends its PID namespace, and with it every program that it started.
    command = [
        *("unshare", "--pid", "--fork", "--mount-proc", "--kill-child"),
        *(requirements.SYSTEM_PYTHON, "-I", "-c", _START_AGENT, str(PACKAGE), str(compiled)),
    ]
    with console.open("ab") as log:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | {"PATH": processes.SYSTEM_PATH},
            start_new_session=True,  # Ctrl-C must not cut its teardown short
        )


def _link_to(agent: "subprocess.Popen[bytes]", console: Path, say: Say) -> AgentLink:
    assert agent.stdin and agent.stdout
    requests, replies = agent.stdin, processes.Reader(agent.stdout)
    deadline_s = processes.silence_deadline_s()

    def exchange(request: Request[Any]) -> Iterator[Any]:
        try:
            requests.write(channel.encode(request))
            requests.flush()
            while isinstance(message := channel.decode(lambda size: replies.exactly(size, deadline_s)), channel.Update):
                yield message
            yield message
        except (EOFError, BrokenPipeError, TimeoutError) as error:
            what = f"said nothing for {deadline_s:g} s" if isinstance(error, TimeoutError) else "stopped"
            last_words = "".join(f"\n  {line}" for line in console.read_text(errors="replace").splitlines()[-5:])
            raise MachineError(f"the native agent {what}. Its log is kept in {console}{last_words}") from None

    return AgentLink(exchange, console, say)


def _end(agent: "subprocess.Popen[bytes]") -> None:
    for pipe in (agent.stdin, agent.stdout):
        with suppress(BrokenPipeError):
            assert pipe
            pipe.close()
    try:
        agent.wait(_TEARDOWN_DEADLINE_S)
    except subprocess.TimeoutExpired:
        agent.kill()
        agent.wait(_TEARDOWN_DEADLINE_S)
