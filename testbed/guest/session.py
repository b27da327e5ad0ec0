"""The guest engine: a chain of snapshots, each one step further, and a guest restored from the last.

    booted -> the kit's code in, the data path loaded -> this topology built

A run always starts from a restored snapshot, so its first time and its repeats are the same.
"""

import io
import tarfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from testbed.errors import MachineError
from testbed.guest import image, loader, qemu
from testbed.guest.qemu import Guest, Hardware, SnapshotError
from testbed.paths import PACKAGE, cache_folder
from testbed.system import cache, channel
from testbed.system.agent_link import AgentLink
from testbed.system.channel import Message

_MOST_SNAPSHOT_BYTES = 8 << 30
_AGENT_FILES = (
    *("__init__.py", "errors.py", "model/__init__.py", "model/addresses.py", "model/clock.py"),
    *(f"{package}/*.py" for package in ("agent", "datapath", "fabric", "system", "workloads")),
)
_VERSIONED = ("linux-image-amd64", "ibverbs-providers", "perftest", "mininet", "python3-bpfcc")

Step = tuple[str, bytes]  # what the user is told, and what the guest is sent


def archive(files: dict[str, Path]) -> bytes:
    """A tar file that depends on the files' names and contents alone."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, path in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mode = path.stat().st_size, 0o755
            tar.addfile(member, io.BytesIO(path.read_bytes()))
    return packed.getvalue()


def agent_files(built: image.Image) -> dict[str, Path]:
    code = [path for pattern in _AGENT_FILES for path in PACKAGE.glob(pattern)]
    files = {f"testbed/{path.relative_to(PACKAGE)}": path for path in code}
    return files | {f"programs/{path.name}": path for path in built.programs.iterdir()}


def link_to(guest: Guest, console: Path) -> AgentLink:
    def converse(request: Message) -> Iterator[Message]:
        guest.send(channel.encode(request))
        for reply in guest.replies():
            yield channel.decode(io.BytesIO(reply).read)

    return AgentLink(converse, console)


def restore(hardware: Hardware, steps: list[Step], console: Path, say: Callable[[str], None]) -> Guest:
    """A guest that has booted and taken these steps, from the cache as far as it goes."""
    key = cache.digest(
        qemu.version(),
        # A snapshot remembers the file system, and a rebuilt image has another.
        str((hardware.system / "root.img").stat().st_mtime_ns),
        *hardware.arguments(),
        Path(loader.__file__).read_bytes(),
        *(sent for _, sent in steps),
    )

    def build(folder: Path) -> None:
        if not steps:
            say("booting the guest")
        with closing(restore(hardware, steps[:-1], console, say) if steps else Guest(hardware, console)) as guest:
            if steps:
                say(steps[-1][0])
                _take_step(guest, steps[-1][1], console)
            guest.save(folder / "state")
        cache.prune("snapshots", _MOST_SNAPSHOT_BYTES)

    try:
        return Guest(hardware, console, cache.cached("snapshots", key, build, say) / "state")
    except SnapshotError:
        say("a snapshot is damaged: making it again")
        cache.discard(cache.entry("snapshots", key))
        return Guest(hardware, console, cache.cached("snapshots", key, build, say) / "state")


def _take_step(guest: Guest, sent: bytes, console: Path) -> None:
    guest.send(sent)
    for raw in guest.replies():
        if error := channel.decode(io.BytesIO(raw).read).get("error"):
            raise MachineError(f"{error}\nThe guest's console is kept in {console}")


def load_step(built: image.Image) -> Step:
    return "loading the data path", archive(agent_files(built))


def prepare(say: Callable[[str], None]) -> None:
    """Do the slow work that every first run would do."""
    qemu.version()
    built = image.ensure(say)
    console = cache_folder() / "console.log"
    console.write_text("")
    restore(Hardware(built.system), [load_step(built)], console, say).close()


@contextmanager
def open_fabric(shape: Message, memory_mib: int, console: Path, say: Callable[[str], None]) -> Iterator[AgentLink]:
    qemu.version()
    built = image.ensure(say)
    steps = [load_step(built), ("building the fabric", channel.encode({"do": "build", "shape": shape}))]
    with closing(restore(Hardware(built.system, memory_mib), steps, console, say)) as guest:
        link = link_to(guest, console)
        installed = built.package_versions()
        link.versions = {name.removesuffix("-image-amd64"): installed[name] for name in _VERSIONED}
        link.versions |= {"qemu": qemu.version(), "image": built.programs.parent.name}
        yield link
