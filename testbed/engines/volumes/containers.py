"""A container's files and settings, from the tar file of `docker export`, `docker save` or `podman save`.

An exported container is a tar file of its root. A saved image holds a manifest, its settings, and a tar file for each
layer, which are applied in order as the OCI image specification says. Nothing is unpacked on this machine.
"""

import gzip
import json
import lzma
import os
import stat
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from testbed.engines.volumes.erofs import BLOCK, Inode, UnfitError, Writer, check_size
from testbed.scenario.volumes import ZSTD_MAGIC

_WHITEOUT, _OPAQUE = b".wh.", b".wh..wh..opq"
_MOST_NAME_BYTES, _MOST_DEPTH, _MOST_LINKS, _MOST_JSON_BYTES = 255, 200, 40, 8 << 20  # the first and third are Linux's


@dataclass
class Settings:
    """An image's ENV and WORKDIR."""

    env: dict[str, str] = field(default_factory=dict)
    workdir: str = ""


def copy(path: Path, writer: Writer) -> tuple[Inode, Settings]:
    """Returns the container's root folder. Raises UnfitError and OSError."""
    tree = _Tree(writer)
    with _explaining_damage(), tarfile.open(path) as archive:
        for count, _ in enumerate(archive):
            check_size(0, count)
        # tarfile takes a header that is damaged or missing for the end.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short")
        saved = _Saved(archive)
        if not saved.is_image:
            tree.apply(archive)
            return tree.root, Settings()
        config, layers = saved.only_image()
        for name in layers:
            if saved.open(name).read(len(ZSTD_MAGIC)) == ZSTD_MAGIC:
                raise UnfitError("its layers are compressed with zstd. Next: `docker export` a container of this image")
            with tarfile.open(fileobj=saved.open(name)) as layer:
                tree.apply(layer)
        settings = saved.json(config).get("config") or {}
        env = dict(each.partition("=")[::2] for each in settings.get("Env") or [])
        workdir = os.fspath(settings.get("WorkingDir") or "")
        if "" in env or "\0" in "".join([*env, *env.values(), workdir]):
            raise UnfitError("its ENV or WORKDIR has an empty name or a zero byte")
        return tree.root, Settings(env, workdir)


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise UnfitError(f"it is damaged: {str(error).splitlines()[0].rstrip(':')}. Save it again") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise UnfitError(f"its manifest or its settings are damaged ({error}). Save it again") from None


