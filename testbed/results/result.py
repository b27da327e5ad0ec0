"""A finished run."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from testbed.errors import InputError
from testbed.results import expect, migration, stored
from testbed.scenario.values.wording import blanked

if TYPE_CHECKING:
    import pandas

FORMAT = 1
STILL_COMPUTING = "it was still computing at the `limit`"
_SECTIONS = ("valid", "invalid_because", "flows", "ports", "hosts", "findings", "expect")


class Result:
    """The run in a folder. `data` is its result.json, and `result["flows.a.fct_us"]` takes an `expect` path."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        path = self.folder / "result.json"
        try:
            self.data: dict[str, Any] = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. {_why_unfinished(self.folder)}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is damaged or cut short: {error}") from None
        version = self.data.get("format") if isinstance(self.data, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"{path} is format {version}, from a newer testbed. This one reads up to {FORMAT}")
        if version != FORMAT or not all(section in self.data for section in _SECTIONS):
            raise InputError(f"{path} is not a result of this kit")
        with stored.trusting(self.folder):
            self.data = migration.result(self.data, self.folder)

    def __getitem__(self, path: str) -> Any:
        return expect.value_at(self.data, path)

    def frame(self, table: str) -> "pandas.DataFrame":
        """A section such as "flows" or "ports", or a series such as "series/flows", as a pandas DataFrame."""
        from testbed.results import tables

        return tables.frame(self.data, self.folder, table)

    @property
    def problems(self) -> list[str]:
        """Why the run did not pass. `testbed run` exits with 1 if there are any."""
        return [
            *(f"not valid: {reason}" for reason in self.data["invalid_because"]),
            *(f"expected {describe(each)}" for each in self.data["expect"] if not each["ok"]),
            *unfinished(self.data, self.folder),
        ]

    @property
    def passed(self) -> bool:
        return not self.problems


def verdict(result: Result) -> str:
    return "passed" if result.passed else "failed" if result.data["valid"] else "not valid"


def _why_unfinished(folder: Path) -> str:
    try:
        status = json.loads((folder / "run.json").read_bytes())["status"]
    except (OSError, ValueError, LookupError, TypeError):
        return "This is not the folder of a finished run"
    known = {"finished": "The folder is incomplete", "running": "The run has not ended yet, or was killed"}
    return known.get(str(status), f"The run did not finish ({status})")


def unfinished(result: dict[str, Any], folder: Path) -> list[str]:
    flows, commands = (expect.unexcused(result, section) for section in ("flows", "commands"))
    return [
        *(f"flow {flow['name']} did not finish: {flow.get('error', 'it stalled')}" for flow in flows),
        *(explain_command(command, folder) for command in commands),
        *(
            f"workload {workload['name']} did not finish: {STILL_COMPUTING}"
            for workload in expect.unexcused(result, "workloads")
            if workload.get("error") == STILL_COMPUTING  # any other has a flow or a command to blame
        ),
    ]


def explain_command(command: dict[str, Any], folder: Path) -> str:
    lines = [f"command {command['name']} on {command['host']}: {command['error']}"]
    for stream, file in zip(("stdout", "stderr"), command.get("files", []), strict=False):
        if last_words := command[stream].splitlines()[-6:]:
            lines += [f"  the end of {folder / file}:", *(f"    {blanked(line[:200])}" for line in last_words)]
    return "\n".join(lines)


def describe(outcome: dict[str, Any]) -> str:
    """One item of the result's `expect` list, in words."""
    wanted = " ".join(
        f"{key} {_shown(value)}" for key, value in outcome.items() if key not in ("value", "actual", "ok")
    )
    actual = "no such value" if outcome["actual"] is None else _shown(outcome["actual"])
    return f"{outcome['value']} {wanted}; got {actual}"


def _shown(value: Any) -> str:
    if isinstance(value, str) and not value.isprintable():
        return f"...{blanked(value[-200:])}" if len(value) > 200 else blanked(value)
    if isinstance(value, list):
        return f"[{', '.join(dict.fromkeys(map(_shown, value)))}]"
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 0.01 else f"{round(value, 4):.12g}"
    return str(value)
