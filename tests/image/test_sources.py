"""What a build takes from a mirror, and what it refuses. Every server here is the test's own."""

import hashlib
import json
import lzma
from dataclasses import replace

import pytest

from testbed.engines.guest import image
from testbed.engines.guest.building import architectures, index, lock, mirror, resolver, supply
from testbed.errors import InputError, MachineError
from tests.image.mirrors import ARCHITECTURE, LIST, Archive, begin, serving

RELEASE_FILE, LIST_FILE = "dists/trixie/InRelease", f"dists/trixie/{LIST}"


@pytest.fixture(scope="module")
def tools():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TESTBED_DEBIAN_SNAPSHOTS", "none")
        return supply.build_tools(ARCHITECTURE, print)


@pytest.fixture
def archive(tools, monkeypatch):
    made = Archive()
    monkeypatch.setattr(index, "FINGERPRINTS", (made.certificate.fingerprint,))
    monkeypatch.setattr(supply.tools, "PACKAGES", ())
    made.add("qemu-user", "1")
    made.add("linux-base", "4.17~bpo13+1", "trixie-backports")
    with serving(lambda path, _: made.files.get(path)) as made.address:
        monkeypatch.setenv("TESTBED_DEBIAN_MIRROR", made.address)
        yield made


@pytest.fixture
def pinned(archive):
    system = [archive.add("perftest", "1", depends="libc6"), archive.add("libc6", "1")]
    return lock.Lock(ARCHITECTURE, "20260131T120000Z", ["perftest"], [], archive.add_kernel("7.3.8"), system)


def fetched(pinned, tools, tmp_path):
    """Each file holds its package's name and version."""
    (out := tmp_path / "out").mkdir()
    said = []
    supply.fetch_system(pinned, tools, out / "debs", said.append)
    versions = dict(path.read_text().split() for path in (out / "debs").iterdir())
    return {lock.without_release(name): version for name, version in versions.items()}, " ".join(said)


def test_a_signed_list_is_believed(archive):
    package = archive.add("perftest", "1")
    assert index.Index(archive.address, "trixie", ARCHITECTURE).versions("perftest") == [package]


def forged_list(archive):
    """Replaces the list, and returns its old hash and its new one."""
    old = archive.files[LIST_FILE]
    new = archive.files[LIST_FILE] = lzma.compress(lzma.decompress(old) + b"Package: forged\n\n", preset=0)
    return (hashlib.sha256(each).hexdigest().encode() for each in (old, new))


def altered_release(archive):
    archive.files[RELEASE_FILE] = archive.files[RELEASE_FILE].replace(*forged_list(archive))


def unsigned_line_first(archive):
    _, new = forged_list(archive)
    archive.files[RELEASE_FILE] = b" %s 1 %s\n%s" % (new, LIST.encode(), archive.files[RELEASE_FILE])


def no_signature(archive):
    archive.files[RELEASE_FILE] = archive.files[RELEASE_FILE].split(b"\n\n", 1)[1].partition(b"-----BEGIN")[0]


def another_key_with_its_keyring(archive):
    archive.files |= Archive().files


def another_suite(archive):
    archive.add(
        "debian-archive-keyring", "1", "trixie-backports", content=archive.files["pool/debian-archive-keyring_1.deb"]
    )
    for name in (RELEASE_FILE, LIST_FILE):
        archive.files[name] = archive.files[name.replace("trixie", "trixie-backports")]


def a_login_page(archive):
    archive.files[RELEASE_FILE] = b"<html>Please log in</html>"


def a_broken_keyring(archive):
    archive.files["pool/debian-archive-keyring_1.deb"] = b"!<arch>\n"


@pytest.mark.parametrize(
    ("tamper", "words"),
    [
        (forged_list, "Packages.xz: it does not have the SHA-256"),
        (altered_release, "not signed by Debian"),
        (unsigned_line_first, "not (signed by Debian|what Debian signed)"),
        (no_signature, "not signed by Debian"),
        (another_key_with_its_keyring, "not signed by Debian"),
        (another_suite, "not what Debian signed for trixie"),
        (a_login_page, "does not list"),
        (a_broken_keyring, "not signed by Debian"),
    ],
)
def test_a_tampered_mirror_is_refused(archive, tamper, words):
    tamper(archive)
    with pytest.raises(MachineError, match=f"refusing {archive.address}/dists/trixie/.*{words}"):
        index.Index(archive.address, "trixie", ARCHITECTURE)


