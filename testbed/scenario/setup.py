"""The `setup` section: the user's packages, files and build step."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator
from typing_extensions import Self

from testbed.scenario.traffic.commands import Runnable, Variables
from testbed.scenario.values.fields import AS_SIZE, MAYBE_LIST, MAYBE_MAPPING, Problem, Section, between, or_word
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.validation import within
from testbed.scenario.volumes import MOST_VOLUMES, ContainerName, Folder, UsersPath, check_containers, check_folders

MOST_BYTES, MOST_FILES = 256 << 20, 10_000
_LEFT_OUT = {".git", ".venv", "__pycache__"}

VALKEY_RDMA = "valkey-rdma"  # the one package that is not Debian's: the guest engine compiles it


def _package(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", name):
        raise ValueError(f"{name!r} cannot name a Debian package")
    return name


def _conda_package(spec: str) -> str:
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]*==?[0-9][\w.+!]*(=[\w.*+]+)?", spec, re.ASCII):
        raise ValueError(f"{spec!r} is not a package with its version, such as ucx=1.20.0, or NAME=VERSION=BUILD")
    return spec


def _module(name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"{name!r} cannot name a Python module")
    return name


class Setup(Section):
    packages: list[Annotated[str, AfterValidator(_package)]] = Field(default_factory=list, max_length=100)
    """Debian 13 packages, or [`valkey-rdma`](applications.md#valkey). They become a cached layer of the image. A native
    host must have them already."""
    conda: list[Annotated[str, AfterValidator(_conda_package)]] = Field(default_factory=list, max_length=100)
    """Packages from [conda-forge](programs.md#packages-from-conda-forge), each as `NAME=VERSION` or
    `NAME=VERSION=BUILD`. Your machine needs micromamba. `with-conda PROGRAM` runs a program among them."""
    files: list[Annotated[str, Field(min_length=1)]] = Field(default_factory=list)
    """Files and folders, relative to the scenario, for the working folder. At most 256 MiB and 10,000 files. All arrive
    executable; `.git`, `.venv` and `__pycache__` are left out."""
    folders: Annotated[list[Folder], MAYBE_LIST] = Field(default_factory=list, max_length=MOST_VOLUMES)
    """[Folders of yours](own-software.md) for the hosts, such as a build tree or a conda environment: each a path, or a
    mapping. Each may hold 16 GiB and a million files."""
    containers: Annotated[dict[ContainerName, UsersPath], MAYBE_MAPPING] = Field(
        default_factory=dict, max_length=MOST_VOLUMES
    )
    """Names for [containers](own-software.md#a-container) that commands can run in. Each is a root folder, or the tar
    file of `docker save`, `podman save` or `docker export`. The limits are a folder's."""
    build: Runnable | None = None
    """A command to run there first. The guest has gcc, clang, make, and the verbs and rdma_cm headers."""
    imports: list[Annotated[str, AfterValidator(_module)]] = Field(default_factory=list, max_length=100)
    """Installed Python modules that are slow to import. A program that is started with
    [`warm-python`](programs.md#large-python-libraries) has them already."""
    env: Variables = Field(default_factory=dict)
    """Further environment variables for `imports` and `build`."""
    memory: Annotated[Annotated[int, between(SIZE, "1GiB", "8GiB"), AS_SIZE] | None, or_word("auto")] = None
    """The least memory for the guest."""

    @model_validator(mode="after")
    def _uses_its_variables(self) -> Self:
        if self.env and not (self.imports or self.build):
            raise Problem(("env",), "this has no effect without `imports` or `build`. A command has its own `env`")
        return self

    def names(self) -> list[str]:
        """What each of `files` is called in the hosts' working folder."""
        return [Path(os.path.normpath(Path.cwd() / written)).name for written in self.files]

    def check_volumes(self, folder: Path) -> None:
        with within("folders"):
            check_folders(self.folders, folder, self.names())
        with within("containers"):
            check_containers(self.containers, folder)

    def find_files(self, folder: Path) -> dict[str, Path]:
        """Every file, by its path from the hosts' working folder."""
        found: dict[str, Path] = {}
        size, names = 0, self.names()
        for index, (written, name) in enumerate(zip(self.files, names, strict=True)):
            if Path(written).name in ("", ".."):
                raise Problem(("files", index), f"name the files or folders in {written!r}, such as src")
            if name in names[:index]:
                raise Problem(("files", index), f"two of the files are named {name!r}")
            try:
                for path in _files_under(folder / written):
                    found[str(name / path.relative_to(folder / written))] = path
                    size += path.stat().st_size
                    if size > MOST_BYTES or len(found) > MOST_FILES:
                        raise Problem(
                            ("files", index), "the limits for all files are 256 MiB and 10,000 files. Use setup.folders"
                        )
            except OSError as error:
                raise Problem(("files", index), f"{error.filename}: {error.strerror}") from None
        return found


def _files_under(top: Path) -> list[Path]:
    if not top.is_dir():
        os.close(os.open(top, os.O_RDONLY | os.O_NONBLOCK))
        return [top] if top.is_file() else []
    found: list[Path] = []
    for inner in sorted(top.iterdir()):
        # A link to a folder could lead round in a circle.
        if inner.name not in _LEFT_OUT and not (inner.is_symlink() and inner.is_dir()) and len(found) <= MOST_FILES:
            found += _files_under(inner)
    return found
