"""What programs find on a host: a working folder that all hosts share, the others' names, and variables."""

import io
import os
import shlex
import shutil
import signal
import subprocess
import tarfile
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from testbed.agent.datapath.timebase import Timebase
from testbed.agent.fabric.network import Host
from testbed.agent.messages import CONDA_PREFIX, WORK_FOLDER, WORKSPACE, BuildStep, Imports
from testbed.agent.mininet import launchers
from testbed.agent.programs import warm_python
from testbed.errors import InputError
from testbed.scenario.topology import addresses
from testbed.system import namespaces
from testbed.system.processes import COMMAND_DEADLINE_S, SYSTEM_PATH, await_end

_ROOT = Path(WORKSPACE)
WORK = Path(WORK_FOLDER)
LIBRARIES = _ROOT / "lib"
_PATH = f"{_ROOT}/bin:{SYSTEM_PATH}"
# Takes its command as ssh does, so that launchers such as mpirun can use it.
_ON_HOST = f"""#!/bin/sh
[ -f "{_ROOT}/hosts/$1" ] || {{ echo "on-host: unknown host $1" >&2; exit 255; }}
. "{_ROOT}/hosts/$1"
shift
exec nsenter $namespaces --wdns={WORK} sh -c "$*"
"""
# with-nic LABEL PROGRAM... gives the program the variables of another NIC of this host.
_WITH_NIC = f"""#!/bin/sh
[ -f "{_ROOT}/hosts/$TESTBED_HOST.$1" ] || {{ echo "with-nic: $TESTBED_HOST has no NIC $1" >&2; exit 255; }}
. "{_ROOT}/hosts/$TESTBED_HOST.$1"
shift
exec "$@"
"""
# with-dscp DSCP PROGRAM... Its library goes first, because the native engine's calls libibverbs directly.
_WITH_DSCP = f"""#!/bin/sh
export TESTBED_DSCP="$1" LD_PRELOAD="{LIBRARIES}/traffic_class.so${{LD_PRELOAD:+:$LD_PRELOAD}}"
shift
exec "$@"
"""
# with-conda PROGRAM... does what `conda activate` does, for the environment of setup.conda.
_WITH_CONDA = f"""#!/bin/bash
export CONDA_PREFIX={CONDA_PREFIX} PATH={CONDA_PREFIX}/bin:$PATH
[ -d $CONDA_PREFIX ] || {{ echo "with-conda: the scenario has no setup.conda" >&2; exit 255; }}
activate() {{
    for script in $CONDA_PREFIX/etc/conda/activate.d/*.sh; do [ ! -f "$script" ] || . "$script"; done
}}
activate
exec "$@"
"""
# From now on, what the queue pairs of this NIC send to its own addresses goes out to the switch and back. rxe loops a
# packet back only if its route is local, so a rule puts a route by the gateway before the table of local addresses.
_HAIRPIN = f"""#!/bin/sh -e
interface=$(cat /sys/class/infiniband/$TESTBED_DEVICE/parent)
table=$((1000 + ${{interface#eth}}))
sysctl -q net.ipv4.conf.$interface.accept_local=1 net.ipv4.conf.$interface.rp_filter=0 net.ipv4.conf.all.rp_filter=0
by_gateway() {{
    [ -n "$(ip $1 address show $interface)" ] && [ -z "$(ip $1 rule show table $table)" ] || return 0
    ip $1 route add default via $2 dev $interface onlink table $table
    ip $1 rule add pref 0 oif $interface table $table
    [ -z "$(ip $1 rule show pref 2 table local)" ] || return 0
    ip $1 rule add pref 2 table local
    ip $1 rule delete pref 0 table local
}}
by_gateway -4 {addresses.GATEWAY}
by_gateway -6 {addresses.LINK_LOCAL_GATEWAY}
"""


def create(programs: Path) -> None:
    """Call this in a private mount namespace, before the hosts are made."""
    namespaces.mount("tmpfs", str(_ROOT))
    for folder in (WORK, LIBRARIES, _ROOT / "bin", _ROOT / "hosts"):
        folder.mkdir()
    for library in programs.glob("*.so"):
        shutil.copy(library, LIBRARIES)  # the cache may be closed to other users
    WORK.chmod(0o1777)
    scripts = {"on-host": _ON_HOST, "with-nic": _WITH_NIC, "with-dscp": _WITH_DSCP, "hairpin": _HAIRPIN}
    scripts["with-conda"] = _WITH_CONDA
    for name, script in scripts.items():
        (_ROOT / "bin" / name).write_text(script)
        (_ROOT / "bin" / name).chmod(0o755)
    launchers.install(_ROOT)
    warm_python.install(_ROOT)


