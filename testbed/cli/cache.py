"""`testbed cache list` and `testbed cache prune`."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from testbed.cli import terminal
from testbed.cli.live import JsonOption
from testbed.errors import InputError, MachineError
from testbed.paths import cache_folder
from testbed.scenario.values.units import SIZE
from testbed.system import cache, seals

commands = typer.Typer()
_subcommands = typer.Typer(no_args_is_help=True, help="List or prune the cached images and snapshots.")
commands.add_typer(_subcommands, name="cache")


@_subcommands.command("list")
def list_entries(as_json: JsonOption = False) -> None:
    """List what the cache holds, from the last used."""
    most_bytes = cache.limit()
    with _explaining_errors():
        rows = [
            {
                "kind": each.kind,
                "key": each.folder.name,
                "bytes": each.size,
                "last used": time.strftime("%Y-%m-%d %H:%M", time.localtime(each.used_at)),
                "state": _state(each),
            }
            for each in cache.entries()
        ]
        if as_json:
            listed = [{key.replace(" ", "_"): value for key, value in row.items()} for row in rows]
            print(json.dumps({"folder": str(cache_folder()), "limit_bytes": most_bytes, "entries": listed}, indent=1))
            return
        if rows:
            terminal.console().print(terminal.table(rows))
        print(f"{cache_folder()} holds {_size(cache.entries())}. TESTBED_CACHE_LIMIT is {SIZE.rounded(most_bytes)}.")


@_subcommands.command()
def prune(
    size: Annotated[
        str | None, typer.Option("--to", metavar="SIZE", help="Such as 2GB, or 0. Default: TESTBED_CACHE_LIMIT.")
    ] = None,
) -> None:
    """Check every byte, and remove what is damaged, and the least used until the rest fits. What is in use stays."""
    try:
        most_bytes = cache.limit() if size is None else SIZE.parse(size)
    except ValueError as error:
        raise InputError(f"--to: {error}") from None
    with _explaining_errors():
        removed = cache.trim(most_bytes)
        for each in cache.entries():
            if not seals.is_intact(each.folder, read_all=True) and each.folder.exists():
                is_removed = cache.remove(each.folder)
                advice = "" if is_removed else ", and in use. Prune again when its runs have ended"
                print(f"{each.kind}/{each.folder.name} is damaged{advice}")
                removed += [each] * is_removed
        left = cache.entries()
    in_use = " The rest is in use." * (sum(each.size for each in left) > most_bytes)
    print(f"Removed {_size(removed)}. {cache_folder()} holds {_size(left)}.{in_use}")


def _state(entry: cache.Entry) -> str:
    return "damaged" if not seals.is_intact(entry.folder) else "in use" if cache.is_in_use(entry.folder) else "ok"


def _size(entries: list[cache.Entry]) -> str:
    count = "1 entry" if len(entries) == 1 else f"{len(entries)} entries"
    return f"{SIZE.rounded(sum(each.size for each in entries))} in {count}" if entries else "nothing"


@contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MachineError(f"cannot use the cache: {error.filename or cache_folder()}: {error.strerror}") from None
