"""Downloads from a Debian mirror. The mirror is not trusted: each file must have the hash that the caller expects."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from http.client import HTTPException
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import IO
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from testbed.errors import InputError, MachineError
from testbed.system.processes import SYSTEM_PATH

_CONNECTIONS, _TRIES, _SILENCE_S = 8, 3, 30
_AR_MAGIC, _AR_HEADER_BYTES = b"!<arch>\n", 60


class UnreachableError(MachineError):
    """The server did not answer, or broke off."""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    size: int
    sha256: str
    path: str  # on a mirror

    def file_in(self, folder: Path) -> Path:
        return folder / f"{self.name}.deb"


def address() -> str:
    """TESTBED_DEBIAN_MIRROR, or else the mirror that one of this machine's Debian tools knows."""
    if found := address_in("TESTBED_DEBIAN_MIRROR") or _known_to_debootstrap() or _known_to_apt():
        return found.rstrip("/")
    raise MachineError(
        "building the guest image needs a Debian mirror. Next: set TESTBED_DEBIAN_MIRROR to the address of one, "
        "or install debootstrap, which knows one, or bring a built image with `testbed image import`"
    )


def address_in(variable: str) -> str:
    text = os.environ.get(variable, "").strip()
    if text and not re.fullmatch(r"(https?://|file:/)[!-~]+", text):
        raise InputError(f"{variable} is {text!r}; it must be an address that starts with http://, https:// or file:/")
    return text


def _known_to_debootstrap() -> str:
    script = shutil.which("debootstrap", path=f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}")
    found = script and re.search(rb'^DEF_MIRROR="(http[^"]+)"', Path(script).read_bytes(), re.M)
    return found[1].decode() if found else ""


def _known_to_apt() -> str:
    if not shutil.which("apt-get"):
        return ""
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = re.search(r"^(http\S+/debian)/ (bookworm|trixie|forky|stable|testing|sid)$", listed, re.M)
    return found[1] if found else ""


def read(server: str, path: str, most_bytes: int) -> bytes | None:
    """A small file, unchecked, or None if the server does not have it."""
    content = io.BytesIO()
    return content.getvalue() if _copy(server, path, most_bytes, content) else None


def download(server: str, packages: Iterable[Package], folder: Path) -> list[Package]:
    """Put the packages into the folder, several at a time. Returns those that the server does not have."""

    def fetch(package: Package) -> Package | None:
        file = package.file_in(folder)
        with file.open("w+b") as content:
            if _copy(server, package.path, package.size, content):
                content.seek(0)
                if sha256_of(content) != package.sha256:
                    raise refusal(server, package.path, "does not have the expected SHA-256")
                return None
        file.unlink()
        return package

    folder.mkdir(parents=True, exist_ok=True)
    # Unlike an executor's, this pool's threads do not delay an interrupted program's exit.
    with ThreadPool(_CONNECTIONS) as pool:
        missing = pool.imap_unordered(fetch, sorted(packages, key=lambda package: -package.size))
        return sorted(filter(None, missing), key=lambda package: package.name)


def sha256_of(file: IO[bytes]) -> str:
    hashed = hashlib.sha256()
    while piece := file.read(1 << 20):
        hashed.update(piece)
    return hashed.hexdigest()


def refusal(server: str, path: str, fault: str) -> MachineError:
    return MachineError(
        f"refusing {server}/{path}: it {fault}. The mirror, or a proxy on the way, has damaged or altered it. "
        "Next: try again, or choose another mirror with TESTBED_DEBIAN_MIRROR"
    )


def _copy(server: str, path: str, most_bytes: int, into: IO[bytes]) -> bool:
    for attempt in range(_TRIES):
        time.sleep(attempt / 2)
        into.seek(0)
        into.truncate()
        try:
            for piece in _pieces(f"{server}/{quote(path, safe='/+~')}"):
                if into.tell() + len(piece) > most_bytes:
                    raise refusal(server, path, "is larger than expected")
                into.write(piece)
        except FileNotFoundError:
            return False
        except UnreachableError as error:
            cause = error
        else:
            return True
    raise UnreachableError(
        f"cannot download {server}/{path}: {cause}. Next: check the network and http_proxy, "
        "choose another mirror with TESTBED_DEBIAN_MIRROR, or bring a built image with `testbed image import`"
    )


def _pieces(url: str) -> Iterator[bytes]:
    """Keeps the network's errors apart from the disk's, which are OSErrors too."""
    try:
        with urlopen(url, timeout=_SILENCE_S) as response:
            while piece := response.read(1 << 18):
                yield piece
            if getattr(response, "length", 0):
                raise UnreachableError("the connection broke off")
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, FileNotFoundError) or (isinstance(error, HTTPError) and error.code in (404, 410)):
            raise FileNotFoundError(url) from None
        raise UnreachableError(str(error if isinstance(error, HTTPError) else reason)) from None


def contents(deb: bytes) -> tarfile.TarFile:
    """A package's files, to be read in order. A .deb is an `ar` archive whose third member is a tar file."""
    start = len(_AR_MAGIC)
    for _ in range(2):
        size = int(deb[start + 48 : start + 58])
        start += _AR_HEADER_BYTES + size + size % 2
    return tarfile.open(fileobj=io.BytesIO(deb[start + _AR_HEADER_BYTES :]), mode="r:*")