def fill(archive: bytes, step: BuildStep | Imports | None, timebase: Timebase) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(WORK, filter="data")
    if isinstance(step, BuildStep):
        _run_step("setup.build", step.arguments, step.env, timebase)
    # A forked program cannot be given a library that it needs to see fabric time. There, each Python starts anew.
    elif step and not timebase.preloads():
        activation = ["with-conda"] if Path(CONDA_PREFIX, "bin/python3").exists() else []
        _run_step("setup.imports", [*activation, *warm_python.server_command(_ROOT, step.modules)], step.env, timebase)


def _run_step(key: str, command: list[str], env: dict[str, str], timebase: Timebase) -> None:
    with tempfile.TemporaryFile() as output:
        environment = {"PATH": _PATH, "HOME": str(WORK), "LANG": "C.UTF-8"} | env

        def start() -> "subprocess.Popen[bytes]":
            timebase.prepare_launcher()
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            return subprocess.Popen(command, cwd=WORK, env=environment, start_new_session=True, **streams)

        try:
            process = namespaces.in_new_thread(start)
        except OSError as error:
            raise InputError(f"{key}: {command[0]}: {error.strerror}") from None
        await_end(process, COMMAND_DEADLINE_S)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        if status := process.wait():
            output.seek(max(0, output.tell() - 4000))
            printed = output.read().decode(errors="replace").rstrip()
            raise InputError(f"{key} failed with exit status {status}:\n{printed}")


def introduce(hosts: list[Host]) -> None:
    names = _ROOT / "names"
    lines = ["127.0.0.1 localhost"]
    for host in hosts:
        lines += [f"{host.address_v4} {name}" for name in _names(host)]
        lines += [f"{host.address} {name}-v6" for name in _names(host) if host.ipv6]
    names.write_text("\n".join([*lines, ""]))
    for host in hosts:
        if host is host.nics[0]:
            host.namespaces.call(partial(namespaces.bind, str(names), "/etc/hosts"))
        options = " ".join(
            f"--{kind.replace('mnt', 'mount')}=/proc/{os.getpid()}/fd/{fd}" for kind, fd in host.namespaces.fds.items()
        )
        exports = [f"export {name}={shlex.quote(value)}" for name, value in variables(host).items()]
        for name in {*_names(host), f"{host.plan.host}.{host.plan.label}"}:
            (_ROOT / "hosts" / name).write_text("\n".join([*exports, f"namespaces='{options}'", ""]))


def _names(host: Host) -> list[str]:
    """A host's own name stands for its first NIC."""
    return list(dict.fromkeys([host.plan.host] * (host is host.nics[0]) + [addresses.host_name(host.name)]))


def variables(host: Host) -> dict[str, str]:
    gid_variables = ("TESTBED_GID_INDEX", "UCX_IB_GID_INDEX", "FI_VERBS_GID_IDX", "NCCL_IB_GID_INDEX")
    return {
        "TESTBED_HOST": host.plan.host,
        "TESTBED_DEVICES": ",".join(nic.device for nic in host.nics),
        "TESTBED_ADDRESS": host.address,
        "TESTBED_DEVICE": host.device,
        **dict.fromkeys(gid_variables, str(host.gid_index)),
        "UCX_NET_DEVICES": f"{host.device}:1",
        # UCX reads a datagram's version of IP from the completion's `sl`, where ConnectX cards put it and rxe does
        # not. Its check of the GID would drop every IPv4 datagram, and programs would hang as they connect.
        "UCX_UD_VERBS_ETH_DGID_CHECK": "n",
        "NCCL_IB_HCA": f"={host.device}",
        **dict.fromkeys(("FI_VERBS_IFACE", "NCCL_SOCKET_IFNAME"), host.interface),
    }


def environment(host: Host) -> dict[str, str]:
    """The same on both engines: nothing of the caller's comes along."""
    return {"PATH": _PATH, "HOME": str(WORK), "LANG": "C.UTF-8", **variables(host)}
