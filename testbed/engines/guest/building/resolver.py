"""Asks Debian 13's apt which packages a request needs. It works on verified lists, and never uses the network."""

import re
import shutil
from pathlib import Path

from testbed.engines.guest.building.index import Index
from testbed.engines.guest.building.mirror import Package
from testbed.engines.guest.building.tools import Tools

# apt takes its settings, lists and state from the folder `apt`, and nothing from the host.
_SETTINGS = """
Dir "./apt";
Dir::State::status "./apt/status";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
Dir::dpkg::cputable "./apt/cputable";
Dir::dpkg::tupletable "./apt/tupletable";
APT::Architecture "ARCHITECTURE";
APT::Architectures { "ARCHITECTURE"; };
APT::Install-Recommends "false";
APT::Cmd::Pattern-Only "true";
APT::System "Debian dpkg interface";
"""
_LISTS = "var/lib/apt/lists"


def resolve(tools: Tools, indexes: list[Index], request: list[str], out: Path, status: bytes = b"") -> list[Package]:
    """What must be added to a system whose dpkg has this `status`. Raises StepError if apt finds no way."""
    folder = _prepare(tools, out)
    (folder / "status").write_bytes(status)
    sources = "".join(f"deb [trusted=yes] file:/mirror {index.suite} main\n" for index in indexes)
    (folder / "etc/apt/sources.list").write_text(sources)
    for index in indexes:
        stem = f"{_LISTS}/_mirror_dists_{index.suite}"
        (folder / f"{stem}_Release").write_text(index.release, encoding="utf-8")
        (folder / f"{stem}_main_binary-{tools.architecture}_Packages").write_text(index.text, encoding="utf-8")
    printed = tools.run(["apt-get", "--simulate", "--no-remove", "install", *request], out, APT_CONFIG="apt/settings")
    shutil.rmtree(folder)
    return [
        next(package for index in indexes for package in index.versions(name) if package.version == version)
        for name, version in re.findall(r"^Inst ([^\s:]+)\S* (?:\[\S+\] )?\((\S+)", printed, re.M)
    ]


def snapshot_archive(tools: Tools, out: Path) -> str:
    """The address of the archive of all that Debian has ever published, with @SNAPSHOTID@ in the place of a date."""
    folder = _prepare(tools, out)
    command = ["apt-config", "dump", "--format", "%v%n", "Acquire::Snapshots::URI::Origin::Debian"]
    printed = tools.run(command, out, APT_CONFIG="apt/settings")
    shutil.rmtree(folder)
    return printed.splitlines()[-1]


def _prepare(tools: Tools, out: Path) -> Path:
    folder = out / "apt"
    for part in (_LISTS, "etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/cache/apt/archives/partial"):
        (folder / part).mkdir(parents=True)
    for table in ("cputable", "tupletable"):
        shutil.copyfile(tools.folder / "share" / table, folder / table)
    (folder / "settings").write_text(_SETTINGS.replace("ARCHITECTURE", tools.architecture))
    return folder
