"""Export and import, with a few bytes in the place of the image. test_whole_build.py moves a real one."""

import gzip
import hashlib
import io
import json
import random
import tarfile

import pytest
from typer.testing import CliRunner

from testbed.cli.main import app
from testbed.engines.guest import compiler, image, image_file
from testbed.errors import InputError
from testbed.system import cache
from tests.image.mirrors import ARCHITECTURE

ROOT = random.Random(1).randbytes(100_000) + bytes(5 << 20)


def command(*arguments):
    return CliRunner().invoke(app, ["image", *map(str, arguments)], catch_exceptions=False).stdout


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*/**/*") if path.is_file()}


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """The file, with the cache that it came from in `first`. The cache in use is `second`."""
    monkeypatch.setenv("TESTBED_CACHE", str(tmp_path / "first"))
    monkeypatch.setenv("TESTBED_DEBIAN_MIRROR", "file:/nonexistent")
    with pytest.MonkeyPatch.context() as patch:
        system = {"root.img": ROOT, "packages.txt": b"clang 19\n"}
        patch.setattr(image, "_build_system", lambda *given: fill(given[-1], system))
        patch.setattr(image, "_compile", lambda what, *given: fill(given[-1], {"programs/made": what.encode()}))
        patch.setattr(image, "_build_layer", lambda *given: fill(given[-1], system | {"wanted.txt": b"fio\n"}))
        built = image.ensure(print, ["fio"])
    cache.cached("compilers", compiler.version(built), lambda folder: fill(folder, {"clang": b"c"}), print)
    file = tmp_path / "image.tar.gz"
    assert command("export", file) == f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file}\n"
    monkeypatch.setenv("TESTBED_CACHE", str(tmp_path / "second"))
    return file


def test_an_import_gives_what_was_exported(exported, tmp_path):
    for _ in range(2):
        command("import", exported, "--sha256", hashlib.sha256(exported.read_bytes()).hexdigest().upper())
    assert contents(tmp_path / "second") == contents(tmp_path / "first")
    assert image.ensure(pytest.fail, ["fio"]).layer.is_relative_to(tmp_path / "second")
    with tarfile.open(exported) as tar:
        assert json.load(tar.extractfile(tar.next()))["key"] == command("key").strip()


def test_an_import_replaces_a_system_with_other_packages(exported, tmp_path):
    fill_with_newer = {"packages.txt": b"clang 20\n"}
    (system := cache.entry("systems", image.system_key(ARCHITECTURE))).mkdir(parents=True)
    fill(system, fill_with_newer)
    command("import", exported)
    assert contents(tmp_path / "second") == contents(tmp_path / "first")


def test_an_export_replaces_no_file_unasked(exported):
    with pytest.raises(InputError, match=r"exists.*--force"):
        command("export", exported)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:-1], "cut short|damaged"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: gzip.compress(b"something else"), "not written by `testbed image export`"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "damaged or altered"),
    ],
)
def test_a_spoiled_file_imports_nothing(exported, tmp_path, spoil, words):
    exported.write_bytes(spoil(exported.read_bytes()))
    with pytest.raises(InputError, match=words):
        command("import", exported)
    assert not (tmp_path / "second").exists()


@pytest.mark.parametrize(("given", "words"), [("0" * 64, "and not 0000"), ("abc", "64 hexadecimal"), ("", "64 hex")])
def test_another_hash_imports_nothing(exported, tmp_path, given, words):
    with pytest.raises(InputError, match=words):
        command("import", exported, "--sha256", given)
    assert not (tmp_path / "second").exists()


ENTRY = f"layers/{'0' * 16}"


@pytest.mark.parametrize(
    ("change", "member", "words"),
    [
        ({"architecture": "mips"}, {}, "holds an image for mips"),
        ({"key": "older", "kit": "0.0.1"}, {}, "another version of the kit.* from version 0.0.1"),
        ({"entries": {ENTRY: ["../../../escaped"]}}, {"name": f"{ENTRY}/../../../escaped"}, "leads outside"),
        ({"entries": {ENTRY: ["../escaped"]}}, {"name": f"{ENTRY}/../escaped"}, "leads outside"),
        ({"entries": {ENTRY: ["/escaped"]}}, {"name": f"{ENTRY}//escaped"}, "leads outside"),
        ({"entries": {"../escaped": ["a"]}}, {"name": "../escaped/a"}, "leads outside"),
        ({}, {"name": "../escaped"}, "should have the plain file"),
        ({}, {"type": tarfile.SYMTYPE, "linkname": "../../../escaped"}, "should have the plain file"),
        ({}, {"type": tarfile.LNKTYPE, "linkname": "roce-testbed-image.json"}, "should have the plain file"),
        ({"entries": 7}, {}, "is not as `testbed image export` writes it"),
    ],
)
def test_a_whole_file_with_wrong_contents_is_refused(tmp_path, monkeypatch, change, member, words):
    monkeypatch.setenv("TESTBED_CACHE", str(tmp_path / "cache"))
    usual = {
        "kit": "",
        "architecture": ARCHITECTURE,
        "key": image_file.key(),
        "packages": "",
        "entries": {ENTRY: ["a"]},
    }
    text, plain = json.dumps(usual | change).encode(), io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as tar:
        for fields, content in (({"name": "roce-testbed-image.json"}, text), (member, b"")):
            header = tarfile.TarInfo(f"{ENTRY}/a")
            for field, value in (fields | {"size": len(content)}).items():
                setattr(header, field, value)
            tar.addfile(header, io.BytesIO(content))
    with (tmp_path / "file").open("wb") as file:
        image_file._write(iter([plain.getvalue()]), file)
    with pytest.raises(InputError, match=words):
        command("import", tmp_path / "file")
    assert (list(tmp_path.rglob("escaped")), contents(tmp_path / "cache")) == ([], {})
