"""QEMU's machine for each architecture.

Both show the guest its images as persistent memory, and have a window of shared memory and a port that ends the
guest's turn. qemu.py makes the memory `window` and the character device `turns` behind those two, and memory.py the
guest's own `memory`.
"""

import itertools
import struct
import subprocess
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path

from testbed.engines.guest import device_tree
from testbed.engines.guest.building import architectures
from testbed.errors import MachineError

WINDOW_BYTES = 16 << 20  # init.sh finds the window by this size


class Board(ABC):
    program: str
    package: str  # Debian's and Ubuntu's, which has the program
    debugging_commands: tuple[str, ...] = ()  # for QEMU's monitor, when the guest hangs

    @abstractmethod
    def arguments(self, cpus: int, memory_mib: int, images: dict[str, Path]) -> list[str]: ...

    @abstractmethod
    def kernel_options(self, memory_mib: int) -> str: ...

    def device_tree(self, cpus: int, memory_mib: int, images: dict[str, Path]) -> bytes | None:
        """What to boot with, in place of QEMU's own."""
        return None


class Pc(Board):
    program, package = "qemu-system-x86_64", "qemu-system-x86"
    debugging_commands = ("info lapic",)
    # Carry-less multiplication makes the ICRC several times cheaper. `kvm=off` hides KVM and its clock from the guest.
    _CPU = "qemu64,+rdrand,+pclmulqdq,+ssse3,+sse4.1,+sse4.2,+popcnt,kvm=off"

    def arguments(self, cpus: int, memory_mib: int, images: dict[str, Path]) -> list[str]:
        most_mib = memory_mib + 16384 + sum(map(_size_mib, images.values()))
        arguments = [
            *("-machine", "pc,nvdimm=on,hpet=off,memory-backend=memory", "-cpu", self._CPU, "-smp", str(cpus)),
            *("-m", f"{memory_mib}M,slots={len(images) + 1},maxmem={most_mib}M"),
            *("-device", "isa-debugcon,chardev=turns", "-device", "nvdimm,memdev=window"),
        ]
        for name, image in images.items():
            arguments += [*_read_only_memory(name, image), "-device", f"nvdimm,memdev={name},unarmed=on"]
        return arguments

    def kernel_options(self, memory_mib: int) -> str:
        return "console=ttyS0 tsc=reliable no_timer_check mce=off nox2apic"


class Virt(Board):
    """It has NVDIMMs only with UEFI firmware, which would be one more package and a slower boot.

    So the window and each image are further banks of memory. The kernel is kept to the first bank, and the device
    tree tells it that the others are persistent memory.
    """

    program, package = "qemu-system-aarch64", "qemu-system-arm"
    _MEMORY_START = 1 << 30

    def arguments(self, cpus: int, memory_mib: int, images: dict[str, Path]) -> list[str]:
        arguments = [
            *self._bare(cpus, memory_mib, images),
            *("-numa", f"node,memdev=memory,cpus=0-{cpus - 1}"),
            *("-device", "pci-serial,chardev=turns,addr=1", "-numa", "node,memdev=window"),
        ]
        for name, image in images.items():
            arguments += [*_read_only_memory(name, image), "-numa", f"node,memdev={name}"]
        return arguments

    def kernel_options(self, memory_mib: int) -> str:
        """The serial driver only enables the PCI port, and leaves it to loader.py."""
        return f"console=ttyAMA0 8250.nr_uarts=0 numa=off mem={memory_mib}M"

    def device_tree(self, cpus: int, memory_mib: int, images: dict[str, Path]) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            command = [self.program, "-nodefaults", "-no-user-config", "-display", "none", "-machine", "dumpdtb=tree"]
            command += self._bare(cpus, memory_mib, images)
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                raise MachineError(f"{self.program} cannot make the guest's machine: {done.stderr.strip()}")
            tree = device_tree.parse(Path(folder, "tree").read_bytes())
        sizes = [WINDOW_BYTES, *(image.stat().st_size for image in images.values())]
        starts = itertools.accumulate(sizes, initial=self._MEMORY_START + (memory_mib << 20))
        banks = b"".join(struct.pack(">QQ", *bank) for bank in zip(starts, sizes, strict=False))
        tree["images"] = {"compatible": b"pmem-region\0", "reg": banks}
        # Without a seed the boot would wait for randomness. Older QEMUs give none, and newer ones another each time.
        chosen = tree["chosen"]
        assert isinstance(chosen, dict)
        tree["chosen"] = {"stdout-path": chosen["stdout-path"], "rng-seed": bytes(range(64))}
        return device_tree.flatten(tree)

    def _bare(self, cpus: int, memory_mib: int, images: dict[str, Path]) -> list[str]:
        total_mib = memory_mib + (WINDOW_BYTES >> 20) + sum(map(_size_mib, images.values()))
        # The newest model that QEMU 6.2 has. At 1 GHz, a tick of its timer is one counted instruction.
        cpu = "cortex-a72,cntfrq=1000000000"
        return ["-machine", "virt,gic-version=2", "-cpu", cpu, "-smp", str(cpus), "-m", f"{total_mib}M"]


def current() -> Board:
    return Virt() if architectures.guest() == "arm64" else Pc()


def _size_mib(image: Path) -> int:
    return image.stat().st_size >> 20


def _read_only_memory(name: str, image: Path) -> list[str]:
    file = f"mem-path={str(image).replace(',', ',,')},size={image.stat().st_size},share=on,readonly=on"
    return ["-object", f"memory-backend-file,id={name},{file}"]
