"""`testbed image`: move a built guest image between machines, and choose its packages."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

import typer

from testbed.cli import terminal
from testbed.errors import InputError, MachineError
from testbed.paths import cache_folder
from testbed.system import files

commands = typer.Typer()
_subcommands = typer.Typer(no_args_is_help=True, help="Export or import the guest image, or lock newer packages.")
commands.add_typer(_subcommands, name="image")

_FileArgument = Annotated[Path, typer.Argument(metavar="FILE")]
_ForceOption = Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")]


@_subcommands.command()
def key() -> None:
    """Print a name for the image that this kit needs, as a CI cache's key. It builds nothing."""
    from testbed.engines.guest import image_file

    print(image_file.key())


@_subcommands.command()
def export(file: _FileArgument, force: _ForceOption = False) -> None:
    """Write the image, the compiled programs and the built layers to FILE, and print its SHA-256."""
    from testbed.engines.guest import image_file

    with _writing(file, force) as into, terminal.progress() as say:
        sha256 = image_file.export(into, say)
    print(f"{sha256}  {file}")  # as sha256sum writes it


@_subcommands.command("import")
def load(
    file: _FileArgument,
    sha256: Annotated[str | None, typer.Option(metavar="HEX", help="Refuse a file with another hash.")] = None,
) -> None:
    """Put an exported image into the cache. Runs then need no network."""
    from testbed.engines.guest import image_file

    if sha256 is not None and not re.fullmatch("[0-9a-f]{64}", sha256 := sha256.strip().lower()):
        raise InputError(f"--sha256 is {sha256!r}; it must be the 64 hexadecimal digits that the export printed")
    try:
        if file.exists() and not file.is_file():
            raise InputError(f"{file} is not a file")
        with terminal.progress() as say:
            image_file.load(file, sha256, say)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    print(f"The image is in {cache_folder()}. Next: testbed demo")


@_subcommands.command("lock")
def write_lock(file: _FileArgument, force: _ForceOption = False) -> None:
    """Write the mirror's newest kernel and packages to FILE, for TESTBED_IMAGE_LOCK to name."""
    from testbed.engines.guest.building import architectures, lock, supply

    with _writing(file, force) as into, terminal.progress() as say, tempfile.TemporaryDirectory() as folder:
        (work := Path(folder, "lock")).mkdir()
        newest = supply.newest(architectures.guest(), work, say)
        into.write(newest.text().encode())
        differing = lock.differences(newest.versions(), newest.architecture)
    for name, versions in differing.items():
        print(name, versions)
    print(f"Wrote {file}. Packages that differ from the tested set: {len(differing)}")


@contextmanager
def _writing(file: Path, force: bool) -> Iterator[IO[bytes]]:
    """The file appears complete or not at all."""
    try:
        if file.exists() and not (force and file.is_file()):
            raise InputError(f"{file} exists. Next: give another name{', or add --force' * file.is_file()}")
        partial = file.with_name(f".{os.getpid()}.partial")
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as into:
                yield into
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        kind = MachineError if files.is_disk_full(error) else InputError
        raise kind(f"cannot write {file}: {error.strerror}") from None