@pytest.mark.parametrize(("content", "words"), [(b"libc6 2", "expected SHA-256"), (b"libc6 1.", "larger than")])
def test_a_tampered_package_is_refused(archive, pinned, tools, tmp_path, content, words):
    archive.files["pool/libc6_1.deb"] = content
    with pytest.raises(MachineError, match=f"refusing .*/pool/libc6_1.deb: .*{words}"):
        fetched(pinned, tools, tmp_path)


def test_a_download_that_breaks_off_is_tried_again(archive, tmp_path):
    package, asked = archive.add("libc6", "1"), []

    def answer(path, handler):
        asked.append(path)
        if len(asked) > 1:
            return archive.files[path]
        begin(handler, package.size)
        return bool(handler.wfile.write(b"lib"))

    with serving(answer) as address:
        assert mirror.download(address, [package], tmp_path) == []
    assert (package.file_in(tmp_path).read_text(), len(asked)) == ("libc6 1", 2)


def test_the_pinned_versions_are_taken_though_there_are_newer(archive, pinned, tools, tmp_path):
    archive.add("libc6", "2")
    archive.add_kernel("7.4.1")
    assert fetched(pinned, tools, tmp_path)[0] == pinned.versions()


@pytest.mark.parametrize("is_altered", [False, True])
def test_dropped_packages_come_from_the_snapshot_archive(archive, pinned, tools, tmp_path, monkeypatch, is_altered):
    old = {
        f"{pinned.date}/{path}": content.upper() if is_altered else content for path, content in archive.files.items()
    }
    archive.drop(*pinned.kernel, *pinned.system)
    with serving(lambda path, _: old.get(path)) as address:
        monkeypatch.delenv("TESTBED_DEBIAN_SNAPSHOTS")
        monkeypatch.setattr(resolver, "snapshot_archive", lambda *_: f"{address}/@SNAPSHOTID@/")
        if is_altered:
            with pytest.raises(MachineError, match="expected SHA-256"):
                fetched(pinned, tools, tmp_path)
        else:
            assert fetched(pinned, tools, tmp_path)[0] == pinned.versions()


def test_apt_knows_where_the_snapshot_archive_is(tools, tmp_path):
    (out := tmp_path / "out").mkdir()
    address = resolver.snapshot_archive(tools, out)
    assert (address[:8], address.count("@SNAPSHOTID@")) == ("https://", 1)


def test_without_snapshots_a_dropped_library_is_replaced_and_the_kernel_stays(
    archive, pinned, tools, tmp_path, monkeypatch
):
    archive.drop(pinned.system[1])
    archive.add("libc6", "2", depends="libnew")
    archive.add("libnew", "1")
    archive.add_kernel("7.3.9")
    monkeypatch.setattr(mirror, "_TRIES", 1)
    with serving(lambda _, handler: handler.send_error(503) or True) as address:
        monkeypatch.setenv("TESTBED_DEBIAN_SNAPSHOTS", address)
        versions, said = fetched(pinned, tools, tmp_path)
    assert versions == pinned.versions() | {"libc6": "2", "libnew": "1"}
    assert "the snapshot archive does not answer" in said


@pytest.mark.parametrize(
    ("offered", "taken"), [(["7.3.9", "7.3.10", "7.4.1"], "7.3.10"), (["7.4.1", "7.10.2"], "7.10.2")]
)
def test_a_dropped_kernel_gives_way_to_its_own_series_first(archive, pinned, tools, tmp_path, offered, taken):
    archive.drop(pinned.kernel[-1])
    archive.add("libc6", "2")
    for release in offered:
        archive.add_kernel(release)
    versions, _ = fetched(pinned, tools, tmp_path)
    kernel = {
        versions[name] for name in (f"linux-image-{ARCHITECTURE}", f"linux-headers-{ARCHITECTURE}", "linux-source")
    }
    assert (kernel, versions["libc6"]) == ({f"{taken}-1~bpo13+1"}, "1")


