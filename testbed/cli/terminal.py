"""Printing. Users' text is never read as markup."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

_LOG_INTERVAL_S = 5
_LONG_STEPS = ("running", "building the fabric", "connecting")


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 110
    return made


def table(rows: list[dict[str, Any]]) -> Table:
    made = Table(box=None, pad_edge=False, header_style="bold")
    for heading, value in rows[0].items():
        made.add_column(Text(heading), justify="left" if isinstance(value, str) else "right", overflow="fold")
    for row in rows:
        made.add_row(*("-" if v is None else str(v) if isinstance(v, str | bool) else f"{v:,}" for v in row.values()))
    return made


@contextmanager
def progress(animated: bool = True) -> Iterator[Callable[[str], None]]:
    """On a terminal, one line that changes. In a log, a line for each new step, and updates of a long step."""
    errors = console(stderr=True)
    if errors.is_terminal and animated:
        with errors.status("starting") as status:

            def show(text: str) -> None:
                if text.startswith("warning: "):  # it must outlast the next step
                    errors.print(text, soft_wrap=True)
                else:
                    status.update(Text(text))

            yield show
        return
    last_step, last_time = "", 0.0

    def log(text: str) -> None:
        nonlocal last_step, last_time
        step = next((each for each in _LONG_STEPS if text.startswith(each)), text)
        if step != last_step or (text != step and time.monotonic() - last_time > _LOG_INTERVAL_S):
            errors.print(f"... {text}", style="dim", soft_wrap=True)
            last_step, last_time = step, time.monotonic()

    yield log
