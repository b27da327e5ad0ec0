"""What goes into a volume, and what is refused. test_hosts.py has Linux read the volumes."""

import gzip
import os
import random
import subprocess
import tarfile

import pytest

import testbed
from testbed.engines.volumes import containers, erofs, packing
from testbed.scenario.loading import resolved
from testbed.studies.sweep import job, plan
from tests.volumes.support import docker_archive, link, member, oci_archive, tar

LAYERS = [
    tar(
        "etc/", "etc/old=1", "etc/kept=2", "opt/a/x=3", "opt/a/deep/y=4", "usr/lib/", link("lib", "/usr/lib"), "was/z=5"
    ),
    tar("etc/.wh.old", "opt/a/deep/new=6", "opt/a/.wh..wh..opq", "lib/libx.so=7", "was=8", "same=9", ".wh.same"),
    tar(link("etc/twin", "etc/kept", tarfile.LNKTYPE), member("dev/null", tarfile.CHRTYPE), "./etc/", "etc/.wh.none"),
]
APPLIED = {
    **{"/etc/kept": "2", "/etc/twin": "2", "/opt/a/deep/new": "6", "/usr/lib/libx.so": "7", "/was": "8", "/same": "9"},
    "/lib": "/usr/lib",
}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTBED_CACHE", str(tmp_path / "build" / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "build").mkdir()


def pack(**setup):
    """The digest, and what the user was told."""
    said = []
    with packing.packed(resolved(testbed.load({"topology": {}, "setup": setup})), said.append) as packed:
        return packed.volumes[0].digest, [line.split()[0] for line in said]


def files_of(content, folder):
    (folder / "c.tar").write_bytes(content)
    with (folder / "volume").open("w+b") as file:
        root, settings = containers.copy(folder / "c.tar", erofs.Writer(file))
        file.flush()

        def under(path, inode):
            for name, child in inode.children.items():
                if text := child.target or os.pread(file.fileno(), child.size, child.block * erofs.BLOCK):
                    yield f"{path}/{name.decode()}", text.decode()
                yield from under(f"{path}/{name.decode()}", child)

        return dict(under("", root)), settings


@pytest.mark.parametrize("saved", [docker_archive, oci_archive])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_layers_are_applied_with_their_whiteouts(tmp_path, saved, compress):
    content = compress(saved(LAYERS, Env=["A=b=c"], WorkingDir="/opt"))
    assert files_of(content, tmp_path) == (APPLIED, containers.Settings({"A": "b=c"}, "/opt"))