class _Saved:
    """Docker's archives have manifest.json, OCI archives have index.json, and since Docker 25 they have both."""

    def __init__(self, archive: tarfile.TarFile) -> None:
        self._archive = archive
        self._members = {os.path.normpath(member.name): member for member in archive}
        is_root = bool({"bin", "etc", "usr"} & self._members.keys())
        self.is_image = not is_root and bool({"manifest.json", "oci-layout"} & self._members.keys())

    def open(self, name: str) -> IO[bytes]:
        member = self._members.get(os.path.normpath(name))
        if not (file := member and self._archive.extractfile(member)):
            raise EOFError(f"it lacks {name}")
        return file

    def json(self, name: str) -> Any:
        return json.loads(self.open(name).read(_MOST_JSON_BYTES))

    def only_image(self) -> tuple[str, list[str]]:
        """The names of its settings and of its layers."""
        if "manifest.json" in self._members:
            images = [(each["Config"], tuple(each["Layers"])) for each in self.json("manifest.json")]
        else:
            images = list(self._images_under(self.json("index.json")))
        if len(set(images)) != 1:
            raise UnfitError(f"it holds {len(set(images))} images. Save one image, for one platform")
        return images[0][0], list(images[0][1])

    def _images_under(self, node: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
        if "layers" in node:
            yield _blob(node["config"]), tuple(map(_blob, node["layers"]))
        for each in node.get("manifests", []):
            # An index also lists the platforms that were not saved, and attestations, whose platform is unknown.
            if _blob(each) in self._members and each.get("platform", {}).get("os") != "unknown":
                yield from self._images_under(self.json(_blob(each)))


def _blob(descriptor: Any) -> str:
    return f"blobs/{descriptor['digest'].replace(':', '/')}"


class _Tree:
    def __init__(self, writer: Writer) -> None:
        self.root = Inode(stat.S_IFDIR | 0o755)
        self._writer = writer
        self._size = self._count = 0
        self._of_this_layer: set[tuple[Inode, bytes]] = set()  # whiteouts hide only what lower layers have

    def apply(self, layer: tarfile.TarFile) -> None:
        self._of_this_layer.clear()
        for member in layer:
            self._size, self._count = self._size + member.size, self._count + 1
            check_size(self._size, self._count)
            if not (names := _names(member.name)):
                continue
            parent, name = self._folder(names[:-1]), names[-1]
            if name == _OPAQUE:
                self._hide(parent, list(parent.children))
            elif name.startswith(_WHITEOUT):
                self._hide(parent, [name.removeprefix(_WHITEOUT)])
            elif member.isdev():  # the host's /dev takes their place
                parent.children.pop(name, None)
                self._of_this_layer.discard((parent, name))
            else:
                inode = self._linked(member) if member.islnk() else self._inode(member, layer)
                if member.isdir() and (old := parent.children.get(name)) and stat.S_ISDIR(old.mode):
                    old.mode, old.mtime, old.uid, old.gid = inode.mode, inode.mtime, inode.uid, inode.gid
                else:
                    parent.children[name] = inode
                self._of_this_layer.add((parent, name))

    def _inode(self, member: tarfile.TarInfo, layer: tarfile.TarFile) -> Inode:
        kind = stat.S_IFDIR if member.isdir() else stat.S_IFLNK if member.issym() else stat.S_IFREG
        owners = (member.uid % 2**32, member.gid % 2**32)
        inode = Inode(kind | stat.S_IMODE(member.mode & 0xFFFF), int(min(max(0, member.mtime), 2**40)), *owners)
        if member.issym():
            inode.target = os.fsencode(member.linkname)
            if not 0 < len(inode.target) < BLOCK:
                raise UnfitError(f"the link {member.name!r:.200} leads to an empty or overlong path")
        elif content := layer.extractfile(member):
            self._writer.store(inode, content, max(0, member.size))
        return inode

    def _linked(self, member: tarfile.TarInfo) -> Inode:
        names = _names(member.linkname)
        inode = self._folder(names[:-1]).children.get(names[-1]) if names else None
        if not inode or stat.S_ISDIR(inode.mode):
            raise UnfitError(f"{member.name!r:.200} is a hard link to {member.linkname!r:.200}, which is no file in it")
        return inode

    def _folder(self, names: list[bytes]) -> Inode:
        """Follows symbolic links as a program in the container would, and makes any folder that is missing."""
        trail, ahead, links = [self.root], names[::-1], 0
        while ahead:
            if (name := ahead.pop()) == b"..":
                trail = trail[:-1] or trail
            elif name not in (b"", b"."):
                child = trail[-1].children.get(name)
                if child and child.target:
                    trail = trail[:1] if child.target.startswith(b"/") else trail
                    ahead += child.target.split(b"/")[::-1]
                    links += 1
                else:
                    if not child or not stat.S_ISDIR(child.mode):
                        child = trail[-1].children[name] = Inode(stat.S_IFDIR | 0o755)
                        self._count += 1
                    self._of_this_layer.add((trail[-1], name))
                    trail.append(child)
                if links > _MOST_LINKS or len(trail) > _MOST_DEPTH or not _is_name(name):
                    raise UnfitError(f"the links in {os.fsdecode(b'/'.join(names))!r:.200} lead to no possible folder")
        return trail[-1]

    def _hide(self, parent: Inode, names: list[bytes]) -> None:
        for name in names:
            if (parent, name) in self._of_this_layer:
                self._hide(parent.children[name], list(parent.children[name].children))
            else:
                parent.children.pop(name, None)


def _names(path: str) -> list[bytes]:
    names = [name for name in os.fsencode(path).split(b"/") if name not in (b"", b".")]
    if b".." in names:
        raise UnfitError(f"{path!r:.200} has `..` in its path, which no container's file has")
    if len(names) > _MOST_DEPTH or not all(map(_is_name, names)):
        raise UnfitError(f"{path!r:.200} is too long or too deep for a file's path, or has a zero byte")
    return names


def _is_name(name: bytes) -> bool:
    return len(name) <= _MOST_NAME_BYTES and b"\0" not in name
