"""The cache keeps to its limit, repairs damage, and spares what is in use. Its entries here are small files."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import testbed
from testbed.system import cache
from tests.support.disks import small_disk
from tests.support.scenarios import TESTBED, command

CONTENT = bytes(range(256)) * 4000
USER = """
import sys
from testbed import TestbedError
from testbed.system import cache
def build(folder):
    (folder / "state").write_bytes(bytes(1_024_000))
    if sys.argv[2] == "building":
        print(flush=True), input()
try:
    cache.cached("snapshots", cache.digest(sys.argv[1]), build, lambda _: None)
except TestbedError as error:
    sys.exit(str(error))
print(flush=True), input()
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTBED_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TESTBED_CACHE_LIMIT", raising=False)
    return tmp_path / "cache"


def fetch(name, kind="snapshots"):
    """The entry's folder, and whether it had to be built."""
    built = []

    def build(folder):
        (folder / "inner").mkdir()
        built.append((folder / "inner" / "state").write_bytes(CONTENT))

    folder = cache.cached(kind, cache.digest(name), build, lambda _: None)
    time.sleep(0.02)  # a tick of the file system's clock
    return folder, bool(built)


def held(*names):
    present = {each.folder.name for each in cache.entries()}
    return [name for name in names if cache.digest(name) in present]


@contextmanager
def another_run(name, doing="using"):
    with subprocess.Popen([sys.executable, "-c", USER, name, doing], stdin=-1, stdout=-1) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def alter_and_hide(file):
    before = file.stat()
    with file.open("r+b") as opened:
        opened.seek(500_000)
        opened.write(b"\xff")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "cut short": lambda folder: os.truncate(folder / "inner/state", 1000),
    "one byte, with its times put back": lambda folder: alter_and_hide(folder / "inner/state"),
    "a file gone": lambda folder: (folder / "inner/state").unlink(),
    "emptied": lambda folder: shutil.rmtree(folder / "inner"),
    "a file in its place": lambda folder: (shutil.rmtree(folder), folder.touch()),
    "its seal cut short": lambda folder: os.truncate(folder.with_suffix(".seal"), 9),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_noticed_and_repaired(damage):
    folder, _ = fetch("a")
    assert fetch("a") == (folder, False)
    DAMAGE[damage](folder)
    assert fetch("a") == (folder, True)
    assert (folder / "inner/state").read_bytes() == CONTENT


def test_a_copied_cache_is_not_taken_for_a_damaged_one(home, tmp_path, monkeypatch):
    fetch("a")
    monkeypatch.setenv("TESTBED_CACHE", str(shutil.copytree(home, tmp_path / "copy", copy_function=shutil.copy)))
    assert not fetch("a")[1]


def test_an_entry_that_came_without_a_seal_is_kept_and_then_guarded():
    folder, _ = fetch("a")
    folder.with_suffix(".seal").unlink()
    assert not fetch("a")[1]
    alter_and_hide(folder / "inner/state")
    assert fetch("a")[1]


def test_prune_finds_what_changed_behind_the_file_systems_back():
    folder, _ = fetch("a")
    fetch("b")
    record = json.loads(folder.with_suffix(".seal").read_text())
    record["inner/state"][1] ^= 1  # as if the bytes had changed, and the inode had not
    folder.with_suffix(".seal").write_text(json.dumps(record))
    assert f"{folder.name} is damaged" in command("cache", "prune").stdout
    assert held("a", "b") == ["b"]


def test_the_least_used_go_at_the_limit_and_images_last(monkeypatch):
    fetch("image", "systems")
    fetch("other image", "systems")
    monkeypatch.setenv("TESTBED_CACHE_LIMIT", "4.5MB")
    for name in "abac":
        fetch(name)
    assert held("image", "other image", *"abc") == ["image", "other image", "a", "c"]


def test_prune_spares_other_runs_and_other_files(home):
    fetch("idle")
    strangers = [home / "snapshots" / "notes", home / "photos" / "0123456789abcdef"]
    for folder in strangers:
        folder.mkdir(parents=True)
    with another_run("used"), another_run("half", "building") as builder:
        listed = json.loads(command("cache", "list", "--json").stdout)["entries"]
        assert (listed[0]["key"], listed[0]["state"]) == (cache.digest("used"), "in use")
        assert listed[0]["bytes"] == pytest.approx(1_024_000, rel=0.05)
        fetch("last")
        assert "The rest is in use" in command("cache", "prune", "--to", "0").stdout
        assert held("idle", "used") == ["used"]
        builder.stdin.write(b"\n")
        builder.stdin.flush()
        assert builder.stdout.readline()
        assert held("half") == ["half"]
    assert all(folder.exists() for folder in strangers)


def test_prune_leaves_nothing_of_killed_runs(home):
    with another_run("used"), another_run("half", "building"):
        assert list(home.glob("snapshots/*.partial"))
    assert "holds nothing" in command("cache", "prune", "--to", "0").stdout
    assert list(home.glob("*/*")) == []


def test_a_bad_limit_is_refused_before_a_run_starts(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTBED_CACHE_LIMIT", "10G")
    with pytest.raises(testbed.InputError, match="TESTBED_CACHE_LIMIT: '10G' does not say bytes"):
        testbed.run("one-flow", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_build_on_a_full_disk_says_so_and_spares_the_rest(home):
    with small_disk(home, "1500k") as disk:
        first, second = (
            subprocess.run(disk.inside(sys.executable, "-c", USER, name, "using"), input=b"\n", capture_output=True)
            for name in "ab"
        )
        assert (first.returncode, b"holds the cache" in second.stderr, b"is full" in second.stderr) == (0, True, True)
        assert [path.name for path in disk.seen.glob("snapshots/*/")] == [cache.digest("a")]


def test_a_forced_run_on_a_full_disk_keeps_the_earlier_result(tmp_path):
    with small_disk(tmp_path / "disk", "8k") as disk:
        (disk.seen / "run.json").write_text("{}")
        (disk.seen / "result.json").write_text("earlier")
        for _ in range(2):
            arguments = disk.inside(TESTBED, "run", "one-flow", "--force", "-o", disk.folder)
            done = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
            assert (done.returncode, "is full" in done.stderr, "Traceback" in done.stderr) == (3, True, False)
            assert (disk.seen / "replaced" / "result.json").read_text() == "earlier"
