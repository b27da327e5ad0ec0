"""Gets the packages for a build: the pinned ones while they can be had, and otherwise their nearest successors.

Mirrors drop old versions. A pinned file is sought on the mirror, and then in Debian's snapshot archive.
"""

import os
import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

from testbed.engines.guest.building import architectures, lock, mirror, resolver, tools
from testbed.engines.guest.building.index import BACKPORTS, RELEASE, Index
from testbed.engines.guest.building.lock import Lock
from testbed.engines.guest.building.mirror import Package
from testbed.engines.guest.building.tools import StepError, Tools
from testbed.engines.protocol import Say
from testbed.errors import InputError, MachineError
from testbed.system import cache


def tools_key(architecture: str) -> str:
    return cache.digest(tools.LAYOUT, architecture, *(package.sha256 for package in _tool_pins(architecture)))


def build_tools(architecture: str, say: Say) -> Tools:
    """For a guest of this architecture. Their versions do not show in the image, so newer ones do as well."""

    def build(folder: Path) -> None:
        say("building the guest image: fetching the tools")
        server, debs, made = mirror.address(), folder / "debs", Tools(folder, architecture)
        pins = _tool_pins(architecture)
        proot = [package for package in pins if package.name == "proot"]
        if mirror.download(server, set(pins) - set(proot), debs):
            shutil.rmtree(debs)
            names = [package.name for package in pins if package.name in (*tools.PACKAGES, tools.EMULATOR)]
            current = Index(server, RELEASE, architectures.host()).with_libraries(names)
            _download_all([package for package in current if package.name != "proot"], debs)
        for deb in sorted(debs.iterdir()):
            tools.unpack(deb, folder, architecture)
        # Debian 13's own proot is ten years older than the pinned one, and so is the last resort.
        if _download_pinned(proot, lock.tested(architectures.host()).date, made, debs, say):
            _download_all(Index(server, RELEASE, architectures.host()).versions("proot"), debs)
        tools.unpack(debs / "proot.deb", folder, architecture)
        shutil.rmtree(debs)

    return Tools(cache.cached("tools", tools_key(architecture), build, say), architecture)


def fetch_system(pinned: Lock, using: Tools, debs: Path, say: Say) -> None:
    say("building the guest image: fetching Debian 13")
    pins = [*pinned.kernel, *pinned.system]
    if not (gone := _download_pinned(pins, pinned.date, using, debs, say)):
        return
    say(f"{len(gone)} of the pinned packages cannot be had any more: taking their successors")
    current = _resolve_system(_indexes(using.architecture), using, debs.parent, pinned)
    kernel = current.kernel if set(gone) & set(pinned.kernel) else pinned.kernel
    taken = {*kernel, *(current.system if set(gone) & set(pinned.system) else pinned.system)}
    for package in set(pins) - taken:
        package.file_in(debs).unlink(missing_ok=True)
    _download_all([package for package in taken if not package.file_in(debs).exists()], debs)


def fetch_layer(names: list[str], status: bytes, using: Tools, debs: Path, say: Say) -> None:
    say(f"building the guest image: fetching {' '.join(names)}")
    try:
        needed = resolver.resolve(using, _indexes(using.architecture), names, debs.parent, status)
    except StepError as error:
        if unknown := re.search(r"^E: (?:Unable to locate package|Package) '?([^\s']+)", error.printed, re.M):
            raise InputError(f"setup.packages: Debian 13 has no package {unknown[1]!r}") from None
        raise
    _download_all(needed, debs)


def fetch_source(pinned: Package, date: str, suite: str, using: Tools, folder: Path, say: Say) -> Package:
    """Returns the release that it put into the folder: the pinned one, or else the one that the suite has now."""
    if not _download_pinned([pinned], date, using, folder, say):
        return pinned
    release = Index(mirror.address(), RELEASE, using.architecture)
    if not (current := Index(release.server, suite, "source", release.keys).upstream_releases(pinned.name)[-1:]):
        raise MachineError(f"{release.server} has no source of {pinned.name} in {suite}. Next: update the kit")
    say(f"warning: {pinned.name} {pinned.version} cannot be had any more: taking {current[0].version}")
    _download_all(current, folder)
    return current[0]


