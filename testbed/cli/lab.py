"""`testbed lab`: the course."""

import secrets
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from testbed.cli import terminal
from testbed.cli.options import EngineName, EngineOption
from testbed.scenario.values.wording import blanked

if TYPE_CHECKING:
    from testbed.labs.lab import Lab
    from testbed.labs.verdict import Point

commands = typer.Typer()
_course = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="A course of labs that checks itself.")
commands.add_typer(_course, name="lab")

LabArgument = Annotated[
    str, typer.Argument(metavar="LAB", help="A name or number from `testbed lab list`, or a lab's folder.")
]
LabsOption = Annotated[
    Path | None, typer.Option("--labs", metavar="DIR", envvar="TESTBED_LABS", help="An instructor's own labs.")
]


@_course.command("list")
def list_labs(own: LabsOption = None) -> None:
    """List the labs."""
    from testbed.labs.lab import Lab, folders

    titles = {name: Lab(folder).definition.title for name, folder in folders(own).items()}
    for name, title in titles.items():
        print(_safe(f"{name:<{max(map(len, titles))}}  {title}"))


@_course.command()
def start(
    name: LabArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="A new folder. Default: the lab's name.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=2**63 - 1, help="Chooses a hidden fault. Default: at random.")
    ] = None,
    own: LabsOption = None,
    engine: EngineOption = EngineName.auto,
) -> None:
    """Make a folder with a lab's handout and files. It never overwrites anything."""
    from testbed.labs import starting
    from testbed.labs.lab import HANDOUT

    lab = _find(name, own)
    folder = output or Path(lab.name)
    with terminal.progress() as say:
        starting.start(lab, folder, secrets.randbelow(10**6) if seed is None else seed, engine, say)
    where = "" if lab.is_bundled else f" --labs {shlex.quote(str(lab.folder))}"
    print(f"{lab.name}: {lab.definition.title}")
    print(f"Next: cd {shlex.quote(str(folder))}, read {HANDOUT}, and check your work with: testbed lab check{where}")


@_course.command()
def check(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="What `lab start` made.")] = Path(),
    only_answers: Annotated[bool, typer.Option("--answers", help="Check answers.yaml alone, with no run.")] = False,
    own: LabsOption = None,
    engine: EngineOption = EngineName.auto,
) -> None:
    """Run your work, and say what is still wrong. Exits with 1 until nothing is."""
    from testbed.labs import answers, tasks
    from testbed.labs.lab import ANSWERS, named

    lab, out = named(answers.lab_of(folder), own), terminal.console()
    out.print(Text.assemble((lab.name, "bold"), f": {lab.definition.title}"))
    answered = answers.mark(lab, folder)
    points = list(answered.points)
    _show(out, ANSWERS, answered.points, answered.notes)
    for task in [] if only_answers else lab.definition.tasks:
        with terminal.progress() as say:
            done = tasks.check(lab, task, folder, tasks.runner(folder / "runs", engine, say))
        _show(out, f"Task {done.name}" + (f" (the run is in {done.run})" if done.run else ""), done.points, done.notes)
        points += done.points
    out.print()
    if left := sum(not point.ok for point in points):
        out.print(Text.assemble(("Not yet", "bold red"), f": {left} of {len(points)} still to do."))
        raise typer.Exit(1)
    out.print("The answers pass. The tasks were not checked." if only_answers else "Passed.", style="bold green")


@_course.command()
def grade(
    name: LabArgument,
    submissions: Annotated[Path, typer.Argument(metavar="DIR", help="It has a folder for each student.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("grades.csv"),
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, max=86400, help="For each submission.")] = 300,
    own: LabsOption = None,
    engine: EngineOption = EngineName.auto,
) -> None:
    """Check a folder of submissions, and write a CSV file with a row and its reasons for each."""
    from testbed.labs import grading

    lab = _find(name, own)
    with terminal.progress() as say:
        rows = grading.grade(lab, submissions, output, engine=engine, overwrite=force, timeout_s=timeout, say=say)
    print(f"{rows['passed']} passed, {rows['failed']} failed and {rows['error']} could not be checked. See {output}")


def _find(name: str, own: Path | None) -> "Lab":
    from testbed.labs.lab import DEFINITION, folders, named, opened

    # A name that the course knows comes first: a folder of that name may be a student's, with any lab.yaml in it.
    is_path = "/" in name or name == "." or (name not in folders(own) and not name.isdecimal())
    return opened(Path(name)) if is_path and Path(name, DEFINITION).is_file() else named(name.rstrip("/"), own)


def _show(out: Console, heading: str, points: "list[Point]", notes: list[str]) -> None:
    if not points:
        return
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True, min_width=7)
    grid.add_column(overflow="fold")
    for point in points:
        label = Text("ok", "green") if point.ok else Text("NOT YET", "bold red")
        grid.add_row(label, Text.assemble(_safe(str(point)), (f"\n{point.hint.strip()}" if point.hint else "", "cyan")))
    for note in notes:
        grid.add_row(Text("note", "yellow"), _safe(note))
    out.print()
    out.print(heading, style="bold")
    out.print(grid)


def _safe(text: str) -> str:
    return blanked(text, spared="\n")
