"""A user's build and a user's container on a fabric's hosts, as the guest's Linux reads them."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

import testbed
from tests.support.scenarios import command
from tests.volumes.support import docker_archive, link, member, own_programs, tar

pytestmark = pytest.mark.xdist_group("volumes")  # a guest with volumes has a boot of its own
# Every name, kind, mode, size, link and content.
DESCRIBE = (
    "find . -printf '%p %y %m %l\\n' | LC_ALL=C sort; find . -type f | LC_ALL=C sort | xargs -d '\\n' cat | md5sum"
)


def compile_(folder, text, *options):
    subprocess.run(["gcc", "-xc", "-", *options], input=text, text=True, cwd=folder, check=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    top = tmp_path_factory.mktemp("project")
    (build := top / "my build").mkdir()
    (data := build / "data").mkdir()
    draw = random.Random(1)
    for number in range(150):  # several blocks of entries, and names that sort before "."
        name = f"{draw.choice('+-.aé ')}{number}{'x' * draw.randrange(200)}"
        (data / name).write_bytes(draw.randbytes(draw.choice([0, 1, 4095, 4096, 4097])))
        (data / name).chmod(draw.choice([0o600, 0o644, 0o755]))
    (data / "empty").mkdir()
    (data / "loop").symlink_to("..")
    (data / os.fsdecode(b"latin-\xe9")).write_text("x")
    for folder, name in ((build, "mine"), (top, "gone")):
        compile_(folder, "int answer(void) { return 42; }", "-shared", "-o", f"lib{name}.so")
        main = '#include <stdio.h>\nint answer(void); int main(void) { printf("%d\\n", answer()); }'
        compile_(build, main, "-o", name, f"-L{folder}", f"-l{name}", f"-Wl,-rpath,{folder}")
    compile_(build, "int main(void) {}", "-o", "musl", "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1")
    compile_(build, "int main(void) { __builtin_trap(); }", "-o", "avx")
    (build / "newer").write_bytes((build / "mine").read_bytes().replace(b"GLIBC_2.2.5", b"GLIBC_9.9.9"))
    (build / "newer").chmod(0o755)
    layers = [
        tar(*own_programs("sh", "cat", "ls", "stat", "chroot"), "etc/os-release=old", "etc/gone=x"),
        tar("etc/os-release=Mine", "etc/.wh.gone", member("app/owned", uid=1000), link("etc/hosts", "/nowhere/hosts")),
    ]
    env = ["PATH=/bin", "GREETING=it's me", "NCCL_IB_HCA=mlx5_0", "LEVEL=1"]
    (top / "app.tar").write_bytes(docker_archive(layers, Env=env, WorkingDir="/app"))
    (top / "lab.yaml").write_text("topology: {leaves: 2}\nsetup: {folders: [my build], containers: {app: app.tar}}\n")
    return top


@pytest.fixture(scope="module")
def hosts(project):
    with testbed.Fabric(project / "lab.yaml", project / "run", engine="guest") as fabric:
        yield fabric


def test_a_folder_arrives_as_it_is(hosts, project):
    script = f"cd '{project}/my build/data'; ({DESCRIBE}) | md5sum"
    here = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert hosts.exec("h1", script).stdout == here


def test_a_build_finds_its_own_libraries_and_writes_only_to_memory(hosts, project):
    assert hosts.exec("h1", "cd 'my build' && ./mine >answer && cat answer").stdout == "42\n"
    assert not (project / "my build" / "answer").exists()


@pytest.mark.parametrize(
    ("program", "advice"),
    [
        ("gone", "The hosts lack libgone.so. List its Debian package"),
        ("newer", "It needs GLIBC_9.9.9"),
        ("musl", "the loader or interpreter that it names is not"),
        ("avx", "-march=native"),
    ],
)
def test_a_program_that_cannot_run_says_what_to_do(hosts, program, advice):
    for run in ([f"./my build/{program}"], f"'./my build/{program}'; exit $?"):
        with pytest.raises(testbed.WorkloadError, match=advice):
            hosts.exec("h1", run)


def test_a_container_has_its_own_files_and_the_hosts_device_and_names(hosts):
    script = "cat /etc/os-release; echo; ls /etc; stat -c %u owned; echo $GREETING $LEVEL $NCCL_IB_HCA"
    inside = hosts.exec("h4", script, container="app", env={"LEVEL": 2}).stdout
    assert inside.splitlines() == ["Mine", "hosts", "os-release", "1000", "it's me 2 =rxe_h4"]
    script = "cat /etc/hosts /proc/sys/kernel/hostname; ls /dev/infiniband /sys/class/infiniband"
    assert hosts.exec("h4", script, container="app").stdout == hosts.exec("h4", script).stdout


def test_a_container_has_the_folders_and_reaches_its_twin_on_another_host(hosts):
    assert hosts.exec("h1", ["/run/testbed/work/my build/mine"], container="app", user="nobody").stdout == "42\n"
    script = "in-container app on-host h4 'echo $TESTBED_HOST $PWD; cat /etc/os-release'"
    assert hosts.exec("h1", script).stdout == "h4 /app\nMine"
    with pytest.raises(testbed.WorkloadError, match="The container app must have it"):
        hosts.exec("h1", ["ibv_devices"], container="app")


def test_a_rebuild_runs_without_a_boot_and_its_run_opens_without_the_folder(project, tmp_path):
    top = Path(shutil.copytree(project, tmp_path / "copy", symlinks=True, ignore=shutil.ignore_patterns("run")))
    for text in (f"one {tmp_path}", "two"):
        (top / "my build" / "note").write_text(text)
        said, commands = [], [{"name": "a", "host": "h1", "run": ["cat", "my build/note"]}]
        result = testbed.run(
            testbed.load(top / "lab.yaml", changes={"commands": commands}), tmp_path / text[:3], progress=said.append
        )
        assert result.data["commands"][0]["stdout"] == text
    assert any(line.startswith("packing my build") for line in said)
    assert not {"booting the guest", "loading the data path"} & set(said)
    shutil.rmtree(top)
    assert command("report", result.folder).returncode == 0


@pytest.mark.parametrize(
    ("python", "advice"),
    [("/usr/bin/python3", "another system's Python"), ("/opt/py/bin/python3.10", "List /opt/py too")],
)
def test_a_venv_without_its_python_is_refused(tmp_path, python, advice):
    for folder in ("venv/bin", "venv/lib/python3.10", "other"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "venv/pyvenv.cfg").touch()
    (tmp_path / "venv/bin/python").symlink_to(python)
    setup = {"folders": [str(tmp_path / "venv"), str(tmp_path / "other")]}
    with pytest.raises(testbed.InputError, match=advice):
        testbed.run({"topology": {}, "setup": setup, "commands": [{"host": "h1", "run": "true"}]}, tmp_path / "run")
