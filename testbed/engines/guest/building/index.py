"""What a mirror offers today, as signed by Debian. Only a build that goes beyond the lock file needs to ask.

The keys come from the mirror too, in debian-archive-keyring, and are trusted only by the fingerprints below.
"""

import hashlib
import lzma
import re
import tarfile
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from testbed.engines.guest.building import mirror
from testbed.engines.guest.building.mirror import Package
from testbed.errors import MachineError

if TYPE_CHECKING:
    from pysequoia import Cert

RELEASE, BACKPORTS = "trixie", "trixie-backports"
FINGERPRINTS = (
    "04b54c3cdca79751b16bc6b5225629df75b188bd",  # Debian Archive Automatic Signing Key (13/trixie)
    "41587f7db8c774bccf131416762f67a0b2c39de4",  # Debian Stable Release Key (13/trixie)
)
_KEYRING = "./usr/share/keyrings/debian-archive-keyring.pgp"
_MOST_BYTES, _MOST_UNPACKED_BYTES = 64 << 20, 512 << 20


class Index:
    """The list of one suite's packages. Making one downloads and verifies it. `architecture` may be "source"."""

    def __init__(self, server: str, suite: str, architecture: str, keys: "list[Cert] | None" = None) -> None:
        self.server, self.suite, self.architecture = server, suite, architecture
        folder, file = ("source", "Sources") if architecture == "source" else (f"binary-{architecture}", "Packages")
        release_path, name = f"dists/{suite}/InRelease", f"main/{folder}/{file}.xz"
        signed = self._read(release_path)
        line = re.search(rf"^ ([0-9a-f]{{64}}) +\d+ {name}$".encode(), signed, re.M)
        if not line:
            raise mirror.refusal(server, release_path, f"does not list {name}")
        # By its hash, a list is the right one even while the mirror is being updated.
        by_hash = f"dists/{suite}/main/{folder}/by-hash/SHA256/{line[1].decode()}"
        packed = mirror.read(server, by_hash, _MOST_BYTES) or self._read(f"dists/{suite}/{name}")
        if hashlib.sha256(packed).hexdigest() != line[1].decode():
            raise mirror.refusal(server, f"dists/{suite}/{name}", "does not have the SHA-256 that InRelease gives")
        try:
            self.text = lzma.LZMADecompressor().decompress(packed, _MOST_UNPACKED_BYTES).decode()
            self.keys: list[Cert] = keys or self._pinned_keys()
            self.release = _verified(signed, self.keys)
        except (RuntimeError, ValueError, LookupError, EOFError, lzma.LZMAError, tarfile.TarError):
            raise mirror.refusal(server, release_path, "is not signed by Debian 13's keys") from None
        if line[0].decode() not in self.release or f"\nCodename: {suite}\n" not in self.release:
            raise mirror.refusal(server, release_path, f"is not what Debian signed for {suite}")

    def versions(self, name: str) -> list[Package]:
        return [
            Package(name, each["Version"], int(each["Size"]), each["SHA256"], each["Filename"])
            for each in map(_fields, self._paragraphs.get(name, []))
        ]

    def upstream_releases(self, name: str) -> list[Package]:
        """In a list of sources: the makers' own archives, without Debian's changes."""
        return [
            Package(name, fields["Version"], int(size), sha256, f"{fields['Directory']}/{file}")
            for text in self._paragraphs.get(name, [])
            if "Extra-Source-Only" not in (fields := _fields(text))
            for sha256, size, file in re.findall(r"^ ([0-9a-f]{64}) (\d+) (\S+\.orig\.tar\.\w+)$", text, re.M)
        ]

    def names(self) -> list[str]:
        return list(self._paragraphs)

    def required(self) -> list[str]:
        """The packages of the smallest Debian system."""
        return [name for name, texts in self._paragraphs.items() if "\nPriority: required\n" in texts[-1]]

    def with_libraries(self, names: Iterable[str]) -> list[Package]:
        """The packages, and the shared libraries that they need."""
        found, waiting = {}, list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name], fields = self.versions(name)[-1], _fields(self._paragraphs[name][-1])
                needs = f"{fields.get('Pre-Depends', '')}, {fields.get('Depends', '')}"
                waiting += re.findall(r"(?:^|, )(z?lib[^\s,:]+)", needs)
        return list(found.values())

    @cached_property
    def _paragraphs(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for text in self.text.strip().split("\n\n"):
            found.setdefault(text.partition("\n")[0].removeprefix("Package: "), []).append(text)
        return found

    def _read(self, path: str) -> bytes:
        if (content := mirror.read(self.server, path, _MOST_BYTES)) is None:
            raise MachineError(f"{self.server} has no {path}. Next: set TESTBED_DEBIAN_MIRROR to a mirror of Debian 13")
        return content

    def _pinned_keys(self) -> "list[Cert]":
        from pysequoia import Cert

        with mirror.contents(self._read(self.versions("debian-archive-keyring")[-1].path)) as files:
            keyring = files.extractfile(_KEYRING)
            keys = Cert.split_bytes(keyring.read(_MOST_BYTES) if keyring else b"")
        return [key for key in keys if key.fingerprint in FINGERPRINTS]


def _verified(signed: bytes, keys: "list[Cert]") -> str:
    """The signed part of the text. Raises RuntimeError unless one of the keys has signed it."""
    import pysequoia  # a machine that only runs images need not have it

    return bytes(pysequoia.verify(signed, lambda _: keys).bytes or b"").decode()


def _fields(paragraph: str) -> dict[str, str]:
    return dict(re.findall(r"^([\w-]+): (.*)$", paragraph, re.M))
