import fcntl
import hashlib
import json
import os
import signal

import pytest
from typer.testing import CliRunner

import testbed
from testbed.cli.main import app

# Tests behave the same on every machine, and leave its KVM alone. `make prove-kvm` covers that.
os.environ.setdefault("TESTBED_KVM", "0")


@pytest.fixture(scope="session", autouse=True)
def _hear_ctrl_c():
    """A shell's background job starts with SIGINT ignored, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a scenario in the guest. Runs repeat exactly, so tests that want the same one share it."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "runs"
    shared.mkdir(exist_ok=True)

    def run_once(source, changes=None, seed=None):
        scenario = testbed.load(source, changes=changes, seed=seed)
        identity = json.dumps([str(source), scenario.to_dict()])
        folder = shared / f"{scenario.name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "result.json").exists():
                testbed.run(scenario, folder, engine="guest", overwrite=True)
        result = testbed.Result(folder)
        assert result.data["valid"], result.data["invalid_because"]
        return result

    return run_once


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command, in this process and in an empty folder. A refusal is raised."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return invoke
