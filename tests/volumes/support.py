"""Containers' tar files, laid out as Docker and Podman write them."""

import gzip
import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path


def member(name, kind=tarfile.REGTYPE, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mode = kind, len(content), 0o755
    for field, value in fields.items():
        setattr(info, field, value)
    return info, content


def link(name, target, kind=tarfile.SYMTYPE):
    return member(name, kind, linkname=target)


def tar(*members):
    """A member is also written as "name", or as "name=text"."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for each in members:
            if isinstance(each, str):
                name, _, text = each.partition("=")
                each = member(name, tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE, text.encode())
            archive.addfile(each[0], io.BytesIO(each[1]))
    return packed.getvalue()


def docker_archive(layers, **config):
    names = [f"{number}/layer.tar" for number in range(len(layers))]
    manifest = json.dumps([{"Config": "config.json", "Layers": names}])
    members = [member(name, content=layer) for name, layer in zip(names, layers, strict=True)]
    return tar(*reversed(members), f"config.json={json.dumps({'config': config})}", f"manifest.json={manifest}")


def oci_archive(layers, **config):
    """With an index of platforms, of which one was saved, and an attestation."""
    blobs = {}

    def blob(content, **more):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        blobs[digest := hashlib.sha256(content).hexdigest()] = content
        return {"digest": f"sha256:{digest}", **more}

    image = {"config": blob({"config": config}), "layers": [blob(gzip.compress(each)) for each in layers]}
    attestation = blob({"config": blob({}), "layers": [blob({})]}, platform={"os": "unknown"})
    platforms = blob({"manifests": [{"digest": f"sha256:{'0' * 64}"}, blob(image), attestation]})
    members = [member(f"blobs/sha256/{digest}", content=content) for digest, content in blobs.items()]
    return tar(*members, f"index.json={json.dumps({'manifests': [platforms]})}", "oci-layout={}")


def own_programs(*names):
    """Members for these programs of this machine, and for the loader and the libraries that they need."""
    paths = {f"/bin/{name}": shutil.which(name, path="/usr/bin:/usr/sbin:/bin") for name in names}
    needed = subprocess.run(["ldd", *paths.values()], capture_output=True, text=True, check=True).stdout
    paths |= {path: path for path in re.findall(r"(/\S+) \(0x", needed)}
    return [member(name[1:], content=Path(path).read_bytes()) for name, path in paths.items()]
