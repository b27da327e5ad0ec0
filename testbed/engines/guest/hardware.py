"""The machine that QEMU emulates, and its kernel's options. boards.py has what differs between architectures."""

import fcntl
import os
from dataclasses import dataclass, replace
from pathlib import Path

from testbed.engines.guest import boards
from testbed.engines.guest.building import architectures
from testbed.errors import InputError
from testbed.system.enums import StrEnum

_KVM_CREATE_VM = 0xAE01
_KERNEL_OPTIONS = (
    "loglevel=3 panic=-1 oops=panic mitigations=off nokaslr init_on_alloc=0 audit=0 nowatchdog psi=0 "
    "cgroup_disable=memory,cpu,cpuacct noautogroup lsm=capability hardened_usercopy=off randomize_kstack_offset=off "
    "cryptomgr.notests iomem=relaxed NO_COLOR=1 damon_stat.enabled=0 rcupdate.rcu_expedited=1"
)


class Accelerator(StrEnum):
    """What runs the guest's CPU, in QEMU's words."""

    KVM = "kvm"
    EMULATION = "tcg"
    COUNTING = "tcg-icount"  # emulation that counts instructions, so that programs are charged repeatably


def fastest_accelerator() -> Accelerator:
    """KVM if it works for this account, unless TESTBED_KVM is 0."""
    if (wanted := os.environ.get("TESTBED_KVM", "1")) not in ("0", "1"):
        raise InputError(f"TESTBED_KVM is {wanted!r}; it must be 1, to use KVM where it works, or 0")
    # Under KVM an arm64 guest would have the machine's own timer rate, which the event clock does not take.
    is_x86 = architectures.guest() == architectures.host() == "amd64"
    return Accelerator.KVM if wanted == "1" and is_x86 and _kvm_works() else Accelerator.EMULATION


def _kvm_works() -> bool:
    """Making an empty machine also shows whether another hypervisor, such as VirtualBox, holds the CPU."""
    if not {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split()):
        return False
    try:
        with Path("/dev/kvm").open("r+b", buffering=0) as device:
            os.close(fcntl.ioctl(device, _KVM_CREATE_VM))
    except OSError:
        return False
    return True


@dataclass(frozen=True)
class Hardware:
    system: Path
    accelerator: Accelerator
    memory_mib: int = 1024
    cpus: int = 1  # the event clock needs exactly one
    layer: Path | None = None
    volumes: tuple[Path, ...] = ()  # the user's folders and containers, which the agent mounts

    def arguments(self) -> list[str]:
        board = boards.current()
        counting = ["-icount", "0,sleep=off"] if self.accelerator == Accelerator.COUNTING else []
        options = f"{_KERNEL_OPTIONS} {board.kernel_options(self.memory_mib)} images={','.join(self._roots())}"
        return [
            *("-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
            *("-accel", "kvm" if self.accelerator == Accelerator.KVM else "tcg", *counting),
            *("-rtc", "base=2026-01-01,clock=vm", "-seed", "1"),
            *("-kernel", str(self.system / "vmlinuz"), "-initrd", str(self.system / "initrd"), "-append", options),
            *board.arguments(self.cpus, self.memory_mib, self._images()),
        ]

    def device_tree(self) -> bytes | None:
        return boards.current().device_tree(self.cpus, self.memory_mib, self._images())

    def identity(self) -> list[str]:
        """What a snapshot depends on. Until a volume is mounted, any other of its size can take its place."""
        sizes = [str(path.stat().st_size) for path in self.volumes]
        return [*replace(self, volumes=()).arguments(), *sizes]

    def _roots(self) -> dict[str, Path]:
        """The layers of the guest's root by their labels, from the top."""
        return ({"extra": self.layer / "extra.img"} if self.layer else {}) | {"root": self.system / "root.img"}

    def _images(self) -> dict[str, Path]:
        return self._roots() | {f"volume{number}": path for number, path in enumerate(self.volumes)}
