"""Packs files for sending to the agent."""

import io
import tarfile
from collections.abc import Mapping
from pathlib import Path


def archive(files: Mapping[str, Path | bytes]) -> bytes:
    """A tar file that depends on the files' names and contents alone. Every file in it is executable."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, source in sorted(files.items()):
            content = source.read_bytes() if isinstance(source, Path) else source
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()
