import fcntl
import hashlib
import json
import os
import signal
from pathlib import Path

import pytest
from typer.testing import CliRunner

import testbed
from testbed.cli.main import app

# Tests behave the same on every machine, and leave its KVM alone. `make prove-kvm` covers that.
os.environ.setdefault("TESTBED_KVM", "0")
LONG = {line for line in Path(__file__).with_name("long.txt").read_text().splitlines() if not line.startswith("#")}

WITHOUT_GUESTS = ("image", "importers", "provision", "scenario", "steps", "system", "volumes")  # mostly


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Marks the tests that long.txt lists. A line that names no test is refused when the whole suite is collected."""
    used = set()
    for item in items:
        name = item.nodeid.removeprefix("tests/").removesuffix(f"@{_group(item)}")
        if lines := LONG & {name, name.partition("[")[0], name.partition("::")[0]}:
            item.add_marker("long")
            used |= lines
    if config.args_source == pytest.Config.ArgsSource.TESTPATHS and LONG - used:
        raise pytest.UsageError(f"tests/long.txt lists tests that do not exist: {sorted(LONG - used)}")
    items.sort(key=_may_need_a_guest)


def _may_need_a_guest(item):
    """The others come first, since `make test` starts them while it still builds the image."""
    return item.path.parent.name not in WITHOUT_GUESTS or "run" in item.fixturenames or bool(_group(item))


def _group(item):
    """xdist appends this to a test's name."""
    return next((mark.args[0] for mark in item.iter_markers("xdist_group")), "")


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
