"""What the native engine needs of this machine. Each obstacle comes with the command that removes it."""

import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from testbed.system.processes import SYSTEM_PATH

SYSTEM_PYTHON = "/usr/bin/python3"
FIRST_KERNEL = (7, 1)
_KERNEL_PACKAGE = "linux-image-arm64" if platform.machine() == "aarch64" else "linux-image-amd64"
NEWER_KERNEL = f"Next, on Debian 13: sudo apt-get install -t trixie-backports {_KERNEL_PACKAGE}, then reboot"
_COMMANDS = {
    "rdma": "iproute2",
    "mnexec": "mininet",
    "clang": "clang",
    "gcc": "gcc",
    "make": "make",
}
_FILES = {
    "/usr/include/bpf/bpf_helpers.h": "libbpf-dev",
    "/usr/include/infiniband/verbs.h": "libibverbs-dev",
    "/etc/libibverbs.d/rxe.driver": "ibverbs-providers",
    "/usr/lib/python3/dist-packages/pyroute2": "python3-pyroute2",
}
_VERSIONED = ("ibverbs-providers", "perftest", "mininet", "python3-bpfcc")


def obstacles() -> list[str]:
    """What rules out even trying. An old kernel is no obstacle, as its vendor may have backported the rxe fix."""
    found = []
    if not _modprobe("--dry-run", "rdma_rxe") and not Path("/sys/module/rdma_rxe").exists():
        found.append(f"Linux {platform.release()} has no rdma_rxe module (cloud kernels leave it out). {NEWER_KERNEL}")
    missing = [package for command, package in _COMMANDS.items() if not shutil.which(command, path=SYSTEM_PATH)]
    missing += [package for file, package in _FILES.items() if not Path(file).exists()]
    if missing:
        found.append(f"packages are missing. Next: sudo apt-get install {' '.join(sorted(missing))}")
    if os.geteuid():
        found.append("it needs root. Next: run the same command with sudo")
    if not found and not _modprobe("--all", "rdma_rxe", "rdma_ucm", "veth"):
        found.append("rdma_rxe does not load. Next: sudo modprobe rdma_rxe, and read dmesg")
    return found


def kernel_is_old(release: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", release)[:2])) < FIRST_KERNEL


def could_be_provisioned() -> bool:
    """Whether this is Debian 13 with too old a kernel, which `testbed provision` can replace."""
    try:
        codename = platform.freedesktop_os_release().get("VERSION_CODENAME")
    except OSError:
        return False
    return codename == "trixie" and kernel_is_old(platform.release())


def wrong_bcc() -> str | None:
    """PyPI's `bcc` is a library of lattices. The real one always has libbcc.py."""
    pip_folders = [str(path) for path in Path("/usr/local/lib").glob("python3*/dist-packages")]
    for found in (
        *importlib.metadata.distributions(name="bcc"),
        *importlib.metadata.distributions(name="bcc", path=pip_folders),
    ):
        folder = Path(str(found.locate_file("")))
        if not (folder / "bcc" / "libbcc.py").exists():
            return (
                f"the `bcc` in {folder} is PyPI's, an unrelated project that hides the real BCC. "
                "Next: pip uninstall bcc, and sudo apt-get install python3-bpfcc"
            )
    return None


def package_versions(extra: list[str]) -> dict[str, str]:
    """The versions of the usual packages and of `extra`, leaving out any that is not installed."""
    if not shutil.which("dpkg-query"):
        return {}
    command = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Version}\n", *_VERSIONED, *extra]
    listed = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    return {row[1]: row[2] for row in map(str.split, listed.splitlines()) if row[0] == "installed"}


def missing_packages(wanted: list[str]) -> list[str]:
    return sorted(set(wanted) - set(package_versions(wanted))) if wanted else []


def _modprobe(*arguments: str) -> bool:
    path = shutil.which("modprobe", path=SYSTEM_PATH)
    return path is not None and not subprocess.run([path, *arguments], capture_output=True, timeout=120).returncode
