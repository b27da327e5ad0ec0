"""Lock files: the version and hash of every package that goes into an image, and of the tools that build it."""

import json
import os
import re
from dataclasses import astuple, dataclass
from functools import lru_cache
from pathlib import Path

from testbed.engines.guest.building.mirror import Package
from testbed.errors import InputError
from testbed.paths import DATA

TESTED = Path(__file__).parent / "locks"
_SECTIONS = ("tools", "kernel", "system")
_PIN = re.compile(r"[a-z0-9][a-z0-9+.-]+ [\w.+:~-]+ \d+ [0-9a-f]{64} pool/[\w.+~/-]+")


@dataclass(frozen=True)
class Lock:
    architecture: str
    date: str  # when the mirror had these packages, as Debian's snapshot archive writes it: 20260131T120000Z
    wanted: list[str]  # what was asked for; the rest is what that depends on
    tools: list[Package]  # for building on this architecture
    kernel: list[Package]  # with its headers and source, from backports
    system: list[Package]

    def versions(self) -> dict[str, str]:
        return {without_release(package.name): package.version for package in (*self.kernel, *self.system)}

    def text(self) -> str:
        """JSON, with a line for each package: its name, version, size, SHA-256 and path on a mirror."""
        lines = {
            section: sorted(" ".join(map(str, astuple(pin))) for pin in getattr(self, section)) for section in _SECTIONS
        }
        return json.dumps(vars(self) | lines, indent=1) + "\n"


def wanted_packages() -> list[str]:
    """The list that native hosts share, less the kernel, which the lock names by its version."""
    lines = (DATA / "playbooks" / "packages.txt").read_text().splitlines()
    listed = [line for line in lines if line and not line.startswith(("#", "linux-"))]
    # tiny-initramfs only satisfies the kernel's dependency. The guest's initrd is made from busybox.
    return sorted([*listed, "apt", "busybox-static", "tiny-initramfs"])


def tested(architecture: str) -> Lock:
    return _parse((TESTED / f"{architecture}.json").read_bytes())


def chosen(architecture: str) -> Lock:
    """The tested lock, unless TESTBED_IMAGE_LOCK names another."""
    path = os.environ.get("TESTBED_IMAGE_LOCK") or TESTED / f"{architecture}.json"
    try:
        lock = _parse(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"TESTBED_IMAGE_LOCK: cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a lock file as `testbed image lock` writes them: {cause}") from None
    if lock.architecture != architecture:
        raise InputError(f"{path} is for {lock.architecture}, and the guest is {architecture}")
    if not {"linux-source", f"linux-image-{architecture}"} <= set(lock.versions()):
        raise InputError(f"{path} has no kernel with its source. Next: testbed image lock --force {path}")
    if lacking := set(wanted_packages()) - set(lock.wanted):
        raise InputError(f"{path} lacks {', '.join(sorted(lacking))}. Next: testbed image lock --force {path}")
    return lock


def differences(installed: dict[str, str], architecture: str) -> dict[str, str]:
    """Each package of the tested set that is installed at another version, with words for both versions."""
    pinned = tested(architecture).versions()
    return {
        name: f"{installed[name]} (tested: {old})" for name, old in pinned.items() if installed.get(name, old) != old
    }


def without_release(name: str) -> str:
    """linux-image-7.3.8+deb13-amd64 and its successors are all linux-image-amd64."""
    return re.sub(r"-\d+\.\d+[^-]*", "", name) if name.startswith("linux-") else name


@lru_cache(maxsize=4)
def _parse(content: bytes) -> Lock:
    data = json.loads(content)
    sections = [list(map(_pin, data[section])) for section in _SECTIONS]
    if not re.fullmatch(r"\d{8}T\d{6}Z", data["date"]):
        raise ValueError(f"the date {data['date']!r} is not like 20260131T120000Z")
    return Lock(data["architecture"], data["date"], list(map(str, data["wanted"])), *sections)


def _pin(line: str) -> Package:
    if not _PIN.fullmatch(line):
        raise ValueError(f"{line!r} is not a name, a version, a size, a SHA-256 and a path")
    name, version, size, sha256, path = line.split()
    return Package(name, version, int(size), sha256, path)
