"""`valkey-rdma`, a package that the kit makes itself, because neither Debian nor conda-forge builds Valkey with RDMA.

The source is Valkey's own release, as Debian keeps it. It is taken from Debian 14, since the client and the benchmark
of Debian 13's Valkey 8 cannot speak RDMA at all.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from testbed.engines.guest.building import supply
from testbed.engines.guest.building.mirror import Package
from testbed.engines.guest.building.tools import Tools
from testbed.system import cache

_SCRIPT = Path(__file__).parents[1] / "scripts" / "build-valkey.sh"
_SUITE, _PINNED_ON = "forky", "20261230T000000Z"
_SOURCE = Package(
    name="valkey",
    version="9.1.2-1",
    size=4418246,
    sha256="8e8557da7426a51b4e0fb514a65ef6241dc7c85cb408243af389070abf379cec",
    path="pool/main/v/valkey/valkey_9.1.2.orig.tar.gz",
)


def key() -> str:
    return cache.digest(_SOURCE.sha256, _SCRIPT.read_bytes())


def build(tools: Tools, root_image: Path, out: Path, say: Callable[[str], None]) -> None:
    """Adds the package to the folder `debs` in `out`."""
    source = supply.fetch_source(_SOURCE, _PINNED_ON, _SUITE, tools, out / "source", say)
    tools.run(["dash", str(_SCRIPT), str(root_image), str(source.file_in(Path("source"))), source.version], out, say)
    shutil.rmtree(out / "source")
