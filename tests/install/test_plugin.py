"""The pytest plugin, in projects of their own."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from testbed.engines.guest import qemu
from testbed.scenario.loading import bundled
from tests.support.machine import CHECKOUT

FAILING = """
import pytest

@pytest.mark.fabric("incast-lossy", changes={"flows.a.bytes": "1MB", "flows.b.bytes": "1MB", "flows.c.bytes": "1MB"})
def test_lossless(fabric):
    assert fabric.run()["ports.*.buffer_drops"] == 0

@pytest.mark.fabric({"topology": {"leavs": 2}})
def test_mistyped(fabric):
    pass

def test_not_valid(fabric):
    fabric.exec("h1", "echo WARNING: something broke >/dev/kmsg")
"""


def pytest_in(folder, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")} | variables
    command = [sys.executable, "-m", "pytest", "-q", "-rs", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)


def test_the_example_project_passes_with_xdist(tmp_path):
    shutil.copytree(CHECKOUT / "examples" / "doorbell", tmp_path / "project")
    done = pytest_in(tmp_path / "project", "-n", "2", "--fabric-runs", "runs")
    assert "3 passed" in done.stdout, done.stdout
    assert len(list((tmp_path / "project" / "runs").glob("*/result.json"))) == 3


def test_users_can_run_the_bundled_scenarios(tmp_path):
    done = pytest_in(tmp_path, "--pyargs", "testbed.suite", "-k", "drop-one or slow-receiver")
    assert f"2 passed, {len(bundled()) - 2} deselected" in done.stdout


def test_failures_explain_themselves_also_in_junit(tmp_path):
    (tmp_path / "test_it.py").write_text(FAILING)
    done = pytest_in(tmp_path, "--junitxml", "report.xml", "-n", "1")
    cases = {case.get("name"): case for case in ElementTree.parse(tmp_path / "report.xml").iter("testcase")}
    folder = cases["test_lossless"].find("properties/property").get("value")
    for text in (done.stdout, cases["test_lossless"].find("failure").text):
        assert "buffer-overflow: leaf2:h4 dropped" in text
        assert f"The run is in {folder}" in text
    assert "Did you mean 'leaves'?" in cases["test_mistyped"].find("error").text
    assert "the kernel warned" in cases["test_not_valid"].find("error").text


@pytest.mark.parametrize(("options", "ending"), [([], "1 error"), (["--fabric-skip-missing"], "1 skipped")])
def test_a_missing_engine_fails_unless_asked_to_skip(tmp_path, options, ending):
    (tmp_path / "test_it.py").write_text("def test_it(fabric): pass")
    done = pytest_in(tmp_path, "--fabric-engine=guest", *options, PATH="/nowhere")
    assert ending in done.stdout
    assert f"Next: {qemu.how_to_install()}" in done.stdout


def test_other_projects_are_left_alone(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it():\n"
        "    assert {m for m in sys.modules if m.startswith('testbed.')} == {'testbed.errors', 'testbed.pytest_plugin'}"
    )
    done = pytest_in(tmp_path, "-p", "no:cacheprovider", PYTHONDONTWRITEBYTECODE="1")
    assert (done.returncode, "fabric" in done.stdout.lower()) == (0, False)
    assert [path.name for path in tmp_path.iterdir() if path.name != ".hypothesis"] == ["test_it.py"]
