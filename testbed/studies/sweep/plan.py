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


@dataclass(frozen=True)
class Trial:
    """One run: a point of the grid, with one seed."""

    number: int  # of its point, from 1
    point: Settings
    seed: int
    job: jobs.Job

    @property
    def name(self) -> str:
        return f"point-{self.number}-seed-{self.seed}"

    def __str__(self) -> str:
        return grids.describe(self.point, self.seed)


class Plan:
    """Holds copies of the scenario's files, so that editing them does not change a running sweep. Raises InputError."""

    def __init__(self, source: str, grid: Grid, engine: str, measured: list[str], say: Callable[[str], None]) -> None:
        self.grid, self.engine, self.measured = grid, engine, measured
        self.trials: list[Trial] = []
        self.warnings: set[str] = set()
        self.package_sets: set[tuple[str, ...]] = set()
        self.memory_mib = 0
        read = functools.cache(_read)
        for number, point in enumerate(grid.points(), 1):
            for seed in grid.seeds or [None]:  # type: ignore[list-item]
                say(f"running the checks: {len(self.trials):,} of {grid.size:,}")
                scenario = self._load(source, point, seed)
                inner = resolved(scenario)
                self.trials.append(Trial(number, point, inner.document.seed, jobs.pack(scenario, engine, read)))
                self.package_sets.add(tuple(inner.document.setup.packages))
                self.memory_mib = max(self.memory_mib, inner.sizing.memory_mib)
            self.warnings.update(scenario.warnings)
        self.name = scenario.name

    def digest(self) -> str:
        """A digest of everything that decides the runs' results, apart from the kit's own version."""
        of_content = functools.cache(cache.digest)

        def of_trial(trial: Trial) -> str:
            carried = (f"{name} {of_content(content or b'')}" for name, content in trial.job.files.items())
            return cache.digest(str(trial), trial.job.scenario, *carried)

        return cache.digest(self.name, self.engine, *map(of_trial, self.trials))

    def _load(self, source: str, point: Settings, seed: int | None) -> Scenario:
        try:
            scenario = load(source, seed=seed, changes=self.grid.fixed | point)
            for name in self.measured:
                measures.check(name, resolved(scenario))
        except InputError as error:
            message = str(error)
            if (blamed := re.match(r"--set (.*?): ", message)) and blamed[1] in point:
                message = message.replace("--set", "--vary", 1)
            where = grids.describe(point, seed)
            is_general = not where or not (self.trials or message.startswith(("--vary", "--set")))
            raise InputError(message if is_general else f"{message} (at {where})") from None
        return scenario


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"setup.files: {path}: {error.strerror}") from None
