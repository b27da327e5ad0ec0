"""Builds that cannot finish, by an ordinary account. test_whole_build.py does the same to the later steps."""

import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from testbed.engines.guest.building import confine, lock
from tests.image.accounts import ordinarily
from tests.image.mirrors import ARCHITECTURE, begin, serving
from tests.support.disks import small_disk
from tests.support.processes import is_gone, wait_for

SETUP = ordinarily("-m", "testbed", "setup")


def settings(home, address):
    return os.environ | {"TESTBED_CACHE": str(home), "TESTBED_DEBIAN_MIRROR": address}


def entries(home):
    return [path.name for path in home.glob("*/*") if path.is_dir()]


def test_a_mirror_that_is_down_is_named(home):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = subprocess.run(SETUP, env=settings(home, address), capture_output=True, text=True, timeout=60)
    assert (done.returncode, entries(home)) == (3, [])
    assert f"error: cannot download {address}/pool/" in done.stderr
    assert "Connection refused. Next: " in done.stderr


def test_ctrl_c_does_not_wait_for_a_silent_mirror(home):
    asked, ended = threading.Event(), threading.Event()

    def stall(_, handler):
        begin(handler, 1000)
        asked.set()
        return ended.wait(60)

    with serving(stall) as address:
        process = subprocess.Popen(SETUP, env=settings(home, address), stderr=subprocess.PIPE, text=True)
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=20)[1]
        ended.set()
    assert (process.returncode, "Traceback" in printed, entries(home)) == (130, False, [])


def test_a_full_disk_is_named(home):
    sizes = {package.path: package.size for package in lock.tested(ARCHITECTURE).tools}
    with small_disk(home, 20_000) as disk, serving(lambda path, _: bytes(sizes[path])) as address:
        done = subprocess.run(disk.inside(*SETUP), env=settings(home, address), capture_output=True, text=True)
        assert (done.returncode, entries(disk.seen)) == (3, [])
    assert f"the disk that holds the cache {home} is full" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_step_ends_with_its_caller_and_leaves_nothing(home, number):
    step = 'mkdir -p "$SCRATCH/a/b"; chmod 0 "$SCRATCH/a"; setsid sleep 600 & echo $$ $! "$SCRATCH"; sleep 600'
    caller = "import subprocess as s, sys; s.Popen(sys.argv[1:], stdin=s.PIPE, start_new_session=True).wait()"
    command = ordinarily("-c", caller, sys.executable, confine.__file__, "sh", "-c", step)
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        *pids, scratch = process.stdout.readline().rstrip("\n").split(" ", 2)
        assert ((home / scratch).is_dir(), any(map(is_gone, pids))) == (True, False)
        process.send_signal(number)
    wait_for(lambda: all(map(is_gone, pids)) and not (home / scratch).exists(), 20)


def test_what_a_power_cut_leaves_does_not_stop_the_next_build(home):
    code = """if True:
        from testbed.system import cache
        closed = cache.entry("systems", "0" * 16).with_suffix(".partial") / "closed"
        (closed / "inner").mkdir(parents=True)
        closed.chmod(0)
        cache.cached("systems", "0" * 16, lambda folder: (folder / "made").touch(), print)
    """
    subprocess.run(ordinarily("-c", code), env=settings(home, ""), check=True)
    assert entries(home) == ["0" * 16]


def test_a_step_has_no_power_over_owners_even_as_root(tmp_path):
    step = "touch a && chown 7:7 a && chmod 640 a && cp -p a b && ! mknod c c 1 3"
    process = subprocess.Popen(
        [sys.executable, confine.__file__, "sh", "-c", step], cwd=tmp_path, stdin=subprocess.PIPE
    )
    assert process.wait(60) == 0
    process.stdin.close()
    made = {path.name: (path.stat().st_uid, path.stat().st_mode & 0o777) for path in Path(tmp_path).iterdir()}
    assert made == dict.fromkeys("ab", (os.geteuid(), 0o640))
