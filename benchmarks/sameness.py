"""Proofs that a result depends neither on the build of the image nor on KVM. They take too long for the tests.

`make prove-rebuild` builds a second image from nothing. `make prove-kvm` runs the kit inside a guest whose emulated CPU
has AMD's virtualisation, so it needs no KVM on this machine.
"""

import filecmp
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import testbed
from benchmarks.measuring import dcqcn_incast
from testbed.engines.guest import image
from testbed.engines.guest.hardware import Accelerator, Hardware
from testbed.paths import cache_folder
from tests.support.machine import machine_on

_LOSSY = {"topology": {"leaves": 2}, "faults": [{"port": "leaf1:spine1", "loss": "1%"}]}
_READ = {"from": "h2", "to": "h4", "bytes": "2MB", "verb": "read"}
FLOWS = {
    "incast": dcqcn_incast(),
    "lossy": _LOSSY | {"flows": [_READ], "workloads": [{"kind": "all-reduce", "bytes": "600KB"}]},
    "multipath": _LOSSY | {"flows": [_READ], "profile": "mrc-like"},
}
_ENDS = {"from": "h1", "to": "h4"}
_PYTHON = "import os, random, time; print(os.getpid(), random.random(), sum(range(3_000_000)), time.time())"
PROGRAMS = {
    "programs": _LOSSY
    | {
        "flows": [_READ, {"from": "h3", "to": "h6", "bytes": "1MB", "program": "iperf3"}],
        "workloads": [
            *({"kind": kind, **_ENDS} for kind in ("pingpong", "rping")),
            *(
                {"kind": "perftest", "test": test, "iterations": 100, **_ENDS}
                for test in ("ib_write_lat", "ib_send_bw")
            ),
        ],
        "commands": [{"host": "h5", "run": ["python3", "-c", _PYTHON]}, {"host": "h2", "run": "ping -c3 -i0.01 h5"}],
    }
}


class _Virtualising(Hardware):
    """With the file `cache.img`, from the working folder, as its disk."""

    def arguments(self) -> list[str]:
        arguments = super().arguments()
        arguments[arguments.index("-cpu") + 1] += ",+svm,+npt"
        return [*arguments, "-drive", "file=cache.img,format=raw,if=virtio,readonly=on"]


def _here(scenario: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return testbed.run(scenario, folder, engine="guest").data


def differences(first: dict[str, Any], second: dict[str, Any], ignored: set[str]) -> list[str]:
    return [key for key in first | second if key not in ignored and first.get(key) != second.get(key)]


def rebuild() -> dict[str, list[str]]:
    cases = FLOWS | PROGRAMS
    first = {name: _here(scenario) for name, scenario in cases.items()}
    system, files = image.ensure(print).system, ("root.img", "initrd", "vmlinuz")
    with tempfile.TemporaryDirectory() as other_cache:
        os.environ["TESTBED_CACHE"] = other_cache
        _, unequal, missing = filecmp.cmpfiles(system, image.ensure(print).system, files, shallow=False)
        results = {name: differences(first[name], _here(scenario), set()) for name, scenario in cases.items()}
        return {"image": unequal + missing} | results


def kvm() -> dict[str, list[str]]:
    os.environ |= {"TESTBED_KVM": "0", "TESTBED_DEADLINE": "3600"}
    built, found = image.ensure(print, ["qemu-system-x86"]), {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for entry in (built.system, built.programs.parent, built.modules.parent):
            shutil.copytree(entry, Path("cache", entry.relative_to(cache_folder())))
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-d", "cache", "cache.img", "4G"], check=True)
        hardware = _Virtualising(built.system, Accelerator.EMULATION, 4096, layer=built.layer)
        with machine_on(hardware, built, Path("console.log")) as machine:
            machine.check("modprobe -a kvm_amd virtio_pci virtio_blk && mount -o ro /dev/vda /mnt")
            machine.check("mkdir -p ~/.cache/roce-testbed && cp -rs /mnt/systems /mnt/programs ~/.cache/roce-testbed")
            for name, scenario in FLOWS.items():
                machine.check("cat >case.json", json.dumps(scenario))
                print(machine.check("python3 -m testbed run case.json -o run --force"), flush=True)
                nested = json.loads(machine.check("cat run/result.json"))
                found[name] = differences(_here(scenario), nested, {"scenario", "versions", "accelerator"})
                found[name] += ["it did not use KVM"] * (nested["accelerator"] != Accelerator.KVM)
    return found


if __name__ == "__main__":
    outcomes = {"rebuild": rebuild, "kvm": kvm}[sys.argv[1]]()
    for case, differing in outcomes.items():
        print(f"{case}: {'differs in ' + ', '.join(differing) if differing else 'the same'}")
    sys.exit(any(outcomes.values()))
