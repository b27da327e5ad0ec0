"""The commands of a live fabric."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from testbed.cli import options, terminal
from testbed.cli.options import (
    EngineName,
    EngineOption,
    FolderOption,
    ForceOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
)
from testbed.errors import InputError
from testbed.experiment.live import client, requests
from testbed.scenario.values.wording import engine_in

DEFAULT = "default"
NameOption = Annotated[
    str, typer.Option("--name", "-n", metavar="NAME", envvar="TESTBED_FABRIC", help="Which fabric, if several are up.")
]
HostArgument = Annotated[str, typer.Argument(metavar="HOST")]
UserOption = Annotated[str, typer.Option("--user", "-u", metavar="USER", help="Such as nobody.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CaptureOption = Annotated[
    list[str] | None,
    typer.Option(metavar="PORT", help="Write what it sends to capture.pcapng: leaf2:h4, or a pattern such as '*:h4'."),
]


def with_capture(changes: list[str] | None, ports: list[str] | None) -> list[str] | None:
    return [*(changes or []), f"capture={json.dumps(ports)}"] if ports else changes


def up(
    scenario: ScenarioArgument,
    output: FolderOption = None,
    seed: SeedOption = None,
    changes: SetOption = None,
    engine: EngineOption = EngineName.auto,
    force: ForceOption = False,
    capture: CaptureOption = None,
    name: NameOption = DEFAULT,
) -> None:
    """Bring a scenario's fabric up, with its faults but without its traffic, and leave it up."""
    loaded = options.load(scenario, seed, with_capture(changes, capture))
    from testbed.experiment.live import lifetime

    lifetime.up(name, loaded, output, engine, force, terminal.progress)
    about = client.call(name, requests.GetStatus())
    which = "" if name == DEFAULT else f" --name {name}"
    print(f"{_describe(about)}\nNext: testbed exec{which} {about.hosts[0]} -- ibv_devinfo")


def execute(
    host: HostArgument,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    user: UserOption = "root",
    variables: Annotated[list[str] | None, typer.Option("--env", "-e", metavar="NAME=VALUE")] = None,
    name: NameOption = DEFAULT,
) -> None:
    """Run a command on a host, and return its exit status. The arguments arrive as typed."""
    if not (command := command[1:] if command[0] == "--" else command):
        raise InputError("there is nothing to run. Write it like: testbed exec h1 -- ibv_devinfo")
    if incomplete := [variable for variable in variables or [] if "=" not in variable]:
        raise InputError(f"--env {incomplete[0]}: write it as NAME=VALUE")
    environment = dict(variable.split("=", 1) for variable in variables or [])
    raise typer.Exit(client.execute(name, {"host": host, "run": command, "user": user, "env": environment}, False))


def shell(host: HostArgument, user: UserOption = "root", name: NameOption = DEFAULT) -> None:
    """Open a shell on a host."""
    environment = {"TERM": os.environ.get("TERM", "dumb"), "PS1": r"\h:\W\$ "}
    command = {"host": host, "run": ["bash", "--norc"], "user": user, "env": environment}
    raise typer.Exit(client.execute(name, command, on_terminal=os.isatty(0)))


def inject(
    keys: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...", help="As in port=leaf2:h4 loss=1%.")],
    name: NameOption = DEFAULT,
) -> None:
    """Add a fault to a live fabric. Its start and end count from now."""
    fault: dict[str, Any] = {}
    for key, value in (options.parse_change(setting, "inject") for setting in keys):
        outer, dot, inner = key.partition(".")
        so_far = fault[outer] if isinstance(fault.get(outer), dict) else {}
        fault[outer] = so_far | {inner: value} if dot else value
    if isinstance(fault.get("program"), str):
        fault["program"] = str(Path(fault["program"]).absolute())
    number = client.call(name, requests.Inject(fault))
    print(f"Fault {number} is on. `testbed clear {number}` ends it.")


def clear(
    fault: Annotated[int | None, typer.Argument(metavar="[NUMBER]", help="From `testbed show faults`.")] = None,
    name: NameOption = DEFAULT,
) -> None:
    """End one fault of a live fabric, or all of them."""
    client.call(name, requests.Clear(fault))


def status(as_json: JsonOption = False) -> None:
    """List the fabrics that are up."""
    fabrics = client.statuses()
    print(
        json.dumps(fabrics, indent=1, default=vars)
        if as_json
        else "\n".join(map(_describe, fabrics)) or "No fabric is up."
    )


def down(name: NameOption = DEFAULT) -> None:
    """Take a live fabric down, and write its result."""
    if (reply := client.down(name)) is None:
        print(f"The fabric {name!r} is not up.")
        return
    for warning in reply.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"The fabric {name!r} is down." + (f" The run is in {reply.folder}" if reply.folder else ""))


def _describe(about: requests.Status | requests.Busy) -> str:
    if isinstance(about, requests.Busy):
        return f"{about.name} is starting, or busy"
    if about.broken_by:
        return f"{about.name} is broken: {about.broken_by}\nNext: testbed down"
    hosts, running = (" ".join(names) or "nothing" for names in (about.hosts, about.running))
    return (
        f"{about.name} is up: {about.scenario} on the {engine_in(vars(about))}, at {about.time_us:,.0f} us\n"
        f"  hosts    {hosts}\n  running  {running}\n  folder   {about.folder}"
    )
