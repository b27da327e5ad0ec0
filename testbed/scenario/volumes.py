"""`setup.folders` and `setup.containers`: what the hosts see of the user's own machine, without a copy in the run."""

import os
import posixpath
import re
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from testbed.scenario.values.fields import MAYBE_LIST, Problem, Section

MOST_VOLUMES = 8
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# The hosts cannot do without these folders, nor without anything in those of the second list.
_NEEDED = ("/bin", "/etc", "/lib", "/sbin", "/tmp", "/usr/bin", "/usr/lib", "/usr/sbin", "/usr/share", "/var")
_RESERVED = ("/dev", "/opt/kit", "/proc", "/run/testbed", "/sys")


def _path(written: str) -> str:
    if not written or "\0" in written:
        raise ValueError("a path cannot be empty, or hold a zero byte")
    return written


def _place(written: str) -> str:
    place = posixpath.normpath(_path(written)).replace("//", "/")
    if place.partition("/")[0] in (".", ".."):
        raise ValueError("give a whole path, or a name in the working folder")
    return place


def _container_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"{name!r} cannot name a container. Use up to 64 letters, digits, - and _")
    return name


ContainerName = Annotated[str, AfterValidator(_container_name)]
UsersPath = Annotated[str, AfterValidator(_path)]


class Folder(Section):
    path: UsersPath
    """The folder on your machine, relative to the scenario."""
    at: Annotated[str, AfterValidator(_place)] | None = None
    """Where the hosts have it: a whole path, or one from their working folder. Default: its whole path on your
    machine."""
    exclude: Annotated[list[Annotated[str, Field(min_length=1)]], MAYBE_LIST] = Field(default_factory=list)
    """Patterns of what to leave out: names such as `*.o`, or with a slash, paths from the folder's top."""

    @model_validator(mode="before")
    @classmethod
    def _from_path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | int | float) else given

    def whole_path(self, beside: Path) -> Path:
        """Links stay as they are written, since the user's programs know the folder by that path."""
        path = (beside / self.path).absolute()
        return path.resolve() if ".." in path.parts else path


def check_folders(folders: list[Folder], beside: Path, taken_names: list[str]) -> None:
    """`taken_names` are those that the working folder has already. Raises Problem."""
    names, places = list(taken_names), list[PurePosixPath]()
    for index, folder in enumerate(folders):
        path = folder.whole_path(beside)
        place = PurePosixPath(folder.at or path)
        name = path.name if place.is_absolute() else place.parts[0]
        if not os.path.isdir(path):  # noqa: PTH112 - this one never raises
            cause = "is no folder. List a file in setup.files" if os.path.exists(path) else "does not exist"  # noqa: PTH110
            raise Problem((index,), f"{path} {cause}")
        hidden = [each for each in (*_NEEDED, *_RESERVED) if PurePosixPath(each).is_relative_to(place)]
        if hidden or any(map(place.is_relative_to, _RESERVED)):
            raise Problem((index,), f"the hosts need their own {place}. Give another place with `at`")
        if other := next((each for each in places if each.is_relative_to(place) or place.is_relative_to(each)), None):
            raise Problem((index,), f"{place} overlaps the folder at {other}. Give another place with `at`")
        if name in names:
            raise Problem((index,), f"the working folder would have two things named {name!r}. Give `at` another name")
        names.append(name)
        places.append(place)


def check_containers(containers: dict[str, str], beside: Path) -> None:
    for name, written in containers.items():
        path = beside / written
        if not (os.path.isdir(path) or os.path.isfile(path)):  # noqa: PTH112, PTH113 - these never raise
            raise Problem((name,), f"{path} is no file or folder. Next: docker save IMAGE -o FILE.tar")
        if os.path.lexists(path / "oci-layout"):
            raise Problem((name,), f"{path} holds an image's layers, and is not its root. Save it as a tar file")
        if path.is_file() and (cause := _why_no_tar_file(path)):
            raise Problem((name,), f"{path}: {cause}")


def _why_no_tar_file(path: Path) -> str | None:
    """Reads only the file's start. Damage further in is found when it is packed."""
    try:
        with path.open("rb") as file:
            if file.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC:
                return "it is compressed with zstd. Next: unzstd it"
        return None if tarfile.is_tarfile(path) else "this is no tar file. Next: docker save IMAGE -o FILE.tar"
    except (EOFError, zlib.error):
        return "it is damaged. Save it again"
    except OSError as error:
        return error.strerror
