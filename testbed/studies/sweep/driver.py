"""Hands a sweep's runs to workers, on this machine or a cluster, and tries failed runs again."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol

from testbed.engines import choice
from testbed.errors import InputError, MachineError
from testbed.experiment.estimate import roughly
from testbed.studies.sweep import folder as folders
from testbed.studies.sweep import job as jobs
from testbed.studies.sweep.job import FailedRun, Job
from testbed.studies.sweep.plan import Batch, Trial

ATTEMPTS, MOST_AT_ONCE = 3, 512


class Workers(Protocol):
    def capacity(self) -> int:
        """How many runs the workers can take now. Raises MachineError if they will never take any."""

    def attempt(self, job: Job, folder: Path, should_stop: Callable[[], bool]) -> FailedRun | None: ...


class LocalWorkers:
    def __init__(self, batch: Batch, at_once: int | None, say: Callable[[str], None]) -> None:
        engine = choice.choose(batch.engine)
        if obstacles := engine.obstacles():
            raise MachineError("\n".join(obstacles))
        for packages in sorted(batch.package_sets):  # here, where the user sees the progress
            engine.prepare(say, packages)
        self._at_once = at_once or engine.runs_at_once(batch.memory_mib)

    def capacity(self) -> int:
        return self._at_once

    def attempt(self, job: Job, folder: Path, should_stop: Callable[[], bool]) -> FailedRun | None:
        if (failure := jobs.attempt(job, folder, should_stop)) and failure.is_general:
            raise MachineError(failure.message)
        return failure


def carry_out(trials: list[Trial], folder: Path, workers: Workers, say: Callable[[str], None]) -> dict[str, FailedRun]:
    """Returns the last failure of each trial that did not finish, by its name."""
    # Seed by seed, so that runs side by side build different snapshots and do not wait for the same one.
    waiting = deque(sorted(trials, key=lambda trial: trial.seed))
    running: dict[Future[FailedRun | None], Trial] = {}
    failures: dict[str, FailedRun] = {}
    attempts: Counter[str] = Counter()
    began, stop = time.monotonic(), threading.Event()
    with ThreadPoolExecutor(MOST_AT_ONCE) as threads:
        try:
            while waiting or running:
                for _ in range(min(len(waiting), min(workers.capacity(), MOST_AT_ONCE) - len(running))):
                    trial = waiting.popleft()
                    attempts[trial.name] += 1
                    where = folders.of_run(folder, trial)
                    running[threads.submit(workers.attempt, trial.job, where, stop.is_set)] = trial
                say(_progress(len(trials), len(waiting), len(running), time.monotonic() - began))
                if not running:
                    time.sleep(1)
                for future in wait(running, 1, FIRST_COMPLETED).done:
                    trial = running.pop(future)
                    if not (failure := future.result()):
                        continue
                    if attempts[trial.name] < ATTEMPTS and failure.exit_status != InputError.exit_status:
                        say(f"trying {trial} again: {failure.message.splitlines()[0]}")
                        waiting.append(trial)
                    else:
                        failures[trial.name] = failure
        finally:
            stop.set()
    return failures


def _progress(total: int, waiting: int, running: int, elapsed_s: float) -> str:
    if not running:
        return "waiting for a worker"
    ended = total - waiting - running
    left_s = elapsed_s * (total - ended) / max(1, ended)
    estimate = f", about {roughly(left_s)} left"
    return f"running: {ended:,} of {total:,} runs ended, {running} under way" + estimate * (ended >= running)
