"""The image's own clang, copied out of it. Under emulation it would take many seconds just to start."""

from collections.abc import Callable
from pathlib import Path

from testbed.engines.guest import image
from testbed.engines.guest.building import architectures, supply
from testbed.system import cache


def clang(built: image.Image, say: Callable[[str], None]) -> list[str]:
    """The command. It runs with the image's own loader and libraries, so it needs neither root nor a namespace."""

    def copy_out(folder: Path) -> None:
        say("copying the compiler out of the guest image")
        # The Makefile lists each file by the name that the loader looks for, and its real path.
        listed = dict(map(str.split, (built.programs / "clang-files.txt").read_text().splitlines()))
        supply.build_tools(built.architecture, say).copy_out(built.system / "root.img", listed, folder)

    folder = cache.cached("compilers", version(built), copy_out, say)
    (loader,) = folder.glob("ld-linux-*")
    emulator = (
        [] if built.architecture == architectures.host() else supply.build_tools(built.architecture, say).emulator()
    )
    return [*emulator, str(loader), "--library-path", "$ORIGIN", str(folder / "clang"), "-fintegrated-cc1"]


def version(built: image.Image) -> str:
    return cache.digest(built.system.name, built.package_versions()["clang"])
