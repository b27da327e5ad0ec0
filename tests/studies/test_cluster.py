"""A real Dask scheduler and its workers on loopback. The workers cannot see the client's folder."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from distributed import Client

import testbed
from testbed.paths import DATA, PACKAGE
from testbed.studies.sweep.cluster import remote_call
from testbed.system.processes import RUN_MODULE
from tests.studies.support import descendants, finished, started, sweeping
from tests.support.disks import small_disk
from tests.support.processes import is_gone, wait_for
from tests.support.scenarios import command

pytestmark = pytest.mark.xdist_group("cluster")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SCENARIO = """
topology: {leaves: 1, hosts_per_leaf: 2}
setup: {files: [data]}
commands: [{name: read, host: h1, run: [cat, data/greeting]}]
flows: [{name: a, from: h1, to: h2, bytes: 40KB}]
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    file = tmp_path_factory.mktemp("scheduler") / "address.json"
    scheduler = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", 0, "--scheduler-file", file]
    with started(*scheduler, *LOOPBACK, stderr=subprocess.DEVNULL):
        yield json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]


@contextmanager
def workers(address, count, home, prefix=(), **options):
    worker = [*prefix, *RUN_MODULE, "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads=1"]
    with ExitStack() as undo, Client(address, set_as_default=False) as client:
        wait_for(lambda: not client.nthreads())
        arguments = [*worker, *LOOPBACK, "--local-directory", home]
        processes = [undo.enter_context(started(*arguments, **options)) for _ in range(count)]
        client.wait_for_workers(count, timeout=300)
        yield processes


def runs_of(worker):
    return descendants(worker.pid, "sweep.job")


def test_files_go_out_runs_come_back_and_a_lost_worker_costs_one_retry(address, tmp_path):
    mine = tmp_path / "client"
    (mine / "data").mkdir(parents=True)
    (mine / "data" / "greeting").write_text("from the client")
    (mine / "lab.yaml").write_text(SCENARIO)
    arguments = [mine / "lab.yaml", "--scheduler", address, "-o", mine / "out"]
    with small_disk(mine, "4k") as hidden, workers(address, 2, tmp_path, hidden.inside()) as both:
        with sweeping(*arguments, "--vary=flows.a.bytes=40KB,80KB", "--jobs=1") as sweep:
            ((lost, doomed),) = wait_for(lambda: [(each, run) for each in both for run in runs_of(each)][:1])
            (other,) = set(both) - {lost}
            lost.kill()
            printed = sweep.communicate(timeout=600)
        assert (sweep.returncode, is_gone(doomed), list(hidden.seen.iterdir())) == (0, True, []), printed
        results = [testbed.Result(mine / "out" / "runs" / name) for name in sorted(finished(mine / "out"))]
        assert [(each["flows.a.delivered_bytes"], each["commands.read.stdout"]) for each in results] == [
            (40_000, "from the client"),
            (80_000, "from the client"),
        ]

        with sweeping("one-flow", "--set=flows.a.bytes=10GB", "--scheduler", address, "-o", mine / "long") as sweep:
            endless = wait_for(lambda: runs_of(other))[0]
            sweep.kill()
        wait_for(lambda: is_gone(endless), 60)


def test_a_task_holds_no_bytecode_and_answers_without_the_kit():
    """The standard pickle refuses bytecode, and -S hides the kit."""
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)()[0])"
    task = pickle.dumps(remote_call("obstacles", "guest"))
    done = subprocess.run([sys.executable, "-IS", "-c", code], input=task, capture_output=True, check=True)
    assert done.stdout.startswith(b"no testbed that can sweep")


def test_a_worker_with_another_version_is_refused(address, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "testbed")
    for name in ("bpf", "playbooks"):
        (tmp_path / name).symlink_to(DATA / name)
    with (tmp_path / "testbed" / "errors.py").open("a") as file:
        file.write("# changed\n")
    with workers(address, 1, tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}):
        done = command("sweep", "one-flow", "--scheduler", address, "-o", tmp_path / "out")
    assert (done.returncode, list((tmp_path / "out").iterdir())) == (3, [])
    assert f"has testbed {testbed.__version__}+" in done.stderr
