"""A built image as one file, for a CI cache or a machine without a network.

The file is a gzipped tar of entries of the cache, and its first member says what it holds. It ends with the SHA-256 of
all that comes before, so that damage shows before anything is unpacked. tar ignores that ending.
"""

import gzip
import hashlib
import io
import json
import os
import re
import tarfile
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import IO

import testbed
from testbed.engines.guest import compiler, image
from testbed.engines.guest.building import architectures, supply
from testbed.engines.protocol import Say
from testbed.errors import InputError, MachineError
from testbed.paths import cache_folder
from testbed.system import cache

_MANIFEST, _MOST_MANIFEST_BYTES = "roce-testbed-image.json", 1 << 20
_ENTRY = re.compile(r"(systems|programs|layers|compilers|tools)/[0-9a-f]{16}")
_FILE = re.compile(r"(?!\.\.?(/|$))[^/\0]{1,255}(/(?!\.\.?(/|$))[^/\0]{1,255})?")
_PIECE_BYTES = 4 << 20


@dataclass(frozen=True)
class _Manifest:
    kit: str
    architecture: str
    key: str  # as `testbed image key` prints it
    packages: str  # the system's packages.txt
    entries: dict[str, list[str]]  # each with its files, in the archive's order


def key() -> str:
    """Names the image that this kit needs. It is known without a build or a network."""
    architecture = architectures.guest()
    return f"roce-testbed-{architecture}-{image.source_key(architecture)}"


def export(into: IO[bytes], say: Say) -> str:
    """Write the image, its compiler for plug-ins and its layers. Returns the SHA-256 of what was written."""
    built = image.ensure(say)
    folders = [built.system, built.programs.parent, built.modules.parent, compiler.folder(built, say)]
    if built.architecture != architectures.host():  # the compiler then needs the emulator
        folders.append(supply.build_tools(built.architecture, say).folder)
    with ExitStack() as in_use:
        for folder in (folders := folders + image.layers(built)):
            in_use.enter_context(cache.kept(folder))
        entries = {str(folder.relative_to(cache_folder())): _files_of(folder) for folder in folders}
        packages = (built.system / "packages.txt").read_text()
        say("compressing the image")
        return _write(_tar(_Manifest(testbed.__version__, built.architecture, key(), packages, entries)), into)


def load(file: Path, expected_sha256: str | None, say: Say) -> None:
    """Put the file's entries into the cache. Each appears whole or not at all."""
    with file.open("rb") as packed:
        say(f"checking {file}")
        _check_hashes(packed, file, expected_sha256)
        packed.seek(0)
        try:
            with gzip.open(packed) as plain, tarfile.open(fileobj=plain, mode="r:") as tar:
                manifest = _read_manifest(tar, file)
                _make_way(manifest)
                say("unpacking the image")
                for entry, names in manifest.entries.items():
                    files = ((name, _next_member(tar, f"{entry}/{name}")) for name in names)
                    kind, entry_key = entry.split("/")
                    cache.cached(kind, entry_key, partial(_unpack, tar, files), say)
                    deque(files, maxlen=0)  # the cache had the entry already
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, TypeError) as error:
            raise InputError(f"{file} is not as `testbed image export` writes it: {error}") from None


