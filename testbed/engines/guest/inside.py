"""The guest engine's side of the agent. It runs in the guest, loads the event clock, and starts the agent on it."""

import fcntl
import io
import os
import struct
import time
from pathlib import Path
from typing import Protocol

from testbed.agent.datapath.timebase import Timebase
from testbed.agent.main import serve
from testbed.agent.messages import StartClock
from testbed.system import channel, processes

_BEGIN_SLICE, _METER_CHILDREN, _SEED = range(0xEC00, 0xEC03)  # as in kernel/control.c
_OWN_PRIORITY, _SOFTIRQ_PRIORITY = 1, 2
# However long the boot took, every run begins at the same uptime, date and process number.
_UPTIME_STEP_NS, _FIRST_DATE_S, _FIRST_PID = 64 * 10**9, 1_767_225_600, 10_000


class Mailbox(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes: ...


class EventTimebase(Timebase):
    start_margin_ns = 1000

    def __init__(self) -> None:
        self._device = os.open("/dev/event_clock", os.O_RDWR)

    def settle(self) -> None:
        processes.readable([], -time.monotonic_ns() % _UPTIME_STEP_NS / 1e9)
        time.clock_settime_ns(time.CLOCK_REALTIME, _FIRST_DATE_S * 10**9)
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(_FIRST_PID))

    def begin(self, settings: StartClock) -> None:
        fcntl.ioctl(self._device, _SEED, struct.pack("=Q", settings.seed % 2**64))

    def begin_slice(self) -> tuple[int | None, list[int]]:
        fcntl.ioctl(self._device, _BEGIN_SLICE)
        return None, [self._device]

    def prepare_launcher(self) -> None:
        fcntl.ioctl(self._device, _METER_CHILDREN)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        processes.set_timer_slack(1)


def load_modules(programs: Path) -> None:
    """Only while there is no network namespace but the first."""
    processes.run("rmmod", "rdma_rxe")  # the stock one has brought in what both need
    for module in ("nvme_netns.ko", "event_clock.ko", "rdma_rxe.ko"):
        processes.run("insmod", str(programs / module))
    processes.run("rdma", "system", "set", "netns", "exclusive")
    # rxe sends whole windows before the kernel hands any packet on, and a drop here would fail the queue pair.
    Path("/proc/sys/net/core/netdev_max_backlog").write_text(str(1 << 20))
    # A process maps two queues for each queue pair, and the executor holds both ends of every connection.
    Path("/proc/sys/vm/max_map_count").write_text(str(1 << 20))
    # Hosts share one NVMe driver. It would take two hosts' connections to one disk for two paths, and use only one.
    Path("/etc/modprobe.d/testbed.conf").write_text("options nvme_core multipath=N\n")
    # Fixed priorities give the kit's own work a fixed order, with the fabric's first.
    softirq_thread = int(processes.run("pgrep", "-x", "ksoftirqd/0"))
    os.sched_setscheduler(softirq_thread, os.SCHED_FIFO, os.sched_param(_SOFTIRQ_PRIORITY))
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(_OWN_PRIORITY))


def main(mailbox: Mailbox, programs: str) -> None:
    load_modules(Path(programs))
    serve(
        lambda: channel.decode(io.BytesIO(mailbox.receive()).read),
        lambda message: mailbox.send(channel.encode(message)),
        Path(programs),
        EventTimebase(),
        label="",
    )
