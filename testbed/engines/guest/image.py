"""The guest image: a Debian system, the kit's programs and modules compiled for it, and layers of extra packages.

Each is an entry of the cache, made on first use by a script in scripts/ with the tools and packages of building/.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from testbed.engines import programs
from testbed.engines.guest.building import architectures, lock, mirror, supply, valkey
from testbed.engines.guest.building.tools import StepError
from testbed.engines.protocol import Say
from testbed.errors import MachineError
from testbed.paths import cache_folder
from testbed.scenario.setup import VALKEY_RDMA
from testbed.system import cache

_SCRIPTS = Path(__file__).parent / "scripts"
_SYSTEM_SCRIPTS = ("build-system.sh", "build-rxe.sh", "tree.sh", "initrd-init.sh", "init.sh")
_LAYER_SCRIPTS = ("build-layer.sh", "readlinkat.c")


@dataclass(frozen=True)
class Image:
    system: Path
    programs: Path
    modules: Path
    architecture: str
    layer: Path | None = None  # a user's extra packages

    def compiled_files(self) -> list[Path]:
        return [*self.programs.iterdir(), *self.modules.iterdir()]

    def version(self) -> str:
        """A digest of the sources and packages that the image was built from."""
        return cache.digest(self.programs.parent.name, self.modules.parent.name)

    def package_versions(self) -> dict[str, str]:
        return _installed(self.layer or self.system)

    def untested_packages(self) -> dict[str, str]:
        """Those whose versions are not the ones that the kit was tested with."""
        return lock.differences(self.package_versions(), self.architecture)


def is_built(architecture: str | None = None) -> bool:
    system = cache.entry("systems", system_key(architecture or architectures.guest()))
    return (system / "packages.txt").is_file() and all(
        cache.entry("programs", _compiled_key(system, sources)).is_dir() for sources in _sources().values()
    )


def build_obstacle() -> str | None:
    """What keeps this machine from building the image, with the next command."""
    try:
        architectures.host()
        mirror.address()
    except MachineError as error:
        return str(error)
    return None


def ensure(say: Say, extra_packages: Iterable[str] = (), architecture: str | None = None) -> Image:
    architecture = architecture or architectures.guest()
    system = cache.cached("systems", system_key(architecture), partial(_build_system, architecture, say), say)
    sources, compile_ = _sources(), partial(compiled, system, architecture, say)
    if not any(cache.entry("programs", _compiled_key(system, each)).is_dir() for each in sources.values()):
        with ThreadPool(len(sources)) as pool:  # the data path is one long compilation, which leaves a core free
            pool.starmap(compile_, sources.items())
    datapath, modules = (compile_(*each) for each in sources.items())
    built = Image(system, datapath, modules, architecture)
    if not (extras := sorted(set(extra_packages) - set(built.package_versions()))):
        return built
    layer = cache.cached("layers", _layer_key(system, extras), partial(_build_layer, extras, built, say), say)
    return replace(built, layer=layer)


def compiled(system: Path, architecture: str, say: Say, what: str, sources: dict[str, bytes]) -> Path:
    """The folder OUT, after `make` has run on these files with the system's own compilers."""
    build = partial(_compile, what, sources, system, architecture, say)
    return cache.cached("programs", _compiled_key(system, sources), build, say) / "programs"


def layers(built: Image) -> list[Path]:
    """Those in the cache that fit this image."""
    lists = sorted(cache_folder().glob("layers/*/wanted.txt"))
    return [path.parent for path in lists if path.parent.name == _layer_key(built.system, path.read_text().split())]


def stamp(folder: Path) -> str:
    """Changes when an image is rebuilt: the new one has the same key, but may have other contents."""
    return " ".join(f"{path} {path.stat().st_mtime_ns}" for path in folder.glob("*.img"))


def system_key(architecture: str) -> str:
    pinned = lock.chosen(architecture)
    hashes = sorted(package.sha256 for package in (*pinned.kernel, *pinned.system))
    return cache.digest(architecture, " ".join(hashes), *map(_script, _SYSTEM_SCRIPTS))


def source_key(architecture: str) -> str:
    """Changes whenever an image would have to be built or compiled again."""
    scripts = map(_script, ("build-programs.sh", *_LAYER_SCRIPTS))
    return cache.digest(system_key(architecture), *scripts, *map(programs.digest_of, _sources().values()))


def _layer_key(system: Path, extras: list[str]) -> str:
    own = [valkey.key()] if VALKEY_RDMA in extras else []
    return cache.digest(_contents_key(system), *map(_script, _LAYER_SCRIPTS), *extras, *own)


def _compiled_key(system: Path, sources: dict[str, bytes]) -> str:
    return cache.digest(_contents_key(system), programs.digest_of(sources), _script("build-programs.sh"))


def _contents_key(system: Path) -> str:
    """A system that had to take newer packages has the key of the pinned one, but another list."""
    return cache.digest(system.name, (system / "packages.txt").read_bytes())


def _sources() -> dict[str, dict[str, bytes]]:
    return {"the data path": programs.sources(), "the clock": programs.module_sources()}


def _script(name: str) -> bytes:
    return (_SCRIPTS / name).read_bytes()


def _installed(folder: Path) -> dict[str, str]:
    lines = (folder / "packages.txt").read_text().splitlines()
    return {lock.without_release(name): version for name, version in map(str.split, lines)}


def _build_system(architecture: str, say: Say, folder: Path) -> None:
    tools = supply.build_tools(architecture, say)
    supply.fetch_system(lock.chosen(architecture), tools, folder / "debs", say)
    tools.run(["dash", str(_SCRIPTS / "build-system.sh")], folder, say)
    if differing := lock.differences(_installed(folder), architecture):
        say(f"warning: these are not the tested versions: {', '.join(map(' '.join, differing.items()))}")


def _compile(what: str, sources: dict[str, bytes], system: Path, architecture: str, say: Say, folder: Path) -> None:
    programs.write(sources, folder / "sources")
    command = ["dash", str(_SCRIPTS / "build-programs.sh"), str(system / "root.img"), what]
    try:
        supply.build_tools(architecture, say).run(command, folder, say)
    except StepError as error:
        if kernel := lock.differences(_installed(system), architecture).get(f"linux-image-{architecture}"):
            raise MachineError(
                f"{error}\nThe kernel is {kernel}, which may be the cause. Next: update the kit, "
                "or bring an image with the tested kernel with `testbed image import`"
            ) from None
        raise


def _build_layer(extras: list[str], built: Image, say: Say, folder: Path) -> None:
    tools, root = supply.build_tools(built.architecture, say), built.system / "root.img"
    tools.copy_out(root, {"status": "/var/lib/dpkg/status"}, folder)
    status = (folder / "status").read_bytes()
    (folder / "status").unlink()
    if from_debian := [name for name in extras if name != VALKEY_RDMA]:
        supply.fetch_layer(from_debian, status, tools, folder / "debs", say)
    if VALKEY_RDMA in extras:
        valkey.build(tools, root, folder, say)
    tools.run(["dash", str(_SCRIPTS / "build-layer.sh"), str(root)], folder, say)
    (folder / "wanted.txt").write_text("".join(f"{name}\n" for name in extras))
