"""`testbed provision` with the real Ansible, against machines that it must leave alone.

Machines that it does set up take too long under emulation: see `make prove-ssh`.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from testbed.errors import InputError, MachineError
from testbed.provision import playbook
from testbed.provision.playbook import Provisioning

DEBIAN_13 = "system=debian trixie\nname=Debian 13\narchitecture=arm64\nuser=1000\n"


def stand_in(folder, name, script):
    """An inventory line for a machine that is only a script in the place of ssh."""
    ssh = folder / name
    ssh.write_text(f"#!/bin/sh\necho x >>{folder}/{name}.calls\n{script}\n")
    ssh.chmod(0o755)
    return f"{name} ansible_ssh_executable={ssh}\n"


def start(folder, inventory, *options):
    (folder / "class").write_text(inventory)
    return subprocess.Popen(
        [sys.executable, "-m", "testbed", "provision", "-i", "class", *options],
        cwd=folder,
        env=os.environ | {"TESTBED_CACHE": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_each_machine_gets_its_own_verdict(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        inventory = f"off ansible_host=127.0.0.1 ansible_port={closed.getsockname()[1]}\n"
        inventory += stand_in(tmp_path, "ubuntu", "printf 'system=ubuntu noble\nname=Ubuntu [bold]24.04\n'")
        inventory += stand_in(tmp_path, "boxed", f"printf '{DEBIAN_13}container=lxc\n'")
        no_sudo = "case $* in *BECOME*) echo 'sh: 1: sudo: not found'; exit 127;; esac"
        inventory += stand_in(tmp_path, "nosudo", f"{no_sudo}; printf '{DEBIAN_13}container=none\n'")
        inventory += stand_in(tmp_path, "spared", "")
        command = start(tmp_path, inventory, "--limit", "all,!spared", "--reboot")
        printed = command.communicate(timeout=200)[0]
    assert command.returncode == 3
    assert "off: unreachable, nothing changed" in printed
    assert "Connection refused" in printed
    assert "ubuntu: not ready, nothing changed\n  It runs Ubuntu [bold]24.04, and only Debian 13" in printed
    assert "boxed: not ready, nothing changed\n  It is a container (lxc)" in printed
    assert "It has no sudo. Next: log in as root" in printed
    assert "Ready: 0 of 4" in printed
    assert [(tmp_path / f"{name}.calls").read_text() for name in ("ubuntu", "boxed")] == ["x\n"] * 2
    assert not (tmp_path / "spared.calls").exists()
    assert "PLAY RECAP" in (tmp_path / "provision.log").read_text()


def test_an_interrupt_ends_ansible_and_its_ssh(tmp_path):
    command = start(tmp_path, stand_in(tmp_path, "slow", f"echo $$ >{tmp_path}/pid; exec sleep 200"))
    assert command.stdout.readline() == "... slow: Connect\n"
    deadline = time.monotonic() + 60
    while not (tmp_path / "pid").exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    command.send_signal(signal.SIGINT)
    assert "Traceback" not in command.communicate(timeout=60)[0]
    assert command.returncode == 130
    ssh = Path("/proc", (tmp_path / "pid").read_text().strip(), "cwd")
    while ssh.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not ssh.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reboot": True}, "--reboot needs --inventory"),
        ({"limit": "pc1"}, "--limit needs --inventory"),
        ({"same_downloads": True}, "--same-downloads needs --inventory"),
        ({"inventory": "class", "limit": " "}, "--limit is empty"),
        ({"scheduler": "head:8786", "rebuilt_rxe": True}, "is for native hosts"),
        *(
            ({"scheduler": address}, "tcp://HOST:PORT")
            for address in ("", "head", "head:0", "head:65536", "head:1 --preload x", "head:1\n", "{{ x }}:1", "-x:1")
        ),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Provisioning(**options).check()


def test_without_ansible_it_says_what_to_install(monkeypatch):
    for address in ("tcp://head.example:8786", "192.0.2.1:8786", "tcp://[2001:db8::1]:8786"):
        Provisioning(scheduler=address).check()
    monkeypatch.setattr(playbook, "_version", lambda package: None)
    with pytest.raises(MachineError, match=r'pip install "\.\[provision\]"'):
        Provisioning().check()
