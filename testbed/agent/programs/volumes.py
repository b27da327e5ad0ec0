"""Mounts the user's folders and containers, and lets programs enter the containers.

Each is a read-only file system under a layer in memory, so programs may write anywhere, and nothing outlasts the run. A
container is only another root folder: its programs have the host's network, devices and processes.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen
from typing import Any

from testbed.agent.datapath.timebase import Timebase
from testbed.agent.fabric.network import Host
from testbed.agent.messages import VOLUME_ID_OFFSET, Mount, Volume
from testbed.agent.programs import workspace
from testbed.errors import InputError, MachineError
from testbed.system import namespaces, processes

_ROOT = workspace.WORK.parent
_CONTAINERS = _ROOT / "containers"
# in-container NAME PROGRAM... The program keeps the caller's variables, under the image's.
_IN_CONTAINER = f"""#!/bin/sh
[ -f "{_CONTAINERS}/$1/settings" ] || {{ echo "in-container: setup.containers has no $1" >&2; exit 255; }}
unshare=$(command -v unshare)
. "{_CONTAINERS}/$1/settings"
shift
exec "$unshare" --root="$root" --wd="$workdir" "$@"
"""
# In a container, on-host leads to the same container on the other host. It steps out by the agent's root folder.
_ON_HOST = """#!/bin/sh
host=$1
shift
export TESTBED_SCRIPT="$*"
exec chroot /proc/{agent}/root env PATH={path} on-host "$host" 'exec in-container {name} sh -c "$TESTBED_SCRIPT"'
"""

_containers: dict[str, Volume] = {}
_folders: list[Path] = []
_hosts_variables: set[str] = set()


def mount(request: Mount) -> None:
    """Call this in the agent's own mount namespace, before the hosts are made."""
    if request.files and not Path("/dev/loop-control").exists():
        processes.run("modprobe", "loop")
    for number, volume in enumerate(request.volumes):
        if volume.at is None:
            _containers[volume.name] = volume
            place = _CONTAINERS / volume.name / "root"
        else:
            _folders.append(place := workspace.WORK / volume.at)
            if not place.is_relative_to(workspace.WORK):
                if request.files and not place.is_dir():  # making it would change the user's own machine
                    raise InputError(f"setup.folders: the native engine needs the folder {place} to exist")
                (workspace.WORK / volume.name).symlink_to(place)
        source = request.files[number] if request.files else _device_of(volume)
        _mount_writable(source, _ROOT / "volumes" / str(number), place)
    if not _containers:  # which may have the Python
        for folder in _folders:
            if (folder / "pyvenv.cfg").exists():
                _check_venv(folder)


def share_with_containers(hosts: list[Host]) -> None:
    """Call this once the hosts have their devices and names."""

    def share(name: str) -> None:
        # Recursion would put every container into every other.
        shared = {Path(each): True for each in ("/dev", "/proc", "/sys")} | {_ROOT: False, Path("/etc/hosts"): False}
        shared |= dict.fromkeys(_folders, False)
        # From inside, the container's symbolic links cannot lead a mount or a new folder out of it.
        with _opened([path.parent for path in shared]) as parents:
            os.chroot(_CONTAINERS / name / "root")
            for (path, is_recursive), parent in zip(shared.items(), parents, strict=True):
                os.fchdir(parent)
                _make_mount_point(path, Path(path.name).is_dir())
                namespaces.bind(path.name, str(path), is_recursive)

    if _containers:
        _hosts_variables.update(workspace.variables(hosts[0]))
    for name in _containers:
        _write_scripts(name)
        for host in hosts:
            if host is host.nics[0]:
                try:
                    host.namespaces.call(lambda: share(name))  # noqa: B023 - it is called at once
                except OSError as error:
                    raise InputError(f"setup.containers.{name}: the host's folders do not fit in: {error}") from None


def variables(container: str) -> dict[str, str]:
    """The image's, with the kit's commands on the path. An image made for a cluster may name that cluster's NICs."""
    env = {name: value for name, value in _containers[container].env.items() if name not in _hosts_variables}
    return env | {"PATH": f"{_CONTAINERS}/{container}/bin:{_ROOT}/bin:{env.get('PATH', processes.SYSTEM_PATH)}"}


def popen(host: Host, container: str, command: list[str], timebase: Timebase, **options: Any) -> "Popen[bytes]":
    def start() -> "Popen[bytes]":
        os.chroot(_CONTAINERS / container / "root")  # of this thread alone
        timebase.prepare_launcher()
        return Popen(command, **options)

    options["cwd"] = _workdir(container)
    return host.namespaces.call(start)


def _workdir(container: str) -> str:
    own = _containers[container].workdir
    return own if own.strip("/") else str(workspace.WORK)


def _write_scripts(name: str) -> None:
    folder = _CONTAINERS / name
    (folder / "bin").mkdir()
    exported = {key: value for key, value in variables(name).items() if key.isascii() and key.isidentifier()}
    lines = [f"export {key}={shlex.quote(value)}" for key, value in exported.items()]
    lines += [f"root={folder}/root workdir={shlex.quote(_workdir(name))}", ""]
    (folder / "settings").write_text("\n".join(lines), encoding="utf-8", errors="surrogateescape")
    on_host = _ON_HOST.format(agent=os.getpid(), path=f"{_ROOT}/bin:{processes.SYSTEM_PATH}", name=name)
    for path, script in {_ROOT / "bin" / "in-container": _IN_CONTAINER, folder / "bin" / "on-host": on_host}.items():
        path.write_text(script)
        path.chmod(0o755)


def _check_venv(venv: Path) -> None:
    """A venv has no Python of its own. With one of another version it would start, and find none of its packages."""
    python = Path(os.path.realpath(venv / "bin" / "python"))
    if not python.exists() and python.parent != Path("/usr/bin"):
        raise InputError(f"setup.folders: the venv {venv} needs {python}. List {python.parents[1]} too")
    if python.parent == Path("/usr/bin") and not (python.exists() and (venv / "lib" / python.name).is_dir()):
        raise InputError(
            f"setup.folders: the venv {venv} was made for another system's Python, and the hosts have "
            f"{Path('/usr/bin/python3').resolve().name}. Use a conda environment, or a container of that system"
        )


def _device_of(volume: Volume) -> str:
    for device in sorted(Path("/dev").glob("pmem*")):
        with device.open("rb", buffering=0) as file:
            if os.pread(file.fileno(), len(volume.digest), VOLUME_ID_OFFSET) == volume.digest.encode():
                return str(device)
    raise MachineError(f"the guest has no persistent memory that holds {volume.name}")


def _mount_writable(source: str, scratch: Path, place: Path) -> None:
    lower, upper, work = (scratch / name for name in ("lower", "upper", "work"))
    for folder in (lower, upper, work, place):
        folder.mkdir(parents=True, exist_ok=True)
    processes.run("mount", "-t", "erofs", "-o", "ro", source, str(lower))
    options = f"nodev,lowerdir={lower},upperdir={upper},workdir={work}"
    processes.run("mount", "-t", "overlay", "-o", options, "overlay", str(place))


def _make_mount_point(path: Path, is_folder: bool) -> None:
    path = Path(os.path.realpath(path))  # a link on the way may lead to nothing yet
    (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch()


@contextmanager
def _opened(folders: list[Path]) -> Iterator[list[int]]:
    descriptors = [os.open(folder, os.O_PATH) for folder in folders]
    try:
        yield descriptors
    finally:
        for each in descriptors:
            os.close(each)
