"""The `testbed import` command, with one subcommand for each format.

An importer is loaded only when its subcommand runs, so that other commands start quickly.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from testbed.cli import new_files
from testbed.errors import InputError
from testbed.system.enums import StrEnum

if TYPE_CHECKING:
    from testbed.importers.draft import Draft

commands = typer.Typer()
formats = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(formats, name="import", help="Make a scenario from another tool's files.")


class StartUnit(StrEnum):
    ps = "ps"
    ns = "ns"
    us = "us"


Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="In any order.", readable=False)]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="SCENARIO", help="The file to write.", readable=False)]
Hosts = Annotated[
    int | None, typer.Option(metavar="N", min=2, help="Keep at most N hosts, with all the paths between them.")
]
Flows = Annotated[int | None, typer.Option(metavar="N", min=1, help="Keep the first N flows, or draw N from a CDF.")]
Scale = Annotated[str | None, typer.Option(metavar="SHARE", help="Multiply sizes and start times, as by 1/100.")]
Topology = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Lay the settings over this containerlab file or scenario."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace the scenario if it exists.")]


@formats.command()
def hpcc(
    files: Files, output: Output, hosts: Hosts = None, flows: Flows = None, scale: Scale = None, force: Force = False
) -> None:
    """HPCC or ns3-rdma: a config, a topology, and flows or a flow-size CDF.

    The files that a config names are found by themselves.
    """
    from testbed.importers.hpcc import read

    convert_and_write(lambda: read(files), output, hosts, flows, scale, force)


@formats.command()
def htsim(
    files: Files,
    output: Output,
    hosts: Hosts = None,
    flows: Flows = None,
    scale: Scale = None,
    start_unit: Annotated[StartUnit | None, typer.Option(help="Of the matrix's start times. Default: us.")] = None,
    force: Force = False,
) -> None:
    """htsim: a .topo file, a connection matrix, or both."""
    from testbed.importers.htsim import read

    convert_and_write(lambda: read(files, start_unit), output, hosts, flows, scale, force)


@formats.command()
def sonic(files: Files, output: Output, topology: Topology = None, hosts: Hosts = None, force: Force = False) -> None:
    """SONiC: the config_db.json of one switch or of several."""
    from testbed.importers import laying
    from testbed.importers.sonic import read

    reader = partial(laying.read, files, "sonic", topology) if topology else partial(read, files)
    convert_and_write(reader, output, hosts, None, None, force)


def _add_devices(name: str, kind: str | None, about: str) -> None:
    @formats.command(name, help=about)
    def _(files: Files, output: Output, topology: Topology = None, hosts: Hosts = None, force: Force = False) -> None:
        from testbed.importers import laying

        convert_and_write(partial(laying.read, files, kind, topology), output, hosts, None, None, force)


_add_devices("nvue", "nvue", "Cumulus Linux: `nv set` commands, or startup.yaml.")
_add_devices("eos", "eos", "Arista EOS: a running-config, or its QoS commands.")
_add_devices("mlnx", "mlnx", "NVIDIA NICs: the output of mlnx_qos, or a script of its commands.")
_add_devices("devices", None, "Any mix of the files that sonic, nvue, eos and mlnx read.")


@formats.command()
def containerlab(files: Files, output: Output, hosts: Hosts = None, force: Force = False) -> None:
    """containerlab: a .clab.yml file."""
    from testbed.importers.containerlab import read

    convert_and_write(lambda: read(files), output, hosts, None, None, force)


def convert_and_write(
    read: Callable[[], "Draft"], output: Path, hosts: int | None, flows: int | None, scale: str | None, force: bool
) -> None:
    from testbed.importers.conversion import convert
    from testbed.importers.fitting import Shrinking

    options = Shrinking(hosts, flows, None if scale is None else _share(scale))
    new_files.check_free(output, force, "or replace it with --force")
    draft = read()
    if output.exists() and any(output.samefile(path) for path in draft.files):
        raise InputError(f"{output} is one of the files to import. Choose another name with -o")
    imported = convert(draft, options)
    written = new_files.write_scenario(output, imported.text, imported.companions, force)
    print("\n".join([*imported.report, "", written]))


def _share(text: str) -> Fraction:
    from testbed.scenario.values.units import parse_share

    try:
        share = Fraction(parse_share(text)).limit_denominator(10**12)
    except ValueError as error:
        raise InputError(f"--scale: {error}") from None
    if not 0 < share <= 1:
        raise InputError(f"--scale: {text} must be above 0 and at most 1. For a hundredth, write 1/100")
    return share
