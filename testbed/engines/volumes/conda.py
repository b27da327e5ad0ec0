"""Makes the environment of `setup.conda` with this machine's micromamba, once for each list of packages."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from testbed.agent.messages import CONDA_PREFIX
from testbed.engines.guest.building import architectures
from testbed.engines.protocol import Say
from testbed.errors import InputError, MachineError
from testbed.system import cache
from testbed.system.processes import DIE_WITH_PARENT

_DEADLINE_S = 3600
_PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
# The packages must suit the hosts and not this machine: Debian 13, no GPU, and the plainest CPU.
_HOSTS = {"CONDA_OVERRIDE_GLIBC": "2.41", "CONDA_OVERRIDE_LINUX": "7.1", "CONDA_OVERRIDE_CUDA": ""}


def environment(packages: list[str], say: Say) -> Path:
    """Its files expect to be at CONDA_PREFIX. Raises InputError and MachineError."""
    architecture = architectures.guest()

    def build(entry: Path) -> None:
        if not (micromamba := shutil.which("micromamba") or os.environ.get("MAMBA_EXE")):
            raise MachineError(
                "setup.conda needs micromamba, which is not on the PATH. Next: install it, and run again"
            )
        say(f"installing {', '.join(packages)} from conda-forge")
        command = [micromamba, "create", "--yes", "--override-channels", "--channel", "conda-forge"]
        command += ["--platform", _PLATFORMS[architecture], "--prefix", str(entry / "env")]
        command += ["--relocate-prefix", CONDA_PREFIX, *packages]
        # With downloads of its own, the entry shares no files with the user's environments.
        own = dict.fromkeys(("MAMBA_ROOT_PREFIX", "CONDA_PKGS_DIRS"), str(entry / "downloads"))
        own |= {"CONDA_OVERRIDE_ARCHSPEC": architectures.MACHINES[architecture]}
        _install(command, _HOSTS | own)
        shutil.rmtree(entry / "downloads", ignore_errors=True)

    return cache.cached("conda", cache.digest(architecture, CONDA_PREFIX, *sorted(packages)), build, say) / "env"


def versions(environment: Path) -> dict[str, str]:
    """Of every package in it, since those that were not asked for by name may differ when it is made again."""
    records = (json.loads(path.read_bytes()) for path in sorted(environment.glob("conda-meta/*.json")))
    return {f"conda {each['name']}": f"{each['version']}={each['build']}" for each in records}


def _install(command: list[str], variables: dict[str, str]) -> None:
    try:
        done = subprocess.run(
            [*DIE_WITH_PARENT, *command],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=_DEADLINE_S,
        )
    except subprocess.TimeoutExpired:
        raise MachineError("setup.conda: micromamba did not end within an hour") from None
    if done.returncode:
        complaint = re.search(r"^(error|critical) .*", done.stdout, re.MULTILINE | re.DOTALL)
        last_lines = "\n  ".join((complaint[0] if complaint else done.stdout).strip().splitlines()[-20:])
        kind = InputError if "Could not solve" in last_lines else MachineError
        raise kind(f"setup.conda: micromamba failed:\n  {last_lines}")
