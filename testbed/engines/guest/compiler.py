"""The image's own clang, copied out of it. Under emulation it would take many seconds just to start."""

from collections.abc import Callable
from pathlib import Path

from testbed.engines.guest import image
from testbed.engines.guest.building import architectures, supply
from testbed.system import cache


def clang(built: image.Image, say: Callable[[str], None]) -> list[str]:
    """The command. It runs with the image's own loader and libraries, so it needs neither root nor a namespace."""
    files = folder(built, say)
    (loader,) = files.glob("ld-linux-*")
    is_native = built.architecture == architectures.host()
    emulator = [] if is_native else supply.build_tools(built.architecture, say).emulator()
    return [*emulator, str(loader), "--library-path", "$ORIGIN", str(files / "clang"), "-fintegrated-cc1"]


def folder(built: image.Image, say: Callable[[str], None]) -> Path:
    def copy_out(into: Path) -> None:
        say("copying the compiler out of the guest image")
        # The Makefile lists each file by the name that the loader looks for, and its real path.
        listed = dict(map(str.split, (built.programs / "clang-files.txt").read_text().splitlines()))
        supply.build_tools(built.architecture, say).copy_out(built.system / "root.img", listed, into)

    return cache.cached("compilers", version(built), copy_out, say)


def version(built: image.Image) -> str:
    return cache.digest(built.system.name, built.package_versions()["clang"])
