"""`testbed import mininet` and `testbed cli`."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from testbed.cli import importing, options
from testbed.cli.importing import Force, Hosts, Output
from testbed.cli.live import DEFAULT, NameOption
from testbed.errors import InputError

commands = typer.Typer()


@commands.command()
def cli(name: NameOption = DEFAULT) -> None:
    """Open Mininet's prompt on a live fabric."""
    from testbed.experiment.live.mininet_client import open_prompt

    if os.isatty(2):
        print("... starting Mininet's prompt", file=sys.stderr)
    raise typer.Exit(open_prompt(name))


@importing.formats.command("mininet")
def import_topo(
    output: Output,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="As for mn --custom.", readable=False)] = None,
    topo: Annotated[str | None, typer.Option(metavar="NAME,ARG...", help="As for mn: tree,depth=2,fanout=3.")] = None,
    hosts: Hosts = None,
    force: Force = False,
) -> None:
    """Mininet: a Python file with a Topo, or one of Mininet's own topologies.

    The file is run: on this machine if Debian's Mininet is installed, and otherwise in the guest.
    """
    from testbed.importers.mininet import read

    if not (file or topo):
        raise InputError("give a file, or one of Mininet's own topologies, as in --topo tree,depth=2,fanout=3")
    importing.convert_and_write(partial(read, file, topo, options.read_topo), output, hosts, None, None, force)
