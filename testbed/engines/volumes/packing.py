"""Packs a scenario's folders and containers into the cache, once for each content.

Two kinds of entry make that quick. `digests` remembers the digest of files whose sizes and times are as they were, so
an unchanged folder is never read. `volumes` has the file system for each digest.
"""

import json
import posixpath
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from testbed.agent.messages import CONDA_PREFIX, WORK_FOLDER, Mount, Volume
from testbed.engines.protocol import Say
from testbed.engines.volumes import conda, containers
from testbed.engines.volumes.erofs import UnfitError, Writer
from testbed.engines.volumes.listing import Listing
from testbed.errors import InputError
from testbed.scenario.resolved import Resolved
from testbed.system import cache

_FORMAT = "1"  # raise it when the same files would give another volume
_LEAST_BYTES = 128 << 20  # persistent memory comes in steps of this
_CLOCK_TICK_NS = 20_000_000  # a file that changes twice within one keeps its times
_KERNELS_FOLDERS = ["/dev/*", "/proc/*", "/sys/*"]


@dataclass(frozen=True)
class _Source:
    key: str  # in the scenario
    path: Path
    exclude: list[str]
    name: str
    at: str | None  # None for a container


@dataclass(frozen=True)
class Packed:
    volumes: list[Volume]
    files: list[Path]
    conda_versions: dict[str, str]

    def steps(self, as_files: bool) -> list[tuple[str, Mount]]:
        """Without `as_files`, the agent finds the volumes among its machine's persistent memory."""
        request = Mount(self.volumes, [str(file) for file in self.files] if as_files else None)
        return [("mounting your folders and containers", request)] if self.volumes else []

    def versions(self) -> dict[str, str]:
        digests = {f"{'folder' if each.at else 'container'} {each.name}": each.digest for each in self.volumes}
        return digests | self.conda_versions


@contextmanager
def packed(scenario: Resolved, say: Say) -> Iterator[Packed]:
    """The files are safe from pruning inside the block. Raises InputError."""
    result, sources = Packed([], [], {}), _sources(scenario)
    if packages := scenario.document.setup.conda:
        environment = conda.environment(packages, say)
        result.conda_versions.update(conda.versions(environment))
        # conda-meta tells when and where it was made. A place from the working folder suits the native engine too.
        place = posixpath.relpath(CONDA_PREFIX, WORK_FOLDER)
        sources.append(_Source("conda", environment, ["/conda-meta"], "setup.conda", place))
    with ExitStack() as held:
        for source in sources:
            entry = _pack(source, say)
            held.enter_context(cache.kept(entry))
            settings = json.loads((entry / "settings.json").read_bytes())
            result.volumes.append(Volume(entry.name, source.name, source.at, settings["env"], settings["workdir"]))
            result.files.append(entry / "volume.img")
        yield result


def digests(scenario: Resolved) -> list[str]:
    """Those of the contents of its folders and containers. Raises InputError."""
    found = []
    for source in _sources(scenario):
        with _blaming(source):
            found.append(_digest(source, Listing(source.path, source.exclude), lambda _: None))
    return found


def _sources(scenario: Resolved) -> list[_Source]:
    setup = scenario.document.setup
    sources = []
    for index, each in enumerate(setup.folders):
        path = each.whole_path(scenario.folder)
        sources.append(_Source(f"folders.{index}", path.resolve(), each.exclude, path.name, each.at or str(path)))
    for name, written in setup.containers.items():
        path = (scenario.folder / written).resolve()
        sources.append(_Source(f"containers.{name}", path, _KERNELS_FOLDERS, name, None))
    return sources


def _pack(source: _Source, say: Say) -> Path:
    def build(entry: Path) -> None:
        say(f"packing {source.name}: {listing.size / 1e6:,.0f} MB")
        with _blaming(source), (entry / "volume.img").open("wb") as file:
            writer = Writer(file)
            if source.path.is_dir():
                root, settings = listing.copy(writer), containers.Settings()
            else:
                root, settings = containers.copy(source.path, writer)
            size = writer.finish(root, digest.encode())
            # The guest boots anew only for another size, so sizes come in few steps. The padding takes no disk.
            file.truncate(max(_LEAST_BYTES, 1 << size.bit_length()))
            listing.require_unchanged()
        (entry / "settings.json").write_text(json.dumps(asdict(settings)))

    with _blaming(source):
        listing = Listing(source.path, source.exclude)
        digest = _digest(source, listing, say)
    return cache.cached("volumes", digest, build, say)


def _digest(source: _Source, listing: Listing, say: Say) -> str:
    def build(entry: Path) -> None:
        say(f"reading {source.name}")
        time.sleep(min(max(0, listing.last_change_ns() + _CLOCK_TICK_NS - time.time_ns()), _CLOCK_TICK_NS) / 1e9)
        with _blaming(source):
            digest = listing.digest()
            listing.require_unchanged()
        (entry / "digest").write_text(digest)

    return cache.digest(_FORMAT, (cache.cached("digests", listing.stamp(), build, say) / "digest").read_text())


@contextmanager
def _blaming(source: _Source) -> Iterator[None]:
    try:
        yield
    except UnfitError as error:
        raise InputError(f"setup.{source.key}: {source.path}: {error}") from None
    except EOFError:
        raise InputError(f"setup.{source.key}: {source.path}: a file shrank while it was being read") from None
    except OSError as error:
        if not (error.filename and Path(error.filename).is_relative_to(source.path)):
            raise  # the cache's trouble
        raise InputError(f"setup.{source.key}: {error.filename}: {error.strerror}") from None
