"""A chain of snapshots, each one step further, and a guest restored from the last.

    booted -> the kit's code in, the data path loaded -> the user's files in and built -> this topology built

A run always starts from a restored snapshot, so its first time and its repeats are the same.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from testbed.agent.messages import STORE_SIZE_FILE
from testbed.engines.agent_link import AgentLink
from testbed.engines.guest import image, loader, qemu
from testbed.engines.guest.hardware import Hardware, fastest_accelerator
from testbed.engines.guest.qemu import Guest, SnapshotError
from testbed.paths import PACKAGE, cache_folder
from testbed.scenario.sizing import USUAL_PACKETS
from testbed.system import cache, channel
from testbed.system.archives import archive

# Python starts slowly under emulation, so the agent gets none of the orchestrator's code or libraries.
_AGENT_FILES = (
    *("__init__.py", "errors.py", "agent/**/*.py", "system/*.py"),
    *("scenario/**/__init__.py", "scenario/values/clock.py", "scenario/topology/addresses.py"),
    *("engines/__init__.py", "engines/guest/__init__.py", "engines/guest/inside.py"),
)

Step = tuple[str, bytes]  # what the user is told, and what the guest is sent


def agent_files(built: image.Image) -> dict[str, Path]:
    code = [path for pattern in _AGENT_FILES for path in PACKAGE.glob(pattern)]
    files = {f"testbed/{path.relative_to(PACKAGE)}": path for path in code}
    return files | {f"programs/{path.name}": path for path in built.compiled_files()}


def link_to(guest: Guest, console: Path, say: Callable[[str], None]) -> AgentLink:
    return AgentLink(lambda request: _exchange(guest, channel.encode(request)), console, say)


def _exchange(guest: Guest, sent: bytes) -> Iterator[Any]:
    guest.send(sent)
    return (channel.decode(io.BytesIO(raw).read) for raw in guest.replies())


def restore(
    hardware: Hardware, steps: list[Step], console: Path, say: Callable[[str], None], will_be_saved: bool = False
) -> Guest:
    """A guest that has booted and taken these steps, from the cache as far as it goes."""
    key = cache.digest(
        qemu.version(),
        # A snapshot remembers the file system, and a rebuilt image has another.
        *(image.stamp(folder) for folder in (hardware.system, hardware.layer) if folder),
        *hardware.identity(),
        Path(loader.__file__).read_bytes(),
        *(sent for _, sent in steps),
    )

    def build(folder: Path) -> None:
        if steps:
            guest = restore(hardware, steps[:-1], console, say, will_be_saved=True)
        else:
            say("booting the guest")
            guest = Guest(hardware, console, will_be_saved=True)
        with closing(guest):
            if steps:
                say(steps[-1][0])
                _take_step(guest, steps[-1][1], link_to(guest, console, say))
            guest.save(folder)

    try:
        return Guest(hardware, console, cache.cached("snapshots", key, build, say), will_be_saved)
    except SnapshotError:
        say("a snapshot is damaged: making it again")
        cache.discard(cache.entry("snapshots", key))
        return Guest(hardware, console, cache.cached("snapshots", key, build, say), will_be_saved)


def _take_step(guest: Guest, sent: bytes, link: AgentLink) -> None:
    link.checked(link.reply_among(_exchange(guest, sent)))


def load_step(built: image.Image, packets: int = USUAL_PACKETS) -> Step:
    """With room for so many packets at once."""
    larger = {f"programs/{STORE_SIZE_FILE}": str(packets).encode()} if packets > USUAL_PACKETS else {}
    return "loading the data path", archive({**agent_files(built), **larger})


def prepare(say: Callable[[str], None]) -> None:
    """Do the slow work that every first run would do."""
    qemu.version()
    built = image.ensure(say)
    console = cache_folder() / "console.log"
    console.write_text("")
    restore(Hardware(built.system, fastest_accelerator()), [load_step(built)], console, say).close()
