import json
import shutil
import sys

import pytest

import testbed
from testbed.cli import main
from testbed.labs import tasks
from testbed.scenario.loading import resolved
from testbed.scenario.spelling import spelled_out


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """The `testbed` command in this process, in an empty folder. Gives its status, and its words on one line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TESTBED_LABS", raising=False)
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["testbed", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main.main()
        return ended.value.code or 0, " ".join(" ".join(capsys.readouterr()).split())

    return call


@pytest.fixture
def no_run_twice(monkeypatch):
    """Runs repeat exactly, so a check may take the run that the handout has just made of the same scenario."""
    made, real_run = {}, testbed.run

    def identity(scenario):
        return json.dumps(
            [spelled_out(resolved(scenario), for_copy=True) | {"expect": []}, resolved(scenario).fault_plan.programs],
            default=str,
        )

    def remembering(scenario, folder, **options):
        result = real_run(scenario, folder, **options)
        made[identity(scenario)] = result.folder.resolve()
        return result

    def reusing(scenario, folder, **options):
        if identity(scenario) not in made:
            return real_run(scenario, folder, **options)
        return testbed.Result(shutil.copytree(made[identity(scenario)], folder, dirs_exist_ok=True))

    monkeypatch.setattr(testbed, "run", remembering)
    monkeypatch.setattr(tasks, "run", reusing)