def _files_of(folder: Path) -> list[str]:
    """Without the sources that programs were compiled from, and what the compiler left among them."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [str(name) for name in names if name.parts[0] != "sources"]


def _tar(manifest: _Manifest) -> Iterator[bytes]:
    """In pieces, which can be compressed side by side."""

    def member(name: str, content: IO[bytes], size: int, mode: int) -> Iterator[bytes]:
        header = tarfile.TarInfo(name)
        header.size, header.mode = size, mode
        yield header.tobuf()
        yield from iter(partial(content.read, _PIECE_BYTES), b"")
        yield bytes(-size % tarfile.BLOCKSIZE)

    text = json.dumps(asdict(manifest)).encode()
    yield from member(_MANIFEST, io.BytesIO(text), len(text), 0o644)
    for name in (f"{entry}/{name}" for entry, names in manifest.entries.items() for name in names):
        with (cache_folder() / name).open("rb") as content:
            status = os.fstat(content.fileno())
            yield from member(name, content, status.st_size, 0o755 if status.st_mode & 0o100 else 0o644)
    yield bytes(tarfile.RECORDSIZE)


def _write(pieces: Iterator[bytes], into: IO[bytes]) -> str:
    """gzip files may be joined end to end, so each core compresses pieces of its own."""
    hashed, cores = hashlib.sha256(), len(os.sched_getaffinity(0))
    waiting: deque[Future[bytes]] = deque()

    def put(packed: bytes) -> None:
        hashed.update(packed)
        into.write(packed)

    with ThreadPoolExecutor(cores) as pool:
        for piece in pieces:
            waiting.append(pool.submit(gzip.compress, piece, 1, mtime=0))
            if len(waiting) > 2 * cores:
                put(waiting.popleft().result())
        for rest in waiting:
            put(rest.result())
    put(_ending(hashed.hexdigest()))
    return hashed.hexdigest()


def _ending(sha256: str) -> bytes:
    return gzip.compress(f"sha256 {sha256}\n".encode(), 0, mtime=0)  # not compressed, so its length is fixed


def _check_hashes(packed: IO[bytes], file: Path, expected: str | None) -> None:
    hashed, left = hashlib.sha256(), packed.seek(0, os.SEEK_END) - len(_ending("0" * 64))
    packed.seek(0)
    while left > 0 and (piece := packed.read(min(left, _PIECE_BYTES))):
        hashed.update(piece)
        left -= len(piece)
    before_ending = hashed.hexdigest()
    hashed.update(ending := packed.read())
    if not (recorded := re.search(rb"sha256 ([0-9a-f]{64})\n", ending)):
        raise InputError(f"{file} is cut short, or was not written by `testbed image export`. Nothing was imported")
    if recorded[1].decode() != before_ending:
        raise InputError(f"{file} has been damaged or altered since it was exported. Nothing was imported")
    if expected is not None and hashed.hexdigest() != expected:
        raise InputError(f"{file} has the SHA-256 {hashed.hexdigest()}, and not {expected}. Nothing was imported")


def _read_manifest(tar: tarfile.TarFile, file: Path) -> _Manifest:
    content = tar.extractfile(_next_member(tar, _MANIFEST))
    assert content
    manifest = _Manifest(**json.loads(content.read(_MOST_MANIFEST_BYTES)))
    if manifest.architecture != architectures.guest():
        raise InputError(
            f"{file} holds an image for {manifest.architecture}, and the guest here is {architectures.guest()}. "
            f"Next: export one with TESTBED_ARCHITECTURE={architectures.guest()}"
        )
    if manifest.key != key():
        raise InputError(
            f"{file} was exported by another version of the kit, or with another TESTBED_IMAGE_LOCK. It holds "
            f"{manifest.key} from version {manifest.kit}, and this is {testbed.__version__}, which needs {key()}. "
            "Next: export it again with this version"
        )
    for entry, names in dict(manifest.entries).items():
        for name in names or [""]:
            if not (_ENTRY.fullmatch(entry) and _FILE.fullmatch(name)):
                raise ValueError(f"the path {f'{entry}/{name}'!r} leads outside the image's folders")
    return manifest


def _make_way(manifest: _Manifest) -> None:
    """The cache may have a system of the same key with other packages, if one of the two had to take newer ones."""
    system = cache.entry("systems", image.system_key(manifest.architecture))
    listed = system / "packages.txt"
    if listed.is_file() and listed.read_text() != manifest.packages and not cache.remove(system):
        raise MachineError("a run is using the image that this one would replace. Next: try again when it has ended")


def _next_member(tar: tarfile.TarFile, name: str) -> tarfile.TarInfo:
    member = tar.next()
    if not member or member.name != name or not member.isfile():
        raise ValueError(f"it should have the plain file {name} next, and has {member.name if member else 'ended'!r}")
    return member


def _unpack(tar: tarfile.TarFile, files: Iterator[tuple[str, tarfile.TarInfo]], folder: Path) -> None:
    for name, member in files:
        content, path = tar.extractfile(member), folder / name
        assert content
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            while piece := content.read(1 << 20):
                if piece.count(0) == len(piece):  # an image's free space takes no room on the disk
                    file.seek(len(piece), os.SEEK_CUR)
                else:
                    file.write(piece)
            file.truncate()
        path.chmod(member.mode & 0o755 | 0o600)
