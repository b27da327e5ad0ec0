"""The guest image: a Debian system, and the kit's programs and modules compiled for it. Only this needs root."""

import errno
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from testbed.engines import programs
from testbed.errors import InputError, MachineError
from testbed.paths import DATA, cache_folder
from testbed.system import cache
from testbed.system.processes import SYSTEM_PATH, Reader

_SCRIPTS = Path(__file__).parent / "scripts"
_SYSTEM_SCRIPTS = ("build-system.sh", "build-rxe.sh", "tree.sh", "initrd-init.sh", "init.sh")
_BUILD_SILENCE_S = 1800
_FULL_BYTES = 16 << 20
_PASSED_ON = ("http_proxy", "https_proxy", "no_proxy")
_NEEDED = {
    "debootstrap": "/usr/sbin/debootstrap",
    "e2fsprogs": "/sbin/mkfs.ext4",
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
}


@dataclass(frozen=True)
class Image:
    system: Path
    programs: Path
    modules: Path
    layer: Path | None = None  # a user's extra packages

    def compiled_files(self) -> list[Path]:
        return [*self.programs.iterdir(), *self.modules.iterdir()]

    def version(self) -> str:
        """A digest of the sources that the image was built from."""
        return cache.digest(self.programs.parent.name, self.modules.parent.name)

    def package_versions(self) -> dict[str, str]:
        lines = ((self.layer or self.system) / "packages.txt").read_text().splitlines()
        return {name.partition(":")[0]: version for name, version in map(str.split, lines)}


def packages() -> list[str]:
    lines = (DATA / "playbooks" / "packages.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def is_built() -> bool:
    keys = map(_compiled_key, (programs.sources(), programs.module_sources()))
    return cache.entry("systems", _system_key()).is_dir() and all(cache.entry("programs", key).is_dir() for key in keys)


def build_obstacle() -> str | None:
    """What keeps this machine from building the image, with the next command."""
    if platform.machine() != "x86_64":
        return f"the guest image can be built only on x86_64, and this is {platform.machine()}"
    if missing := " ".join(package for package, file in _NEEDED.items() if not Path(file).exists()):
        return f"building the guest image needs {missing}. Next: sudo apt-get install {missing}"
    if os.geteuid() and not shutil.which("sudo"):
        return (
            "building the guest image needs root, and there is no sudo. Next, as root: "
            f"TESTBED_CACHE={cache_folder()} testbed setup, then chown -R that folder to this account"
        )
    return None


def ensure(say: Callable[[str], None], extra_packages: Iterable[str] = ()) -> Image:
    def build_system(folder: Path) -> None:
        mirror = os.environ.get("TESTBED_DEBIAN_MIRROR", "")
        _run_as_root("build-system.sh", [str(folder), mirror, *packages()], say)

    def compiled(what: str, sources: dict[str, bytes]) -> Path:
        def build(folder: Path) -> None:
            programs.write(sources, folder / "sources")
            _run_as_root("build-programs.sh", [str(folder), str(system / "root.img"), what], say)

        return cache.cached("programs", _compiled_key(sources), build, say) / "programs"

    def build_layer(folder: Path) -> None:
        _run_as_root("build-layer.sh", [str(folder), str(system / "root.img"), *extras], say)

    system = cache.cached("systems", _system_key(), build_system, say)
    datapath = compiled("the data path", programs.sources())
    built = Image(system, datapath, compiled("the clock", programs.module_sources()))
    if not (extras := sorted(set(extra_packages) - set(built.package_versions()))):
        return built
    key = cache.digest(stamp(system), (_SCRIPTS / "build-layer.sh").read_bytes(), *extras)
    return replace(built, layer=cache.cached("layers", key, build_layer, say))


def stamp(folder: Path) -> str:
    """Changes when an image is rebuilt: the new one has the same inputs, and so the same key, but other contents."""
    return " ".join(f"{path} {path.stat().st_mtime_ns}" for path in folder.glob("*.img"))


def _system_key() -> str:
    return cache.digest(*packages(), *((_SCRIPTS / name).read_bytes() for name in _SYSTEM_SCRIPTS))


def _compiled_key(sources: dict[str, bytes]) -> str:
    return cache.digest(_system_key(), programs.digest_of(sources), (_SCRIPTS / "build-programs.sh").read_bytes())


def _run_as_root(script: str, arguments: list[str], say: Callable[[str], None]) -> None:
    if obstacle := build_obstacle():
        raise MachineError(obstacle)
    if os.geteuid():
        say("building the guest image needs root, once: asking sudo")
    command = [
        *(["sudo"] if os.geteuid() else []),
        *("env", "-i", f"PATH={SYSTEM_PATH}"),
        *(f"{name}={os.environ[name]}" for name in _PASSED_ON if name in os.environ),
        *("unshare", "--mount", "--propagation", "private", "--pid", "--fork", "--mount-proc"),
        *("sh", str(_SCRIPTS / "supervise.sh"), str(_SCRIPTS / script), *arguments),
    ]
    log_path = Path(arguments[0]).with_suffix(".log")
    pipe = subprocess.PIPE
    with (
        log_path.open("w", buffering=1) as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as build,
    ):
        assert build.stdout
        output = Reader(build.stdout)
        with suppress(EOFError, TimeoutError):  # leaving the block closes stdin, which ends the build
            while True:
                line = output.line(_BUILD_SILENCE_S)
                print(line, file=log)
                if line.startswith("== "):
                    say(f"building the guest image: {line[3:]}")
    if build.returncode:
        printed = log_path.read_text()
        if unknown := re.search(r"^E: (?:Unable to locate package|Package) '?([^\s']+)", printed, re.M):
            raise InputError(f"setup.packages: Debian 13 has no package {unknown[1]!r}")
        # The file tree is built in memory, so "No space left" alone does not show that the disk is full.
        if "No space left" in printed and shutil.disk_usage(log_path).free < _FULL_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        last_lines = "\n  ".join(printed.splitlines()[-12:])
        raise MachineError(f"building the guest image failed. The log is {log_path}\n  {last_lines}")
