"""The commands that read stored runs: `report`, `compare` and `export`."""

import dataclasses
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import testbed
from testbed.cli import terminal
from testbed.cli.live import JsonOption
from testbed.errors import InputError

if TYPE_CHECKING:
    from testbed.results.comparison import Comparison

commands = typer.Typer()

RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
ReplaceOption = Annotated[bool, typer.Option("--force", help="Replace what -o names.")]
_MOST_ROWS, _LONGEST_SETTING = 30, 160


@commands.command()
def report(
    folder: RunArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: DIR/report.html")
    ] = None,
    force: ReplaceOption = False,
) -> None:
    """Make a run's HTML report again. Every run makes one by itself."""
    from testbed.results.report import run_page

    _refuse_to_replace(output, force)
    print(f"The report is {_write(output or folder / 'report.html', run_page.render(testbed.Result(folder)))}")


@commands.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR DIR...", help="Run folders. The first is the base.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The page. Default: a new one in runs/.")
    ] = None,
    as_json: JsonOption = False,
    force: ReplaceOption = False,
) -> None:
    """Show runs side by side with the settings that differ, here and as a page."""
    from testbed.results import comparison
    from testbed.results.report import compare_page

    _refuse_to_replace(output, force)
    results = [testbed.Result(folder) for folder in folders]
    compared = comparison.compare(results)
    if as_json:
        print(json.dumps(dataclasses.asdict(compared), indent=1))
    else:
        _print_comparison(compared)
    if output or not as_json:
        written = _write(output or _new_page(), compare_page.render(results, compared))
        print(f"The page is {written}", file=sys.stderr if as_json else sys.stdout)


@commands.command()
def export(
    folder: RunArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: DIR/csv")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the tables of an earlier export.")] = False,
) -> None:
    """Write a run's flows, ports, queues and other results as CSV. Its series are CSV already."""
    from testbed.results import tables

    result, target = testbed.Result(folder), output or folder / "csv"
    for table in tables.TABLES:
        _refuse_to_replace(target / f"{table}.csv", force)
    try:
        written = tables.export(result.data, folder, target)
    except OSError as error:
        raise InputError(f"cannot write to {target}: {error.strerror}. Choose another folder with -o") from None
    print(f"Wrote {', '.join(path.name for path in written)} in {target}\nThe time series are in {folder / 'series'}")


def _print_comparison(compared: "Comparison") -> None:
    from testbed.results import comparison, headline

    def setting(_: Any, value: Any) -> str:
        text = comparison.setting_shown(value)
        return text if len(text) <= _LONGEST_SETTING else f"{text[:_LONGEST_SETTING]}..."

    def figure(first: Any, value: Any) -> str:
        return headline.shown(value) + (f" ({change})" if (change := comparison.change(first, value)) else "")

    sections: list[tuple[str, comparison.Rows, Callable[[Any, Any], str]]] = [
        ("settings that differ", compared.settings, setting),
        ("figures", compared.figures, figure),
        ("flows' completion (us)", compared.flows, figure),
        ("findings", compared.findings, lambda _, count: headline.shown(count)),
    ]
    out = terminal.console()
    if not compared.settings:
        out.print("No setting differs.\n")
    for title, rows, cell in (section for section in sections if section[1]):
        shown = [
            {f"{title} ": label}
            | {run: cell(values[0], value) for run, value in zip(compared.runs, values, strict=True)}
            for label, values in list(rows.items())[:_MOST_ROWS]
        ]
        out.print(terminal.table(shown))
        out.print(f"and {len(rows) - _MOST_ROWS} more: see --json\n" * (len(rows) > _MOST_ROWS), style="dim")


def _refuse_to_replace(path: Path | None, force: bool) -> None:
    from testbed.results.folder import refuse_to_damage

    if path is None:
        return
    refuse_to_damage(path)
    if os.path.isdir(path):  # noqa: PTH112 - Path's own raises on a name that is too long
        raise InputError(f"{path} is a folder. Give the name of a file with -o")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists. Choose another with -o, or replace it with --force")


def _new_page() -> Path:
    stem = f"runs/compare-{time.strftime('%Y%m%d-%H%M%S')}"
    candidates = (Path(f"{stem}.html" if n == 1 else f"{stem}-{n}.html") for n in itertools.count(1))
    return next(path for path in candidates if not path.exists())


def _write(path: Path, page: str) -> Path:
    from testbed.system.files import write_whole

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, page)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another file with -o") from None
    return path
