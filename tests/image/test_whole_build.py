"""Real builds by an ordinary account, from the real mirror, with trouble on the way."""

import filecmp
import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import testbed
from testbed.cli.main import app
from testbed.engines.guest import image
from testbed.engines.guest.building import lock, mirror
from testbed.paths import DATA
from tests.image.accounts import ordinarily
from tests.image.mirrors import serving
from tests.support.disks import small_disk
from tests.support.processes import wait_for

PACKAGES = ["nfs-common", "nvme-cli"]  # the second brings systemd, whose scripts ask the most of proot
ADD_LAYER = ordinarily("-c", f"from testbed.engines.guest import image; print(image.ensure(print, {PACKAGES}).layer)")


def start(cache, command, **variables):
    environment = os.environ | {"TESTBED_CACHE": str(cache), **variables}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, umask=0o077
    )


def finish(process, status=0):
    printed = process.communicate(timeout=3600)[0]
    assert process.returncode == status, printed
    return printed


def steps_in(cache):
    """The scratch folder of each process that works for a build in this cache."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            variables = dict(
                each.partition("=")[::2] for each in os.fsdecode((process / "environ").read_bytes()).split("\0")
            )
            if variables.get("TOOLS", "").startswith(str(cache)):
                found.append(variables.get("SCRATCH"))
    return found


def interrupt(process, cache, kind, words, number):
    wait_for(lambda: any(words in log.read_text() for log in cache.glob(f"{kind}/*.log")) or process.poll(), 1200)
    (scratch,) = set(filter(None, steps_in(cache)))
    process.send_signal(number)
    process.communicate(timeout=60)
    wait_for(lambda: not steps_in(cache), 120)
    assert not Path(scratch).exists()
    assert not [path for path in (cache / kind).iterdir() if not path.suffix]


def test_two_builds_after_a_killed_one_give_the_same_bytes_as_anybody_elses(home):
    cache = home / "cache"
    interrupt(start(cache, ADD_LAYER), cache, "systems", "Unpacking", signal.SIGKILL)

    both = [start(cache, ADD_LAYER) for _ in range(2)]
    printed = "".join(map(finish, both))
    assert (printed.count("packing the image"), printed.count("installing the packages")) == (1, 1)
    assert "waiting for another run" in printed
    usual = image.ensure(print, PACKAGES)
    for folder, name in ((usual.system, "root.img"), (usual.system, "initrd"), (usual.layer, "extra.img")):
        assert filecmp.cmp(folder / name, cache / folder.parent.name / folder.name / name, shallow=False)
    for file in usual.compiled_files():
        assert filecmp.cmp(file, cache / file.relative_to(file.parents[3]), shallow=False)


def test_an_imported_image_runs_a_layer_and_a_plugin_without_a_mirror(home):
    image.ensure(print, PACKAGES)
    sha256 = CliRunner().invoke(app, ["image", "export", str(home / "a")], catch_exceptions=False).stdout.split()[0]
    elsewhere, offline = home / "elsewhere", {"TESTBED_DEBIAN_MIRROR": "file:/nonexistent"}
    finish(start(elsewhere, ordinarily("-m", "testbed", "image", "import", home / "a", "--sha256", sha256), **offline))
    shutil.copy(DATA / "bpf/congestion/timely.c", home / "mine.c")
    scenario = {
        "topology": {"leaves": 1, "hosts_per_leaf": 2},
        "setup": {"packages": PACKAGES},
        "nic": {"congestion_control": "./mine.c"},
        "flows": [{"from": "h1", "to": "h2", "bytes": "100KB"}],
        "commands": [{"host": "h1", "run": "id statd && ! find /etc /usr/sbin /var ! -uid 0 -o ! -gid 0 | grep ."}],
    }
    (home / "scenario.json").write_text(json.dumps(scenario))
    finish(start(elsewhere, ordinarily("-m", "testbed", "run", home / "scenario.json", "-o", home / "run"), **offline))
    assert not (elsewhere / "tools").exists()


@pytest.fixture
def cache(home):
    """With the image, and without tools or layers."""
    built = image.ensure(print)
    for entry in (built.system, built.programs.parent, built.modules.parent):
        (home / entry.parent.name).mkdir(exist_ok=True)
        (home / entry.parent.name).chmod(0o777)
        shutil.copytree(entry, home / entry.parent.name / entry.name).chmod(0o755)
    return home


def test_a_layer_ends_cleanly_on_ctrl_c_and_on_a_full_disk(cache):
    interrupt(start(cache, ADD_LAYER), cache, "layers", "Correcting dependencies", signal.SIGINT)
    # Without room in /dev/shm, as in a container, the tree is made in the cache.
    with small_disk(cache / "layers", 300 << 20) as disk:
        subprocess.run(disk.inside("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", "/dev/shm"), check=True)
        assert f"the disk that holds the cache {cache} is full" in finish(start(cache, disk.inside(*ADD_LAYER)), 1)
        assert not [path for path in disk.seen.iterdir() if path.is_dir()]
        disk.resize(2 << 30)
        assert "/layers/" in finish(start(cache, disk.inside(*ADD_LAYER)))


def test_a_mirror_without_the_pinned_tools_still_gives_the_same_layer(cache):
    usual, real, asked = image.ensure(print, PACKAGES).layer, mirror.address(), []

    def answer(path, handler):
        asked.append(path)
        if "/proot_5.4" in path or ("/dash_" in path and asked.count(path) == 1):
            return None
        handler.send_response(302)
        handler.send_header("Location", f"{real}{handler.path}")
        handler.end_headers()
        return True

    with serving(answer) as address:
        finish(start(cache, ADD_LAYER, TESTBED_DEBIAN_MIRROR=address))
    assert any("/proot_5.1" in path for path in asked)
    assert filecmp.cmp(usual / "extra.img", cache / "layers" / usual.name / "extra.img", shallow=False)


def test_doctor_and_run_json_name_a_package_that_is_not_the_tested_one(tmp_path, monkeypatch):
    built = image.ensure(print)
    tested, version = lock.tested(built.architecture), built.package_versions()["libc6"]
    older = [replace(package, version="1") if package.name == "libc6" else package for package in tested.system]
    monkeypatch.setattr(lock, "tested", lambda _: replace(tested, system=older))
    assert f"  - libc6 {version} (tested: 1)\n" in CliRunner().invoke(app, ["doctor", "--engine", "guest"]).stdout
    testbed.run("drop-one-packet", tmp_path, engine="guest")
    assert json.loads((tmp_path / "run.json").read_text())["versions"]["libc6"] == f"{version} (tested: 1)"
