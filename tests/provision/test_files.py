"""What provisioning reads on this machine, and what it sends to the others."""

import os
import subprocess
import sys

import pytest
import tomli

from testbed.errors import InputError
from testbed.provision import ansible, downloads, inventory, wheel
from testbed.scenario import loading
from tests.support.machine import CHECKOUT


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=200, **options).stdout


def test_the_wheel_installs_and_packs_itself_again_byte_for_byte(tmp_path):
    packed = wheel.pack(tmp_path)
    output(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", tmp_path / "site", packed)
    (tmp_path / "again").mkdir()
    script = """
import pathlib
from testbed import paths
from testbed.provision import wheel
print(paths.DATA, wheel.pack(pathlib.Path()), sep="\\n")
"""
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "cwd": tmp_path / "again"}
    data, name = output(sys.executable, "-c", script, **installed).splitlines()
    assert data == str(tmp_path / "site/testbed/data")
    assert (tmp_path / "again" / name).read_bytes() == packed.read_bytes()
    built = tomli.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert [folder for folder in built["force-include"].values() if not (tmp_path / "site" / folder).exists()] == []
    assert "is valid" in output(tmp_path / "site/bin/testbed", "validate", "incast-pfc", **installed)


def machines_in(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    (scratch := tmp_path / "scratch").mkdir()
    selection = [f"--inventory={inventory.source(str(tmp_path / name), scratch)}"]
    return inventory.names(name, selection, ansible.environment(scratch))


def test_an_inventory_from_notepad(tmp_path):
    content = "pc[1:2]\r\n\r\n# Raum Süd\r\nteacher@192.0.2.7 \r\n".encode("utf-8-sig")
    assert machines_in(tmp_path, "room 1, south.txt", content) == ["pc1", "pc2", "teacher@192.0.2.7"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[room]\npc1\npc2 teacher\n", r"--inventory class: .*Expected key=value .* got: teacher"),
        (b"# nobody\n", "gives 0 machines"),
        (b"pc1,pc2\n", "'pc1,pc2' is not a machine's name"),
    ],
)
def test_a_bad_inventory_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        machines_in(tmp_path, "class", content)


def test_a_missing_inventory_is_not_taken_for_a_machine(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        inventory.source(str(tmp_path / "clas"), tmp_path)


def test_apt_and_pip_read_the_download_settings(tmp_path, monkeypatch):
    proxy = "http://pupil:a%40b@proxy.example:3128"
    (tmp_path / "school.pem").write_text("the school's certificate")
    (tmp_path / "apt.conf").write_text('Dir::Etc::Parts "/nonexistent";\nDir::Etc::Main "/nonexistent";\n')
    clean = {"PATH": os.environ["PATH"], "PIP_CONFIG_FILE": os.devnull, "APT_CONFIG": str(tmp_path / "apt.conf")}
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in {
        **clean,
        "http_proxy": proxy,
        "HTTPS_PROXY": proxy,
        "no_proxy": "localhost,mirror.example,.lan",
        "PIP_INDEX_URL": "https://index.example/simple",
        "PIP_EXTRA_INDEX_URL": "file:///only/here",
        "PIP_CERT": str(tmp_path / "school.pem"),
    }.items():
        monkeypatch.setenv(name, value)
    assert sorted(downloads.write_settings(tmp_path)) == ["90roce-testbed", "certificates.pem", "pip.conf"]
    assert (tmp_path / "certificates.pem").read_text() == "the school's certificate"
    apt = output("apt-config", "-c", tmp_path / "90roce-testbed", "dump", env=clean).splitlines()
    assert {f'Acquire::https::Proxy "{proxy}";', 'Acquire::http::Proxy::mirror.example "DIRECT";'} <= set(apt)
    pip = output(sys.executable, "-m", "pip", "config", "list", env={"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")})
    assert {f"global.proxy='{proxy}'", "global.index-url='https://index.example/simple'"} <= set(pip.splitlines())
    assert "/only/here" not in pip

    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3128")
    with pytest.raises(InputError, match="other machines cannot reach"):
        downloads.write_settings(tmp_path)


def test_the_proofs_scenarios_lie_on_both_sides_of_stock_rxes_limit():
    loaded = [loading.load(CHECKOUT / "scripts/proof" / name) for name in ("incast.yaml", "large.yaml")]
    assert [len(loading.resolved(each).graph.hosts) > 32 for each in loaded] == [False, True]
