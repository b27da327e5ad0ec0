"""Which guest a machine gets, and what it is told. `make prove-arm64` runs the arm64 guest itself."""

import platform
import struct

import pytest

from testbed.engines.guest import device_tree, hardware, qemu
from testbed.engines.guest.engine import GuestEngine
from testbed.errors import MachineError
from testbed.results import folder

X86 = "qemu-system-x86_64 is not installed. Next: sudo apt-get install qemu-system-x86"
ARM = "qemu-system-aarch64 is not installed. Next: sudo apt-get install qemu-system-arm"


@pytest.mark.parametrize(
    ("machine", "setting", "advice", "accelerator"),
    [
        ("x86_64", "", X86, "kvm"),
        ("x86_64", "arm64", ARM, "tcg"),
        ("aarch64", "", ARM, "tcg"),
        ("aarch64", "amd64", X86, "tcg"),
    ],
)
def test_the_guest_follows_the_machine_or_the_setting(machine, setting, advice, accelerator, monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(hardware, "_kvm_works", lambda: True)
    for name, value in {"TESTBED_ARCHITECTURE": setting, "TESTBED_KVM": "1", "PATH": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    assert GuestEngine().obstacles() == [advice]
    assert hardware.fastest_accelerator() == accelerator


def test_an_old_qemu_is_named(monkeypatch, tmp_path):
    (program := tmp_path / "qemu-system-aarch64").write_text("#!/bin/sh\necho QEMU emulator version 4.2.1\n")
    program.chmod(0o755)
    monkeypatch.setenv("TESTBED_ARCHITECTURE", "arm64")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(qemu, "_version_of", qemu._version_of.__wrapped__)
    assert qemu.is_installed()
    with pytest.raises(MachineError, match=r"needs QEMU 6\.0 or newer, and qemu-system-aarch64 is 4\.2\.1"):
        qemu.version()


def test_a_device_tree_has_the_standard_layout():
    """Properties come before children, and names and values are padded to four bytes."""
    nodes = bytes.fromhex(
        "00000001 00000000"  # the root
        "00000003 00000005 00000000 76697274 00000000"  # model = "virt"
        "00000001 63707573 00000000"  # cpus
        "00000003 00000000 00000006"  # idle
        "00000002 00000002 00000009"
    )
    names = b"model\0idle\0"
    blob = struct.pack(">10I", 0xD00DFEED, 131, 56, 120, 40, 17, 16, 0, 11, 64) + bytes(16) + nodes + names
    tree = {"cpus": {"idle": b""}, "model": b"virt\0"}
    assert device_tree.flatten(tree) == blob
    assert device_tree.parse(blob) == tree


def test_force_replaces_a_run_whose_guest_hung(tmp_path):
    for name in ("run.json", "hung-cpu.log"):
        (tmp_path / name).write_text("{}")
    folder.claim(tmp_path, "again", overwrite=True)
    assert not (tmp_path / "hung-cpu.log").exists()
