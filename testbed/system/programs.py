"""The sources of the kit's C programs: the data path, the flow program and the preload library."""

from pathlib import Path

from testbed.paths import DATA, PACKAGE
from testbed.system import cache, processes


def sources() -> dict[str, bytes]:
    """The files by their names in a build folder."""
    workloads = PACKAGE / "workloads" / "c"
    files = {f"bpf/{path.name}": path for path in (DATA / "bpf").glob("*.[ch]")}
    files |= {path.name: path for path in [*workloads.glob("*.[ch]"), workloads / "Makefile"]}
    return {name: files[name].read_bytes() for name in sorted(files)}


def digest() -> str:
    return cache.digest(*(part for file in sources().items() for part in file))


def write_sources(folder: Path) -> None:
    (folder / "bpf").mkdir(parents=True)
    for name, text in sources().items():
        (folder / name).write_bytes(text)


def compile_here(folder: Path) -> None:
    """Build into `folder` with this machine's compilers."""
    write_sources(folder / "sources")
    processes.run("make", "-j2", "-C", str(folder / "sources"), "OUT=..")