def newest(architecture: str, out: Path, say: Say) -> Lock:
    """A lock of what the mirror has today. `out` is an empty folder to work in."""
    using = replace(build_tools(architectures.host(), say), architecture=architecture)
    say(f"reading the mirror's lists for {architecture}")
    return _resolve_system(_indexes(architecture), using, out, None)


def _tool_pins(architecture: str) -> list[Package]:
    pins = lock.tested(architectures.host()).tools
    return [package for package in pins if package.name != tools.EMULATOR or architecture != architectures.host()]


def _indexes(architecture: str) -> list[Index]:
    release = Index(mirror.address(), RELEASE, architecture)
    return [release, Index(release.server, BACKPORTS, architecture, release.keys)]


def _resolve_system(indexes: list[Index], using: Tools, out: Path, near: Lock | None) -> Lock:
    release, backports = indexes
    source, kernel_request = _choose_kernel(backports, near)
    wanted = near.wanted if near else lock.wanted_packages()
    found = resolver.resolve(using, indexes, [*release.required(), *wanted, *kernel_request], out)
    kernel = [package for package in found if package in backports.versions(package.name)]
    # The pinned proot is from a later Debian, and stays.
    proot = [package for package in lock.tested(using.architecture).tools if package.name == "proot"]
    others = [each for each in release.with_libraries([*tools.PACKAGES, tools.EMULATOR]) if each.name != "proot"]
    date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    system = [package for package in found if package not in kernel]
    return Lock(using.architecture, date, wanted, [*proot, *others], [source, *kernel], system)


def _choose_kernel(backports: Index, near: Lock | None) -> tuple[Package, list[str]]:
    """The source's package, and what to ask apt for. The kit's modules are likeliest to fit the pinned series."""
    pinned_names = {package.name for package in near.kernel} if near else set()
    sources = [name for name in backports.names() if re.fullmatch(r"linux-source-[\d.]+", name)]
    releases = {
        package.version: found[1]
        for name in backports.names()
        if (found := re.fullmatch(rf"linux-image-(\d[^-]+-{backports.architecture})", name))
        and backports.versions(f"linux-headers-{found[1]}")
        for package in backports.versions(name)
    }
    whole = [source for name in sources for source in backports.versions(name) if source.version in releases]
    if not whole:
        raise MachineError(f"{backports.server} has no kernel with its headers and source in {BACKPORTS}")
    source = max(whole, key=lambda each: (each.name in pinned_names, [*map(int, re.findall(r"\d+", each.version))]))
    request = [f"linux-{part}-{releases[source.version]}={source.version}" for part in ("image", "headers")]
    return source, [*request, f"linux-base/{BACKPORTS}"]


def _download_pinned(pins: list[Package], date: str, using: Tools, debs: Path, say: Say) -> list[Package]:
    """Returns those that neither the mirror nor the snapshot archive gave."""
    gone = mirror.download(mirror.address(), pins, debs)
    if not gone or os.environ.get("TESTBED_DEBIAN_SNAPSHOTS") == "none":
        return gone
    archive = mirror.address_in("TESTBED_DEBIAN_SNAPSHOTS") or resolver.snapshot_archive(using, debs.parent)
    say(f"the mirror has dropped {len(gone)} of the pinned packages: asking Debian's snapshot archive")
    try:
        return mirror.download(archive.replace("@SNAPSHOTID@", date).rstrip("/"), gone, debs)
    except mirror.UnreachableError:
        say("the snapshot archive does not answer")
        for package in gone:
            package.file_in(debs).unlink(missing_ok=True)
        return gone


def _download_all(packages: list[Package], debs: Path) -> None:
    server = mirror.address()
    if gone := mirror.download(server, packages, debs):
        raise MachineError(f"{server} lists {gone[0].path} but does not have it. It may be updating. Next: try again")
