"""The first Python in the guest. It is sent as text, so it imports nothing of the kit.

Host and guest take turns at one window of shared memory. The guest ends its turn by writing two bytes to
an I/O port (boards.py), which leads to a pipe with room for one. The second write blocks the emulated CPU
until the host reads, so a guest that waits uses no CPU.

The window starts with a header: how many bytes follow, and whether more pieces do.
"""

import importlib
import io
import mmap
import os
import struct
import subprocess
import sys
import tarfile

HEADER = struct.Struct("<QQ")
KIT = "/opt/kit"
PREPARE_TO_BE_SAVED, WAITING_TO_BE_SAVED = 1 << 63, 1 << 62  # in place of a size
# A file of I/O ports, and the place in it of the one that ends a turn: the debug port, or the PCI serial port's data.
_PORTS = {"x86_64": ("/dev/port", 0xE9), "aarch64": ("/sys/bus/pci/devices/0000:00:01.0/resource0", 0)}
# For rdma_cm's messages. The usual 512 and 128 would be half of a host's memory, and this kernel never falls behind.
_MANAGEMENT_QUEUES = ("recv_queue_size=127", "send_queue_size=64")


def padded(size: int) -> int:
    """The size of a copy to or from the window. To an arm64 guest it is a device, which allows only aligned access."""
    return size + -size % 16


class Mailbox:
    def __init__(self, window: mmap.mmap) -> None:
        self._window = window
        file, self._port = _PORTS[os.uname().machine]
        self._ports = os.open(file, os.O_WRONLY)

    def send(self, data: bytes) -> None:
        room = len(self._window) - HEADER.size
        for start in range(0, len(data), room):
            piece = data[start : start + room]
            HEADER.pack_into(self._window, 0, len(piece), start + room < len(data))
            self._window[HEADER.size : HEADER.size + padded(len(piece))] = piece.ljust(padded(len(piece)))
            self._yield_to_host()

    def receive(self) -> bytes:
        pieces, more = [], True
        while more:
            HEADER.pack_into(self._window, 0, 0, False)  # an empty turn asks for input
            self._yield_to_host()
            size, more = HEADER.unpack_from(self._window)
            if size == PREPARE_TO_BE_SAVED:
                self._await_restore()
            else:
                pieces.append(self._window[HEADER.size : HEADER.size + padded(size)][:size])
        return b"".join(pieces)

    def _await_restore(self) -> None:
        """QEMU cannot save a CPU that is blocked, so this one spins. A restored guest has a new, empty window."""
        HEADER.pack_into(self._window, 0, WAITING_TO_BE_SAVED, True)
        while HEADER.unpack_from(self._window)[0]:
            pass

    def _yield_to_host(self) -> None:
        for _ in range(2):
            os.pwrite(self._ports, b"\1", self._port)


def main(window: mmap.mmap) -> None:
    # Slow under emulation, and the same for every version of the kit: done before the first snapshot.
    subprocess.run(["modprobe", "ib_core", *_MANAGEMENT_QUEUES], check=True)
    subprocess.run(["modprobe", "-a", "rdma_rxe", "rdma_ucm", "veth"], check=True)
    for library in ("mininet.net", "pyroute2"):
        importlib.import_module(library)
    mailbox = Mailbox(window)
    with tarfile.open(fileobj=io.BytesIO(mailbox.receive())) as archive:
        archive.extractall(KIT, filter="data")
    sys.path.insert(0, KIT)
    importlib.import_module("testbed.engines.guest.inside").main(mailbox, f"{KIT}/programs")


if __name__ == "__main__":
    main(globals()["window"])
