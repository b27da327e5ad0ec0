"""Tiny Debian mirrors on this machine's loopback, signed with a key that is made for the test."""

import hashlib
import io
import lzma
import tarfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pysequoia

from testbed.engines.guest.building import architectures
from testbed.engines.guest.building.mirror import Package

ARCHITECTURE = architectures.host()
LIST = f"main/binary-{ARCHITECTURE}/Packages.xz"


@contextmanager
def serving(answer):
    """`answer` takes a path and the handler. It returns the file, None for 404, or True if it has answered itself."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                content = answer(unquote(self.path[1:]), self)
                if content is None:
                    self.send_error(404)
                elif content is not True:
                    begin(self, len(content))
                    self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def begin(handler, size):
    handler.send_response(200)
    handler.send_header("Content-Length", str(size))
    handler.end_headers()


def deb(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    members = {"debian-binary": b"2.0\n", "control.tar": b"odd", "data.tar.gz": data.getvalue()}
    return b"!<arch>\n" + b"".join(
        f"{name:48}{len(content):<10}`\n".encode() + content + b"\n" * (len(content) % 2)
        for name, content in members.items()
    )


class Archive:
    """`files` is what a mirror of it serves."""

    def __init__(self):
        self.key = pysequoia.Tsk.generate("Test archive")
        self.certificate = self.key.extract_certificate()
        self.files, self._listed = {}, {"trixie": {}, "trixie-backports": {}}
        keyring = deb({"./usr/share/keyrings/debian-archive-keyring.pgp": bytes(self.certificate)})
        self.add("debian-archive-keyring", "1", content=keyring)

    def add(self, name, version, suite="trixie", depends="", content=None):
        path, content = f"pool/{name}_{version}.deb", content or f"{name} {version}".encode()
        package = Package(name, version, len(content), hashlib.sha256(content).hexdigest(), path)
        self.files[path] = content
        self._listed[suite][package] = (
            f"Package: {name}\nVersion: {version}\nArchitecture: {ARCHITECTURE}\nDepends: {depends}\n"
            f"Filename: {path}\nSize: {package.size}\nSHA256: {package.sha256}\n\n"
        )
        self._publish(suite)
        return package

    def add_kernel(self, release):
        version, series = f"{release}-1~bpo13+1", release.rpartition(".")[0]
        names = [f"linux-{part}-{release}+deb13-{ARCHITECTURE}" for part in ("image", "headers")]
        return [self.add(name, version, "trixie-backports") for name in (*names, f"linux-source-{series}")]

    def drop(self, *packages):
        for suite, listed in self._listed.items():
            for package in set(packages) & set(listed):
                del listed[package], self.files[package.path]
            self._publish(suite)

    def offer_source(self, name, version, suite):
        """Makes it the suite's only source package, and returns its makers' archive."""
        lines = ""
        for file in (f"{name}_{version}-1.debian.tar.xz", f"{name}_{version}.orig.tar.gz"):
            content = self.files[f"pool/{file}"] = file.encode()
            release = Package(name, f"{version}-1", len(content), hashlib.sha256(content).hexdigest(), f"pool/{file}")
            lines += f" {release.sha256} {release.size} {file}\n"
        text = f"Package: {name}\nVersion: {version}-1\nChecksums-Sha256:\n{lines}Directory: pool\n"
        self._sign(suite, "main/source/Sources.xz", text)
        return release

    def _publish(self, suite):
        self._sign(suite, LIST, "".join(self._listed[suite].values()))

    def _sign(self, suite, path, listed):
        packed = self.files[f"dists/{suite}/{path}"] = lzma.compress(listed.encode(), 1, preset=0)
        manual = "NotAutomatic: yes\nButAutomaticUpgrades: yes\n" * suite.endswith("backports")
        line = f" {hashlib.sha256(packed).hexdigest()} {len(packed)} {path}\n"
        text = f"Origin: Test\nCodename: {suite}\n{manual}SHA256:\n{line}"
        self.files[f"dists/{suite}/InRelease"] = pysequoia.sign(
            self.key.signer(), text.encode(), mode=pysequoia.SignatureMode.CLEAR
        )
