"""The arguments that several commands take."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import testbed
from testbed.cli import completion, terminal
from testbed.errors import InputError
from testbed.scenario.mininet import Topo, TopoRecipe
from testbed.system.enums import StrEnum


class EngineName(StrEnum):
    auto = "auto"
    guest = "guest"
    native = "native"


ScenarioArgument = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO", help="A file, or a name from `testbed list`.", autocompletion=completion.scenarios
    ),
]
FolderOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="DIR", help="The run folder. Default: a new one in runs/.")
]
SeedOption = Annotated[int | None, typer.Option(metavar="N", help="Seeds losses, marks and ECMP.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a key, as in switch.pfc=false.", autocompletion=completion.settings
    ),
]
EngineOption = Annotated[EngineName, typer.Option(help="auto is the guest wherever QEMU is installed.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace an earlier run in the folder.")]


def load(source: str, seed: int | None, settings: list[str] | None, in_full: bool = False) -> "testbed.Scenario":
    """Without `in_full`, mistakes are only counted, as a run shows what they do. It may miss a deadlock by luck."""
    from testbed.scenario.loading import load_beside
    from testbed.scenario.values.wording import counted

    loaded = load_beside(Path(), source, seed, dict(map(parse_change, settings or [])), read_topo)
    unsaid = [] if in_full else [str(each) for each in loaded.mistakes if each.kind != "deadlock"]
    warnings = [each for each in loaded.warnings if each not in unsaid]
    warnings += [f"`testbed validate` finds {counted(len(unsaid), 'mistake')} in the settings."] if unsaid else []
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    return loaded


def read_topo(source: TopoRecipe | Topo) -> Any:
    """With its progress shown, as the first use may have to build the guest."""
    from testbed.engines.mininet import reader

    with terminal.progress(animated=False) as say:
        return reader.read(source, say)


def parse_change(setting: str, option: str = "--set") -> tuple[str, Any]:
    from testbed.scenario import yaml_source

    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{option} {setting}: write it as KEY=VALUE")
    try:
        return key.strip(), yaml_source.parse_value(text)
    except ValueError as error:
        raise InputError(f"{option} {key}: {error}") from None
