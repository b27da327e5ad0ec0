"""Packs files for sending to the agent."""

import io
import tarfile
from pathlib import Path


def archive(files: dict[str, Path]) -> bytes:
    """A tar file that depends on the files' names and contents alone. Every file in it is executable."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, path in sorted(files.items()):
            content = path.read_bytes()
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()
