"""`testbed config`: a scenario's settings, in the format of a real switch or NIC."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from testbed.cli import new_files, options
from testbed.cli.options import ScenarioArgument, SetOption
from testbed.errors import InputError
from testbed.system.enums import StrEnum

commands = typer.Typer()


class FormatName(StrEnum):
    sonic = "sonic"
    nvue = "nvue"
    eos = "eos"
    mlnx = "mlnx"


@commands.command()
def config(
    scenario: ScenarioArgument,
    kind: Annotated[FormatName, typer.Option("--for", help="mlnx is for the hosts, and the others for the switches.")],
    nodes: Annotated[list[str] | None, typer.Option("--node", metavar="NAME", help="Only this switch or host.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write a file for each, instead of printing.")
    ] = None,
    changes: SetOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write a scenario's settings for real switches or NICs, and list what the format cannot hold."""
    from testbed import exporters
    from testbed.scenario import loading
    from testbed.scenario.values.wording import first_few

    exported = exporters.export(loading.resolved(options.load(scenario, None, changes)), kind, nodes)
    if output is None:
        print(exporters.joined(kind, exported.texts), end="")
    else:
        files = {output / f"{name}{exporters.FORMATS[kind].suffix}": text for name, text in exported.texts.items()}
        if os.path.lexists(output) and not os.path.isdir(output):  # noqa: PTH112  Path.is_dir raises on a long name
            raise InputError(f"{output} is not a folder. -o names the folder for the files, one for each node")
        for path in files:
            new_files.check_free(path, force, "or replace it with --force")
        new_files.write_files(files, force)
        print(f"Wrote {first_few(files)}.")
    if exported.not_held:
        print(f"What {kind} cannot hold:", *exported.not_held, sep="\n- ", file=sys.stderr)
