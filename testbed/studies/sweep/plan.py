"""Every run of a sweep, checked before any starts."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from testbed.errors import InputError
from testbed.scenario.loading import Scenario, load, resolved
from testbed.studies.sweep import grid as grids
from testbed.studies.sweep import job as jobs
from testbed.studies.sweep import measures
from testbed.studies.sweep.grid import Grid, Settings
from testbed.system import cache

_of_content = functools.lru_cache(256)(cache.digest)


@dataclass(frozen=True)
class Trial:
    """One run: a point of the grid, with one seed."""

    number: int  # of its point, from 1
    point: Settings
    seed: int
    job: jobs.Job
    name: str  # of its folder

    def __str__(self) -> str:
        return grids.describe(self.point, self.seed)


@dataclass(frozen=True)
class Skipped:
    """A run that cannot be made, because its settings are not a valid scenario."""

    number: int
    point: Settings
    seed: int | None
    reason: str


class Batch:
    """Runs that are ready for workers, and what a machine needs for them.

    It holds copies of the scenarios' files, so that editing them does not change runs that are waiting.
    """

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.trials: list[Trial] = []
        self.package_sets: set[tuple[str, ...]] = set()
        self.memory_mib = 0
        self._read = functools.cache(_read)

    def add(self, scenario: Scenario, number: int, point: Settings, label: str | None = None) -> Trial:
        """With a label, the run's folder is named by its contents, so it is reused until anything in it changes."""
        inner, job = resolved(scenario), jobs.pack(scenario, self.engine, self._read)
        stem = f"{label}-{cache.digest(jobs.kit_version(), digest_of(job))[:10]}" if label else f"point-{number}"
        self.trials.append(Trial(number, point, inner.document.seed, job, f"{stem}-seed-{inner.document.seed}"))
        self.package_sets.add(tuple(inner.document.setup.packages))
        self.memory_mib = max(self.memory_mib, inner.sizing.memory_mib)
        return self.trials[-1]


class Plan(Batch):
    """The runs of a grid. Raises InputError if none of them is valid."""

    def __init__(self, source: str, grid: Grid, engine: str, measured: list[str], say: Callable[[str], None]) -> None:
        super().__init__(engine)
        self.grid, self.measured = grid, measured
        self.skipped: list[Skipped] = []
        self.warnings: set[str] = set()
        for number, point in enumerate(grid.points(), 1):
            for seed in grid.seeds or [None]:  # type: ignore[list-item]
                say(f"running the checks: {len(self.trials) + len(self.skipped):,} of {grid.size:,}")
                try:
                    scenario = load(source, seed=seed, changes=grid.fixed | point)
                except InputError as error:
                    self.skipped.append(Skipped(number, point, seed, blame_varied(error, point)))
                    continue
                self._check_measures(scenario, point, seed)
                self.add(scenario, number, point)
            if self.trials and self.trials[-1].number == number:
                self.warnings.update(scenario.warnings)
        if not self.trials:
            raise InputError(self._why_none_is_valid())
        self.name = self.trials[0].job.name

    def digests(self) -> dict[str, str]:
        """For each seed, a digest of everything that decides its runs' results, apart from the kit's own version."""
        parts: dict[str, list[str]] = {}
        for trial in self.trials:
            parts.setdefault(str(trial.seed), []).extend([trial.name, str(trial), digest_of(trial.job)])
        return {seed: cache.digest(*own) for seed, own in parts.items()}

    def _check_measures(self, scenario: Scenario, point: Settings, seed: int | None) -> None:
        try:
            for name in self.measured:
                measures.check(name, resolved(scenario))
        except InputError as error:
            raise InputError(f"{error} (at {grids.describe(point, seed)})" if self.trials else str(error)) from None

    def _why_none_is_valid(self) -> str:
        first = self.skipped[0]
        is_general = len({each.reason for each in self.skipped}) == 1 and not first.reason.startswith("--vary")
        return first.reason if is_general else f"{first.reason} (at {grids.describe(first.point, first.seed)})"


def blame_varied(error: InputError, point: Settings) -> str:
    """The loader takes every change for a --set."""
    blamed = re.match(r"--set (.*?): ", str(error))
    return str(error).replace("--set", "--vary", 1) if blamed and blamed[1] in point else str(error)


def digest_of(job: jobs.Job) -> str:
    carried = (f"{name} {_of_content(content or b'')}" for name, content in job.files.items())
    return cache.digest(job.name, job.engine, job.scenario, *carried, *job.volumes)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"setup.files: {path}: {error.strerror}") from None
