"""The sources of the kit's C programs: the data path, flow programs, preloaded libraries and guest modules."""

from pathlib import Path

from testbed.paths import DATA, PACKAGE
from testbed.scenario import counters
from testbed.system import cache, processes


def sources() -> dict[str, bytes]:
    """All but the guest's modules, by their paths in a build folder."""
    own = PACKAGE / "agent" / "programs" / "c"
    files = {path.relative_to(DATA).as_posix(): path for path in (DATA / "bpf").rglob("*.[ch]")}
    files |= {f"preload/{path.name}": path for path in (PACKAGE / "engines" / "native" / "preload").glob("*.[ch]")}
    files |= {path.name: path for path in [*own.glob("*.[ch]"), own / "Makefile"]}
    return {name: files[name].read_bytes() for name in sorted(files)} | {
        "bpf/core/counters.h": counters.c_header().encode()
    }


def module_sources() -> dict[str, bytes]:
    """The guest's kernel modules, which are built apart from the rest."""
    return {path.name: path.read_bytes() for path in sorted((PACKAGE / "engines" / "guest" / "kernel").iterdir())}


def digest() -> str:
    return digest_of(sources())


def digest_of(files: dict[str, bytes]) -> str:
    return cache.digest(*(part for file in files.items() for part in file))


def write(files: dict[str, bytes], folder: Path) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


def compile_here(folder: Path) -> None:
    """Build into `folder` with this machine's compilers."""
    write(sources(), folder / "sources")
    processes.run("make", "-j2", "-C", str(folder / "sources"), "OUT=..")