def test_no_name_leads_out_of_the_container(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    members = [
        link("up", "../" * 20 + str(outside)),
        "up/a=1",
        link("there", str(outside)),
        "there/b=2",
        f"{outside}/c=3",
    ]
    found, _ = files_of(tar(*members), tmp_path)
    assert [found[f"{outside}/{name}"] for name in "abc"] == ["1", "2", "3"]
    assert not list(outside.iterdir())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no tar file"),
        (b"FROM debian\n", "no tar file"),
        (b"\x28\xb5\x2f\xfd" + bytes(range(256)) * 4, "unzstd"),
        (gzip.compress(tar("a=1"))[:20], "damaged"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_is_no_container_is_refused_with_its_line(tmp_path, content, cause):
    (tmp_path / "c.tar").write_bytes(content)
    (tmp_path / "lab.yaml").write_text("topology: {}\nsetup:\n  containers: {app: c.tar}\n")
    with pytest.raises(testbed.InputError, match=rf"lab\.yaml:3.*setup\.containers\.app: .*c\.tar: .*{cause}"):
        testbed.load("lab.yaml")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tar("a=1", "b=2")[:1024], "cut short"),
        (tar("a=" + "x" * 2000)[:1024], "damaged"),
        (gzip.compress(tar("a=1", member("b", content=bytes(range(256)) * 999)))[:-200], "damaged"),
        (tar("../a=1"), "has `..` in its path"),
        (tar("x" * 256), "too long"),
        (tar(link("a", "b"), link("b", "a"), "a/c=1"), "no possible folder"),
        (tar(link("a", "/etc/shadow", tarfile.LNKTYPE)), "no file in it"),
        (tar("manifest.json={"), "manifest or its settings are damaged"),
        (tar("manifest.json=[]"), "holds 0 images"),
        (tar('manifest.json=[{"Config": "c", "Layers": ["gone"]}]'), "lacks gone"),
        (docker_archive([b"\x28\xb5\x2f\xfd"]), "layers are compressed with zstd"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_container_is_refused_and_leaves_nothing(tmp_path, content, cause):
    (tmp_path / "c.tar").write_bytes(content)
    with pytest.raises(testbed.InputError, match=rf"^setup\.containers\.app: .*c\.tar: .*{cause}"):
        pack(containers={"app": "c.tar"})
    assert not [path for path in tmp_path.glob("build/cache/volumes/*") if path.is_dir()]


def test_a_folder_is_packed_once_for_each_content(tmp_path):
    program, folders = tmp_path / "build" / "program", [{"path": "build", "exclude": ["*.o", "/logs/"]}]
    program.write_text("one")
    first, said = pack(folders=folders)
    assert said == ["reading", "packing"]
    for name in ("a.o", "logs/a", ".git/a", "run/run.json", "run/scenario.yaml"):
        (tmp_path / "build" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "build" / name).touch()
    assert pack(folders=folders) == (first, [])
    program.write_text("one")
    assert pack(folders=folders) == (first, ["reading"])
    before = program.stat()
    program.write_text("two")
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    second, said = pack(folders=folders)
    assert second != first
    assert said == ["reading", "packing"]


def test_erofs_utils_unpacks_a_volume_to_the_same_files(tmp_path):
    draw = random.Random(1)
    for number in range(200):  # several blocks of entries, and names that sort before "."
        name = f"{draw.choice(['', 'a/', 'a/b/'])}{draw.choice('+-.aé ')}{number}{'x' * draw.randrange(200)}"
        (path := tmp_path / "build" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(draw.randbytes(draw.choice([0, 1, 4095, 4096, 4097])))
    (tmp_path / "build" / "loop").symlink_to("..")
    pack(folders=["build"])
    (volume,) = tmp_path.glob("build/cache/volumes/*/volume.img")
    subprocess.run(["fsck.erofs", "--extract=unpacked", volume], check=True)
    subprocess.run(["diff", "--recursive", "--no-dereference", "--exclude=cache", "build", "unpacked"], check=True)


def test_a_sweep_does_not_reuse_the_runs_of_an_older_build(tmp_path):
    def digest(text):
        (tmp_path / "build" / "program").write_text(text)
        return plan.digest_of(job.pack(testbed.load({"topology": {}, "setup": {"folders": ["build"]}}), "guest", None))

    assert digest("one") == digest("one") != digest("two")


def test_a_folder_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "build" / "huge").open("wb") as file:
        file.truncate(erofs.MOST_BYTES + 1)
    with pytest.raises(testbed.InputError, match=r"setup\.folders\.0: .*build: it is over the limit of 16 GiB"):
        pack(folders=["build"])


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"setup": {"folders": ["biuld"]}}, "biuld does not exist"),
        ({"setup": {"folders": [__file__]}}, "is no folder"),
        ({"setup": {"folders": ["/usr"]}}, "the hosts need their own /usr"),
        ({"setup": {"folders": [{"path": "build", "at": "/proc/x"}]}}, "the hosts need their own /proc/x"),
        ({"setup": {"folders": [{"path": "build", "at": "../bin"}]}}, "give a whole path"),
        ({"setup": {"folders": [".", "build"]}}, "overlaps"),
        ({"setup": {"folders": ["build", {"path": "build", "at": "/opt/b"}]}}, "two things named 'build'"),
        ({"setup": {"containers": {"a/b": "build"}}}, "cannot name a container"),
        ({"setup": {"containers": {"a": "debian:13"}}}, "docker save"),
        ({"commands": [{"host": "h1", "run": "true", "container": "app"}]}, "setup.containers has no 'app'"),
    ],
)
def test_mistakes_are_refused_as_the_scenario_is_read(sections, cause):
    with pytest.raises(testbed.InputError, match=cause):
        testbed.load({"topology": {}, **sections})
