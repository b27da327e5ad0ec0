"""The machine that QEMU emulates, and its kernel's options."""

import fcntl
import os
from dataclasses import dataclass, replace
from pathlib import Path

from testbed.errors import InputError
from testbed.system.enums import StrEnum

# Carry-less multiplication makes the ICRC several times cheaper. `kvm=off` hides KVM and its clock from the guest.
_CPU = "qemu64,+rdrand,+pclmulqdq,+ssse3,+sse4.1,+sse4.2,+popcnt,kvm=off"
_KVM_CREATE_VM = 0xAE01
_KERNEL_OPTIONS = (
    "console=ttyS0 loglevel=3 panic=-1 oops=panic mitigations=off nokaslr init_on_alloc=0 audit=0 "
    "tsc=reliable nowatchdog psi=0 cgroup_disable=memory,cpu,cpuacct noautogroup lsm=capability hardened_usercopy=off "
    "randomize_kstack_offset=off cryptomgr.notests no_timer_check mce=off iomem=relaxed NO_COLOR=1 "
    "damon_stat.enabled=0 nox2apic rcupdate.rcu_expedited=1"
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
    return Accelerator.KVM if wanted == "1" and _kvm_works() else Accelerator.EMULATION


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
        images = [*([self.layer / "extra.img"] if self.layer else []), self.system / "root.img"]
        volumes = {f"volume{number}": path for number, path in enumerate(self.volumes)}
        most_mib = self.memory_mib + 16384 + sum(path.stat().st_size >> 20 for path in self.volumes)
        counting = ["-icount", "0,sleep=off"] if self.accelerator == Accelerator.COUNTING else []
        return [
            *("-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
            *("-machine", "pc,nvdimm=on,hpet=off", "-cpu", _CPU, "-smp", str(self.cpus)),
            *("-accel", "kvm" if self.accelerator == Accelerator.KVM else "tcg", *counting),
            *("-m", f"{self.memory_mib}M,slots={3 + len(volumes)},maxmem={most_mib}M"),
            *("-rtc", "base=2026-01-01,clock=vm", "-seed", "1"),
            *("-kernel", str(self.system / "vmlinuz"), "-initrd", str(self.system / "initrd")),
            *("-append", f"{_KERNEL_OPTIONS} images={','.join(image.stem for image in images)}"),
            *(argument for image in images for argument in _as_persistent_memory(image.stem, image)),
            *("-device", "isa-debugcon,chardev=turns"),
            *("-device", "nvdimm,memdev=window"),
            *(argument for name, path in volumes.items() for argument in _as_persistent_memory(name, path)),
        ]

    def identity(self) -> list[str]:
        """What a snapshot depends on. Until a volume is mounted, any other of its size can take its place."""
        sizes = [str(path.stat().st_size) for path in self.volumes]
        return [*replace(self, volumes=()).arguments(), *sizes]


def _as_persistent_memory(name: str, image: Path) -> list[str]:
    file = f"mem-path={str(image).replace(',', ',,')},size={image.stat().st_size},share=on,readonly=on"
    return [
        "-object",
        f"memory-backend-file,id={name},{file}",
        "-device",
        f"nvdimm,memdev={name},unarmed=on",
    ]
