"""Each machine's progress and outcome, from Ansible's events."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

# Ansible starts even the steps that it will skip, so a step is announced only once it has run this long, or ended.
_SURELY_RUNNING_S = 2
_BOOKKEEPING = ("set_fact", "fail")
_LAST_LINES = 12
_ADVICE = {
    "Missing sudo password": "sudo wants a password. Next: run the same command with --ask-password",
    "password is required": "sudo wants a password. Next: run the same command with --ask-password",
    "Incorrect sudo password": "sudo did not take the password.",
    "sudo: not found": "It has no sudo. Next: log in as root, with ansible_user=root in the inventory",
    "sudo: command not found": "It has no sudo. Next: log in as root, with ansible_user=root in the inventory",
    "Permission denied (": "It did not take your SSH key. Next: ssh-copy-id, or set ansible_user in the inventory",
    "Host key verification failed": "Its SSH host key is not the known one. If it was reinstalled, next: ssh-keygen -R",
}


@dataclass
class Machine:
    name: str
    state: Literal["working", "ready", "not ready", "unreachable"] = "working"
    step: str = "waiting"
    changes: int = 0
    trouble: str = ""


class Machines:
    def __init__(self, names: Iterable[str], announce: Callable[[Machine], None]) -> None:
        self.by_name = {name: Machine(name) for name in names}
        self._announce = announce
        self._unannounced: dict[str, tuple[str, float]] = {}

    def on_event(self, event: dict[str, Any]) -> None:
        kind, data = event.get("event"), event.get("event_data", {})
        if not (machine := self.by_name.get(data.get("host"))):
            return
        action = data.get("task_action", "").rpartition(".")[2]
        if kind == "runner_on_start" and action not in _BOOKKEEPING:
            self._unannounced[machine.name] = data["task"], time.monotonic()
        elif kind == "runner_on_skipped":
            self._unannounced.pop(machine.name, None)
        elif kind == "runner_on_ok":
            self._show_step(machine)
            machine.changes += bool(data["res"].get("changed"))
            if "testbed_ready" in data["res"].get("ansible_facts", {}):
                machine.state = "ready"
                self._announce(machine)
        elif kind in ("runner_on_failed", "runner_on_unreachable"):
            self._unannounced.pop(machine.name, None)
            machine.state = "not ready" if kind == "runner_on_failed" else "unreachable"
            machine.trouble = data["res"]["msg"] if action == "fail" else _explain(data["task"], data["res"])
            self._announce(machine)

    def show_long_steps(self) -> None:
        for name, (_, began) in list(self._unannounced.items()):
            if time.monotonic() - began > _SURELY_RUNNING_S:
                self._show_step(self.by_name[name])

    def _show_step(self, machine: Machine) -> None:
        if started := self._unannounced.pop(machine.name, None):
            machine.step = started[0]
            self._announce(machine)


def _explain(step: str, result: dict[str, Any]) -> str:
    result = next((item for item in result.get("results", []) if item.get("failed")), result)
    printed = [result.get(key) or "" for key in ("stdout", "module_stdout", "stderr", "module_stderr")]
    lines = _useful_lines("\n".join(printed)) or _useful_lines(str(result.get("msg", "")))
    advice = [text for sign, text in _ADVICE.items() if any(sign in line for line in lines)]
    return "\n".join([f'The step "{step}" failed.', *lines[-_LAST_LINES:], *advice[:1]])


def _useful_lines(text: str) -> list[str]:
    """Leaves out what Ansible and ssh add, and the kit's own progress lines."""
    lines = (line.removeprefix("Task failed: ").rstrip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith(("Shared connection to", "... "))]
