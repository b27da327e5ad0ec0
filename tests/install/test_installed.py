"""The kit, installed outside the checkout."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import testbed
from testbed.paths import cache_folder
from tests.support.machine import CHECKOUT


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The files as they are now, committed or not."""
    copy = tmp_path / "repository"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".git", ".venv", "runs", ".*cache", "__pycache__"))
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-mall"],
    ):
        call("git", *step, cwd=copy)
    return copy


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_a_bundled_scenario_runs(tmp_path, repository, how):
    if how == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
    source = next((tmp_path / "dist").glob("*.whl")) if how == "wheel" else f"git+file://{repository}"
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", source)
    shutil.rmtree(repository)
    call(tmp_path / "venv/bin/testbed", "run", "drop-one-packet", "-o", "run", cwd=tmp_path)
    assert testbed.Result(tmp_path / "run")["flows.a.naks"] == 1
    assert not {"bcc", "mininet"} & set(call(tmp_path / "venv/bin/pip", "list").split())


def test_running_needs_no_root(run):
    run("drop-one-packet")
    if os.geteuid():
        assert run("drop-one-packet").passed
        return
    with tempfile.TemporaryDirectory() as scratch:
        os.chown(scratch, 65534, 65534)
        # Root's own Python and cache may be in its home, so the account is allowed to read, and no more.
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        nobody += ["--inh-caps=-all,+dac_read_search", "--ambient-caps=+dac_read_search"]
        environment = os.environ | {"TESTBED_CACHE": str(cache_folder())}
        call(
            *nobody,
            sys.executable,
            "-m",
            "testbed",
            "run",
            "drop-one-packet",
            "-o",
            "run",
            cwd=scratch,
            env=environment,
        )
        assert (Path(scratch) / "run" / "result.json").stat().st_uid == 65534
