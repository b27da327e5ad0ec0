"""`testbed show`: the counters of a live fabric, or of a stored run."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli import layouts, terminal
from testbed.cli.live import DEFAULT, JsonOption, NameOption
from testbed.errors import InputError, TestbedError
from testbed.experiment.live import client, requests, sockets
from testbed.results import spreadsheet, views

commands = typer.Typer()

_GOING_DOWN_S = 30


@commands.command()
def show(
    topic: Annotated[
        str, typer.Argument(metavar="[TOPIC]", help=", ".join(views.VIEWS), autocompletion=lambda: list(views.VIEWS))
    ] = "ports",
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="A stored run, not the live fabric.")] = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Go on until Ctrl-C, or until the fabric is down.")] = False,
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="Between the readings of --watch.")] = 1,
    name: NameOption = DEFAULT,
) -> None:
    """Show the counters of a live fabric, or of a stored run."""
    view = views.named(topic)
    if as_csv and (as_json or watch):
        raise InputError("--csv goes with neither --json nor --watch")
    if not 0.1 <= interval <= 3600:
        raise InputError(f"--interval {interval:g}: it must be from 0.1 to 3600 seconds")
    if folder:
        from testbed.results import stored

        data = testbed.Result(folder).data
        with stored.trusting(folder):
            _print(topic, view(data), as_json, as_csv)
        if watch:
            print("This run is over, so there is no more to watch.", file=sys.stderr)
    elif watch:
        with suppress(KeyboardInterrupt):
            _watch(topic, name, interval, as_json)
    else:
        _print(topic, view(client.call(name, requests.Read())), as_json, as_csv)


def _print(topic: str, rows: list[views.Row], as_json: bool, as_csv: bool) -> None:
    if as_json:
        print(json.dumps(rows, indent=1))
    elif as_csv:
        spreadsheet.write(sys.stdout, rows)
    else:
        terminal.console().print(layouts.laid_out(topic, rows))


def _watch(topic: str, name: str, interval: float, as_json: bool) -> None:
    out = terminal.console()
    for reading in _readings(name, interval):
        rows = views.named(topic)(reading)
        if as_json:
            print(json.dumps(rows), flush=True)
            continue
        with out:  # all at once, so that the screen does not flicker
            out.clear()
            out.print(f"{name} at {reading['duration_us']:,.0f} us, every {interval:g} s\n", style="bold")
            out.print(layouts.laid_out(topic, rows))
            out.print()
    print(f"The fabric {name!r} is down.", file=sys.stderr)


def _readings(name: str, interval: float) -> Iterator[views.Row]:
    yield client.call(name, requests.Read())
    while True:
        time.sleep(interval)
        try:
            yield client.call(name, requests.Read())
        except TestbedError:
            # A keeper that is going down drops its clients just before its name goes.
            for _ in range(_GOING_DOWN_S * 10):
                if name not in sockets.names():
                    return
                time.sleep(0.1)
            raise
