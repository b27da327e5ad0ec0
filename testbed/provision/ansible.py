"""Running Ansible through ansible-runner, so that it leaves nothing behind."""

import os
import shlex
import signal
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testbed.paths import DATA
from testbed.provision.machines import Machines

_GRACE_S = 10


def environment(scratch: Path) -> dict[str, str]:
    return os.environ | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_CONFIG": str(DATA / "playbooks" / "ansible.cfg"),
        "ANSIBLE_HOST_KEY_CHECKING": "True",  # ansible-runner would turn it off
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(scratch / "ssh"),
    }


def play(
    scratch: Path, selection: list[str], variables: dict[str, object], password: str | None, machines: Machines
) -> str:
    """Run scratch/playbooks/site.yml, and return what Ansible printed."""
    import ansible_runner

    def tick() -> bool:
        machines.show_long_steps()
        return is_overdue()

    try:
        with _passing_signals_on() as is_overdue:
            runner = ansible_runner.run(
                private_data_dir=str(scratch),
                project_dir=str(Path.cwd()),  # where an inventory's relative paths start
                playbook=str(scratch / "playbooks" / "site.yml"),
                cmdline=shlex.join([*selection, *([] if password is None else ["--ask-become-pass"])]),
                passwords={} if password is None else {r"BECOME password:\s*$": password},
                extravars=variables,
                envvars=environment(scratch),
                settings={"pexpect_timeout": 1},
                suppress_env_files=True,
                quiet=True,
                event_handler=machines.on_event,
                cancel_callback=tick,
            )
    finally:
        for socket in (scratch / "ssh").glob("*"):
            subprocess.run(["ssh", "-F", "none", "-S", socket, "-O", "exit", "any"], capture_output=True)
    with runner.stdout as printed:
        return str(printed.read())


@contextmanager
def _passing_signals_on() -> Iterator[Callable[[], bool]]:
    """ansible-runner cancels with SIGKILL, which orphans Ansible's workers. So Ansible gets SIGTERM first."""
    received: list[tuple[int, float]] = []

    def pass_on(number: int, _: object) -> None:
        received.append((number, time.monotonic()))
        with suppress(OSError):
            for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
                os.kill(int(child), signal.SIGTERM)

    handled = [each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if callable(signal.getsignal(each))]
    handlers = {number: signal.signal(number, pass_on) for number in handled}
    try:
        yield lambda: bool(received) and time.monotonic() - received[0][1] > _GRACE_S
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        raise SystemExit(128 + received[0][0])
