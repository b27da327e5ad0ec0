"""A result as flat tables, for pandas and CSV."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from testbed.errors import InputError, MachineError
from testbed.results import spreadsheet, stored
from testbed.results.series import COLUMNS
from testbed.scenario.values.fields import suggestion

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

_LISTS = ("flows", "queue_pairs", "workloads", "commands", "faults", "findings", "expect")
# The columns that the levels of names become.
_MAPPINGS = {"ports": ("port",), "queues": ("port", "priority"), "hosts": ("host",), "pools": ("switch", "pool")}
TABLES = (*_LISTS, *_MAPPINGS)
SERIES = tuple(f"series/{name}" for name in COLUMNS)


def rows(result: dict[str, Any], table: str) -> list[Row]:
    if table in _LISTS:
        return list(result[table])
    return _unnested(result[table], _MAPPINGS[table])


def frame(result: dict[str, Any], folder: Path, table: str) -> "pandas.DataFrame":
    if table not in (*TABLES, *SERIES):
        raise InputError(f"unknown table {table!r}. {suggestion(table, (*TABLES, *SERIES))}")
    try:
        import pandas
    except ImportError:
        raise MachineError("this needs pandas. Next: pip install pandas") from None
    with stored.trusting(folder):
        if table in TABLES:
            return pandas.DataFrame(rows(result, table))
        name = table.removeprefix("series/")
        with stored.open_series(folder, name) as file:
            # A flow may be called 1, or NA.
            return pandas.read_csv(file, dtype={COLUMNS[name][1]: str}, keep_default_na=False, na_values=[""])


def export(result: dict[str, Any], folder: Path, target: Path) -> list[Path]:
    """Every table that has rows."""
    with stored.trusting(folder):
        tables = {target / f"{table}.csv": rows(result, table) for table in TABLES}
    tables = {path: table for path, table in tables.items() if table}
    target.mkdir(parents=True, exist_ok=True)
    for path, table in tables.items():
        with path.open("w", newline="", encoding="utf-8") as file:
            spreadsheet.write(file, table)
    return list(tables)


def _unnested(holder: dict[str, Any], headings: tuple[str, ...]) -> list[Row]:
    if not headings:
        return [holder]
    return [
        {headings[0]: int(name) if headings[0] == "priority" else name} | row
        for name, inner in holder.items()
        for row in _unnested(inner, headings[1:])
    ]
