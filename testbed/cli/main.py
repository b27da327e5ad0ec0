"""The `testbed` command. Each part imports what it needs late, so that `exec` and refusals are quick."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated

import typer

import testbed
from testbed.cli import (
    authoring,
    bakeoff,
    cache,
    exporting,
    image,
    importing,
    lab,
    live,
    mininet,
    models,
    options,
    plan,
    provision,
    reporting,
    show,
    sweep,
    terminal,
    tune,
)
from testbed.cli.options import (
    EngineName,
    EngineOption,
    FolderOption,
    ForceOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
)
from testbed.errors import MachineError, TestbedError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(testbed.__version__)
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Real RDMA traffic on an eBPF fabric with PFC, ECN and DCQCN.

    Exit status: 0 as expected; 1 the run failed or is not valid; 2 bad input; 3 the machine lacks something.
    """


@app.command()
def run(
    scenario: ScenarioArgument,
    output: FolderOption = None,
    seed: SeedOption = None,
    changes: SetOption = None,
    engine: EngineOption = EngineName.auto,
    force: ForceOption = False,
    capture: live.CaptureOption = None,
) -> None:
    """Run a scenario, and check its expectations."""
    loaded = options.load(scenario, seed, live.with_capture(changes, capture))
    with terminal.progress() as say:
        result = testbed.run(loaded, output, engine=engine, overwrite=force, progress=say)
    raise typer.Exit(_show(result))


@app.command()
def trace(
    scenario: ScenarioArgument,
    output: FolderOption = None,
    seed: SeedOption = None,
    changes: SetOption = None,
    engine: EngineOption = EngineName.auto,
    force: ForceOption = False,
) -> None:
    """Run a scenario, and show rxe's NAKs, timeouts and retransmissions as they happen."""
    loaded = options.load(scenario, seed, changes)
    from testbed.experiment.measuring.recorder import TraceEvent
    from testbed.experiment.run import Run

    def tell(event: TraceEvent) -> None:
        print(
            f"{event.time_us:12.3f} us  {event.host:<6} QP {event.qpn:<5} {event.kind:<10} PSN {event.psn}", flush=True
        )

    with terminal.progress(animated=False) as say:
        result = Run(loaded, engine, lambda text: None if text.startswith("running") else say(text), tell).execute(
            output, force
        )
    raise typer.Exit(_show(result))


@app.command()
def validate(
    scenario: ScenarioArgument,
    changes: SetOption = None,
    spell_out: Annotated[bool, typer.Option("--resolved", help="Print it with every default spelled out.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 if there is a warning.")] = False,
) -> None:
    """Check a scenario without running it, and warn of mistakes in its settings."""
    from testbed.scenario import loading, yaml_source

    loaded = options.load(scenario, None, changes, in_full=True)
    status = int(strict and bool(loaded.warnings))
    if spell_out:
        print(yaml_source.dump(loaded.to_dict()), end="")
        raise typer.Exit(status)
    resolved = loading.resolved(loaded)
    counts = {
        "hosts": len(resolved.graph.hosts),
        "switches": len(resolved.graph.switches),
        "flows": len(resolved.traffic.flows),
        "commands": len(resolved.traffic.commands),
        "faults": len(resolved.document.faults),
        "expectations": len(resolved.document.expect),
    }
    counts |= {"warnings": len(loaded.warnings)} if loaded.warnings else {}
    print(f"{scenario} is valid. " + ", ".join(f"{thing}: {count}" for thing, count in counts.items()))
    raise typer.Exit(status)


@app.command("list")
def list_bundled() -> None:
    """List the bundled scenarios."""
    from testbed.scenario import loading, yaml_source

    for name, path in loading.bundled().items():
        print(f"{name:<26} {yaml_source.read(path).data['description']}")


@app.command()
def doctor(engine: EngineOption = EngineName.auto) -> None:
    """Try a real transfer on each engine, and say what is missing."""
    from testbed.cli.doctor import examine

    raise typer.Exit(0 if examine(terminal.console(), engine) else MachineError.exit_status)


@app.command()
def setup() -> None:
    """Build the guest image now, rather than on first use."""
    from testbed.engines.guest import snapshots
    from testbed.paths import cache_folder

    with terminal.progress() as say:
        snapshots.prepare(say)
    print(f"The guest is ready in {cache_folder()}")


@app.command()
def demo(engine: EngineOption = EngineName.auto) -> None:
    """Run a 3:1 incast through a small buffer, without PFC and with it."""
    from testbed.cli.demo import present

    raise typer.Exit(0 if present(terminal.console(), engine) else 1)


for _command in (live.up, live.shell, live.inject, live.clear, live.status, live.down):
    app.command()(_command)
# What follows the host is the command's, even without `--`.
app.command("exec", context_settings={"allow_interspersed_args": False})(live.execute)
for _module in (
    show,
    reporting,
    authoring,
    models,
    importing,
    exporting,
    mininet,
    plan,
    sweep,
    tune,
    bakeoff,
    cache,
    image,
    lab,
    provision,
):
    app.add_typer(_module.commands)


def _show(result: "testbed.Result") -> int:
    from testbed.cli import summary

    summary.show(terminal.console(), result)
    return 0 if result.passed else 1


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, as Ctrl-C does
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' names must not break an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    # Looking for garbage among the modules and schemas, as they load and at exit, is a quarter of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="testbed")
    except TestbedError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
