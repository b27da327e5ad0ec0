"""How runs are handed out. The workers here only keep count: the tests beside this one use real ones."""

import threading

import pytest

from testbed import MachineError
from testbed.studies.sweep import driver, job
from testbed.studies.sweep.job import FailedRun
from tests.studies.test_input import plan
from tests.support.processes import wait_for


class Workers:
    def __init__(self, count, attempt):
        self.capacity, self.attempt = lambda: count, attempt


def test_all_workers_are_kept_busy_and_none_is_overfilled(tmp_path):
    together, room, done = threading.Barrier(3, timeout=60), threading.Semaphore(3), []

    def attempt(_job, folder, _should_stop):
        assert room.acquire(blocking=False)
        together.wait()
        done.append(folder.name)
        room.release()

    trials = plan(seeds="9").trials
    assert driver.carry_out(trials, tmp_path, Workers(3, attempt), print) == {}
    assert sorted(done) == [trial.name for trial in trials]


@pytest.mark.parametrize(("status", "tries"), [(3, 3), (2, 1)])
def test_only_the_machines_failures_are_tried_again(tmp_path, status, tries):
    tried = []
    workers = Workers(1, lambda *_: tried.append(1) or FailedRun("no", status))
    assert list(driver.carry_out(plan(seeds="1").trials, tmp_path, workers, print)) == ["point-1-seed-1"]
    assert len(tried) == tries


def test_an_error_that_ends_the_sweep_stops_its_other_runs(tmp_path):
    stopped = threading.Event()

    def attempt(_job, folder, should_stop):
        if folder.name.endswith("seed-2"):
            raise MachineError("the disk is full")
        wait_for(should_stop, 60)
        stopped.set()

    with pytest.raises(MachineError, match="full"):
        driver.carry_out(plan().trials, tmp_path, Workers(2, attempt), print)
    assert stopped.is_set()


def test_a_kit_that_changes_under_a_sweep_ends_it(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "kit_version", lambda: "0.0.1")
    failure = job.attempt(plan().trials[0].job, tmp_path / "run", lambda: False)
    assert (failure.is_general, "was 0.0.1" in failure.message, list(tmp_path.iterdir())) == (True, True, [])
