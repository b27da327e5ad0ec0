"""`testbed sweep`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from testbed.cli import options, terminal
from testbed.cli.live import JsonOption
from testbed.cli.options import EngineName, EngineOption, ScenarioArgument, SetOption
from testbed.errors import MachineError

if TYPE_CHECKING:
    from testbed.studies.sweep.job import FailedRun
    from testbed.studies.sweep.plan import Plan
    from testbed.studies.sweep.table import Table

commands = typer.Typer()

_USUAL = (
    "mean_goodput_gbps",
    "mean_fct_us",
    "flows_unfinished",
    "buffer_drops",
    "retransmitted_packets",
    "pause_frames",
)
_MOST_COLUMNS, _MOST_ROWS, _MOST_PROBLEMS = 4, 100, 5


@commands.command()
def sweep(
    scenario: ScenarioArgument,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,...", help="Try each value. Several make a grid.")
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="N", help="Repeat each point: 5 for seeds 1 to 5, or 11-20, or 3,7.")
    ] = None,
    changes: SetOption = None,
    measure: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="A column: p99_fct_us, or a path such as flows.a.naks.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The sweep's folder. Default: one in runs/.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Runs at once. Default: one a core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    engine: EngineOption = EngineName.auto,
    as_json: JsonOption = False,
) -> None:
    """Run a grid of settings and seeds, for one table and a page of plots. The same command resumes it."""
    from testbed.engines import choice
    from testbed.results.report.page import require_libraries
    from testbed.studies.sweep import folder as folders
    from testbed.studies.sweep import grid, page, table
    from testbed.studies.sweep.plan import Plan
    from testbed.system import cache, files, processes

    fixed = dict(map(options.parse_change, changes or []))
    wanted = grid.Grid(fixed, grid.parse_varied(vary or []), None if seeds is None else grid.parse_seeds(seeds))
    processes.silence_deadline_s()  # these two refuse a bad environment variable once, and not in every run
    cache.limit()
    require_libraries()
    chosen = (choice.choose if scheduler is None else choice.choose_portable)(engine.value).name
    with terminal.progress() as say:
        plan = Plan(scenario, wanted, chosen, list(dict.fromkeys(measure or [])), say)
    for warning in sorted(plan.warnings)[:_MOST_PROBLEMS]:
        print(f"warning: {warning}", file=sys.stderr)
    with folders.claim(output, plan) as folder, _resumable(folder):
        with terminal.progress() as say:
            failures = _carry_out(plan, folder, jobs, scheduler, say)
        gathered = table.gather(plan, folder, failures)
        table.write(gathered, folder)
        files.write_whole(folder / "sweep.html", page.render(gathered, plan.measured))
    if as_json:
        print(json.dumps(gathered, indent=1))
    else:
        _show(gathered, plan.measured, folder)
    unpassed = any(run["problems"] for run in gathered["runs"])
    raise typer.Exit(max([int(unpassed), *(failure.exit_status for failure in failures.values())]))


def _carry_out(
    plan: "Plan", folder: Path, jobs: int | None, scheduler: str | None, say: Callable[[str], None]
) -> dict[str, "FailedRun"]:
    from testbed.studies.sweep import cluster, driver
    from testbed.studies.sweep import folder as folders

    trials = [trial for trial in plan.trials if not folders.finished(folder, trial)]
    if done := len(plan.trials) - len(trials):
        print(f"{folder} holds {done:,} of the {len(plan.trials):,} runs already", file=sys.stderr)
    if not trials:
        return {}
    if scheduler is None:
        return driver.carry_out(trials, folder, driver.LocalWorkers(plan, jobs, say), say)
    with cluster.connect(scheduler, plan.engine, jobs) as workers:
        return driver.carry_out(trials, folder, workers, say)


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    from testbed.results.folder import disk_full
    from testbed.system import files

    advice = f"The finished runs are kept in {folder}, and the same command resumes the sweep."
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        print(f"Interrupted. {advice}", file=sys.stderr)
        raise
    except (MachineError, OSError) as error:
        cause = disk_full(folder) if files.is_disk_full(error) else error
        raise MachineError(f"{cause}\n{advice}") from None


def _show(gathered: "Table", measured: list[str], folder: Path) -> None:
    from testbed.results.comparison import setting_shown
    from testbed.studies.sweep import grid, table

    out, points = terminal.console(), gathered["points"]
    usual = [name for name in gathered["measures"] if name.startswith("workloads.")][: _MOST_COLUMNS - 1] + list(_USUAL)
    nonzero = (name for name in usual if name in gathered["measures"] and table.is_ever_nonzero(gathered, name))
    columns = measured or list(nonzero)[:_MOST_COLUMNS]
    sign = "±" if out.encoding.startswith("utf") else "+-"
    rows = [
        {f"{key} ": setting_shown(value) for key, value in point["settings"].items()}
        | {"passed": f"{point['passed']} of {point['runs']}"}
        | {name: table.shown(point["measures"][name], point["runs"], sign) for name in columns}
        for point in points[:_MOST_ROWS]
    ]
    if not out.is_terminal:
        out.width = 1000  # a folded table cannot be searched
    out.print(terminal.table(rows))
    if len(points) > _MOST_ROWS:
        out.print(f"and {len(points) - _MOST_ROWS:,} more points: see table.csv", style="dim")
    if len(gathered["runs"]) > len(points):
        out.print(f"Means of the valid runs {sign} their 95 % confidence intervals.", style="dim")
    troubled = sorted((run for run in gathered["runs"] if run["problems"]), key=lambda run: run["verdict"] == "failed")
    for run in troubled[:_MOST_PROBLEMS]:
        print(f"{run['verdict']}: {grid.describe(run['settings'], run['seed'])}: {run['problems'][0]}")
    if len(troubled) > _MOST_PROBLEMS:
        print(f"and {len(troubled) - _MOST_PROBLEMS:,} more runs did not pass: see runs.csv")
    if any(run["verdict"] == "no result" for run in troubled):
        print("The same command tries only the runs without a result again.")
    print(f"The table is {folder / 'table.csv'}, and the plots are in {folder / 'sweep.html'}")
