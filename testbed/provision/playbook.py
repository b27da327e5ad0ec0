"""Turns the options of `testbed provision` into the files and variables of playbooks/site.yml, and runs it."""

import importlib.metadata
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from testbed.engines.guest import boards, compiler, image
from testbed.engines.guest.building import architectures
from testbed.engines.native.requirements import FIRST_KERNEL
from testbed.errors import InputError, MachineError
from testbed.paths import DATA, PACKAGE, cache_folder
from testbed.provision import ansible, downloads, inventory, wheel
from testbed.provision.machines import Machine, Machines
from testbed.system import cache
from testbed.system.processes import silence_deadline_s

_SCHEDULER = re.compile(r"(?:tcp://)?(?:\w[\w.-]*|\[[\da-fA-F:.]+\]):(\d{1,5})", re.ASCII)


@dataclass(frozen=True)
class Provisioning:
    inventory: str | None = None  # None is this machine
    limit: str | None = None
    reboot: bool = False
    rebuilt_rxe: bool = False
    scheduler: str | None = None
    same_downloads: bool = False
    sudo_password: str | None = field(default=None, repr=False)

    def check(self) -> None:
        if self.inventory is None:
            if self.reboot:
                raise InputError("--reboot needs --inventory. This machine is yours to reboot, when the command asks")
            if self.limit is not None or self.same_downloads:
                raise InputError(f"{'--same-downloads' if self.same_downloads else '--limit'} needs --inventory")
        if self.limit is not None and not self.limit.strip():
            raise InputError("--limit is empty")  # Ansible would take that for all machines
        if self.scheduler is not None:
            address = _SCHEDULER.fullmatch(self.scheduler)
            if not address or not 0 < int(address[1]) < 65536:
                raise InputError(f"--worker {self.scheduler}: write the scheduler's address as tcp://HOST:PORT")
            if self.rebuilt_rxe:
                raise InputError("--rebuilt-rxe is for native hosts. A worker's guest has that module already")
        if not (_version("ansible-core") and _version("ansible-runner")):
            raise MachineError(
                'provisioning needs ansible-core and ansible-runner. Next, in a clone: pip install ".[provision]"'
            )
        if self.inventory is not None and not shutil.which("ssh"):
            raise MachineError("provisioning other machines needs ssh. Next: sudo apt-get install openssh-client")


@dataclass(frozen=True)
class Outcome:
    machines: list[Machine]
    log: Path | None  # Ansible's own output, kept if a machine is not ready


def provision(request: Provisioning, say: Callable[[str], None], announce: Callable[[Machine], None]) -> Outcome:
    request.check()
    with tempfile.TemporaryDirectory(prefix="testbed-") as name:
        scratch = Path(name)
        selection = [f"--inventory={inventory.source(request.inventory, scratch)}"]
        selection += [f"--limit={request.limit}"] if request.limit else []
        machines = Machines(inventory.names(request.inventory, selection, ansible.environment(scratch)), announce)
        # A copy, because provisioning this machine may replace the kit that is running.
        playbooks = shutil.copytree(DATA / "playbooks", scratch / "playbooks")
        variables = _gather(request, playbooks / "files", say)
        printed = ansible.play(scratch, selection, variables, request.sudo_password, machines)
    ended = list(machines.by_name.values())
    if any(machine.state == "working" for machine in ended):
        raise MachineError("\n  ".join(["Ansible stopped early:", *printed.strip().splitlines()[-12:]]))
    return Outcome(ended, None if all(machine.state == "ready" for machine in ended) else _keep_log(printed))


def _gather(request: Provisioning, files: Path, say: Callable[[str], None]) -> dict[str, object]:
    """Fill `files` with what the roles copy, and return their variables."""
    files.mkdir()
    shutil.copyfile(PACKAGE / "engines" / "guest" / "scripts" / "build-rxe.sh", files / "build-rxe.sh")
    kit = wheel.pack(files)
    # Dask wants the same version on all its machines.
    cluster = [
        f"{kit.name}[cluster]",
        *(f"{name}=={_version(name)}" for name in ("dask", "distributed") if _version(name)),
    ]
    return {
        "testbed_download_settings": downloads.write_settings(files) if request.same_downloads else [],
        "testbed_environment": {
            "TESTBED_ARCHITECTURE": architectures.guest(),
            "TESTBED_DEADLINE": str(silence_deadline_s()),
        },
        "testbed_first_kernel": ".".join(map(str, FIRST_KERNEL)),
        "testbed_image": _link_image(files / "image", say) if request.scheduler else [],
        "testbed_qemu": boards.current().package,
        "testbed_reboot": request.reboot,
        "testbed_rebuilt_rxe": request.rebuilt_rxe,
        "testbed_requirements": cluster if request.scheduler else [kit.name],
        "testbed_scheduler": request.scheduler or "",
        "testbed_wheel": kit.name,
        "testbed_wheel_digest": cache.digest(kit.read_bytes()),
    }


def _link_image(folder: Path, say: Callable[[str], None]) -> list[str]:
    """Link the guest image's files into `folder`, and return the paths of its entries within a cache."""
    built = image.ensure(say)
    clang = compiler.folder(built, say)
    for file in (*built.system.iterdir(), *built.compiled_files(), *clang.iterdir()):
        if file.is_file():
            link = folder / file.relative_to(cache_folder())
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
    entries = built.system, built.programs.parent, built.modules.parent, clang
    return [str(entry.relative_to(cache_folder())) for entry in entries]


def _keep_log(printed: str) -> Path | None:
    log = cache_folder() / "provision.log"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch(0o600)
        log.write_text(printed)
    except OSError:
        return None
    return log


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None