def test_a_pinned_source_gives_way_only_when_it_is_gone(archive, tools, tmp_path, monkeypatch):
    monkeypatch.setenv("TESTBED_DEBIAN_SNAPSHOTS", "none")
    old, new = (archive.offer_source("valkey", version, "forky") for version in ("9.1", "9.2"))
    said = []

    def fetch():
        return supply.fetch_source(old, "20260131T120000Z", "forky", tools, tmp_path, said.append)

    assert (fetch(), said) == (old, [])
    del archive.files[old.path]
    assert fetch() == new
    assert new.file_in(tmp_path).read_text() == "valkey_9.2.orig.tar.gz"
    assert "taking 9.2-1" in said[0]
    archive.offer_source("another", "1", "forky")
    with pytest.raises(MachineError, match="no source of valkey"):
        fetch()


def test_a_layer_takes_only_what_the_image_lacks(archive, tools, tmp_path):
    archive.add("libc6", "1")
    archive.add("libaio", "1")
    archive.add("fio", "1", depends="libc6, libaio")
    status = f"Package: libc6\nStatus: install ok installed\nArchitecture: {ARCHITECTURE}\nVersion: 1\n\n".encode()
    (out := tmp_path / "out").mkdir()
    supply.fetch_layer(["fio"], status, tools, out / "debs", print)
    assert sorted(path.stem for path in (out / "debs").iterdir()) == ["fio", "libaio"]
    with pytest.raises(InputError, match=r"Debian 13 has no package 'fi\.'"):
        supply.fetch_layer(["fi."], status, tools, out / "debs", print)


@pytest.mark.parametrize("architecture", architectures.MACHINES)
def test_the_locks_are_of_todays_list(architecture):
    """If not, run `make locks`."""
    tested = lock.tested(architecture)
    assert (tested.architecture, tested.wanted) == (architecture, lock.wanted_packages())
    assert {*tested.wanted, f"linux-image-{architecture}", "linux-source"} <= set(tested.versions())
    assert set(supply.tools.PACKAGES) <= {package.name for package in tested.tools}


def test_other_versions_are_named(tmp_path):
    tested = lock.tested(ARCHITECTURE).versions()
    (tmp_path / "packages.txt").write_text(
        f"libc6 9\nlinux-image-9.1.2+deb13-{ARCHITECTURE} 9.1.2-1\nperftest {tested['perftest']}\nfio 1\n"
    )
    kernel = f"linux-image-{ARCHITECTURE}"
    assert image.Image(tmp_path, tmp_path, tmp_path, ARCHITECTURE).untested_packages() == {
        kernel: f"9.1.2-1 (tested: {tested[kernel]})",
        "libc6": f"9 (tested: {tested['libc6']})",
    }


def test_a_users_lock_is_another_image(tmp_path, monkeypatch):
    tested, usual = lock.tested(ARCHITECTURE), image.system_key(ARCHITECTURE)
    monkeypatch.setenv("TESTBED_IMAGE_LOCK", str(path := tmp_path / "lock.json"))
    path.write_text(tested.text(), encoding="utf-8-sig", newline="\r\n")
    assert image.system_key(ARCHITECTURE) == usual
    path.write_text(replace(tested, system=[replace(tested.system[0], sha256="0" * 64), *tested.system[1:]]).text())
    assert image.system_key(ARCHITECTURE) != usual


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"architecture": "mips"}, "is for mips"),
        ({"wanted": []}, "lacks apt, busybox-static"),
        ({"system": [f"../x 1 1 {'0' * 64} pool/x"]}, "is not a name, a version"),
        ({"kernel": 7}, "is not a lock file"),
        ({"kernel": []}, "no kernel"),
        ({"date": "today"}, "is not like 2026"),
    ],
)
def test_a_bad_lock_is_a_clear_error(tmp_path, monkeypatch, change, words):
    monkeypatch.setenv("TESTBED_IMAGE_LOCK", str(path := tmp_path / "lock.json"))
    path.write_text(json.dumps(json.loads(lock.tested(ARCHITECTURE).text()) | change))
    with pytest.raises(InputError, match=words):
        lock.chosen(ARCHITECTURE)
