"""The Vagrantfile, as Vagrant reads it. A real `vagrant up` is `make prove-vagrant`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import tomli

from tests.support.machine import CHECKOUT


@pytest.mark.skipif(not shutil.which("vagrant"), reason="Vagrant is not installed")
def test_what_the_vagrantfile_chooses(tmp_path):
    shutil.copy(Path(__file__).with_name("choices.rb"), tmp_path / "Vagrantfile")
    url = "https://boxes.example/debian.box"
    settings = {
        "KIT_VAGRANTFILE": str(CHECKOUT / "Vagrantfile"),
        "TESTBED_BOX": "",
        "VAGRANT_CHECKPOINT_DISABLE": "1",
        "VAGRANT_HOME": str(tmp_path / "home"),
    }
    command = ["vagrant", "choices", "", "school/debian-13", url, "my own.box"]
    chosen = json.loads(subprocess.check_output(command, cwd=tmp_path, env=os.environ | settings, timeout=200))
    assert chosen["mounted"] == []
    assert chosen["virtualbox"] == {
        "box_url": [str(CHECKOUT / "boxes/virtualbox.box")],
        "needs_additions": False,
        "unknown_settings": [],
    }
    names, places = zip(*chosen["boxes"].values(), strict=True)
    assert places == (str(CHECKOUT / "boxes/libvirt.box"), None, url, str(tmp_path / "my own.box"))
    assert names[1] == "school/debian-13"
    assert len(set(names)) == 4  # Vagrant keeps a box by its name, and would not fetch another

    wheel = tomli.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert {*wheel["packages"], *wheel["force-include"]} <= set(chosen["kit"])


def test_the_box_builder_refuses_an_unknown_provider_before_it_writes(tmp_path):
    command = ["sh", CHECKOUT / "scripts/box/build.sh", tmp_path / "boxes", "libvirt", "vmware"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "no box for 'vmware'" in done.stderr) == (2, True)
    assert not (tmp_path / "boxes").exists()
