"""The cost of a packet, of a run and of a host."""

import functools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measuring import Figure, medians, one_flow, timed, traffic_s
from testbed.engines.guest import image, qemu
from testbed.engines.guest.hardware import Accelerator, Hardware
from tests.support.machine import debian_machine

PACKETS = 16_384
_NETEM_SLOWDOWN = 32_768  # netem has no event clock, so its 100G and 1 us must be scaled to what the CPU can do
_START_UP = 1280  # perftest takes no fewer than five messages


@functools.cache
def cold_boot_s() -> float:
    hardware = Hardware(image.ensure(print).system, Accelerator.EMULATION)
    with tempfile.NamedTemporaryFile() as console:
        return timed(lambda: qemu.Guest(hardware, Path(console.name)).close())


@functools.cache
def _four_hops_s() -> list[float]:
    """Ours, unshaped and netem. From each, the time of a short transfer is subtracted, which is its start-up."""
    shaping = {"bw": 100_000 / _NETEM_SLOWDOWN, "delay": f"{_NETEM_SLOWDOWN}us", "max_queue_size": 1000}
    with tempfile.NamedTemporaryFile() as console, debian_machine(Path(console.name)) as machine:
        machine.python("from benchmarks.in_guest import FourHops")
        machine.python(f"paths = FourHops('plain'), FourHops('shaped', **{shaping})")

        def mininet_s(path: int, packets: int) -> float:
            return timed(lambda: machine.python(f"paths[{path}].transfer({packets})"))

        return medians(
            lambda: traffic_s(one_flow(PACKETS + _START_UP)) - traffic_s(one_flow(_START_UP)),
            lambda: mininet_s(0, PACKETS + _START_UP) - mininet_s(0, _START_UP),
            lambda: mininet_s(1, PACKETS + _START_UP) - mininet_s(1, _START_UP),
        )


def against_veths() -> Figure:
    ours, plain, _ = _four_hops_s()
    return Figure(ours / plain, 1.5, f"{PACKETS:,} packets: {ours:.1f} s, against {plain:.1f} s over unshaped veths")


def against_netem() -> Figure:
    ours, _, netem = _four_hops_s()
    return Figure(ours / netem, 0.2, f"{PACKETS:,} packets: {ours:.1f} s, against {netem:.1f} s through htb + netem")


def repeat_overhead() -> Figure:
    def overhead_s() -> float:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "testbed", "run", "drop-one-packet", "-o", folder]
            total = timed(lambda: subprocess.run(command, check=True, capture_output=True))
            return total - float(json.loads(Path(folder, "run.json").read_text())["wall_s"]["traffic"])

    (overhead,) = medians(overhead_s)
    return Figure(overhead / cold_boot_s(), 0.2, f"{overhead:.2f} s beside the traffic; a boot {cold_boot_s():.1f} s")


def all_features() -> Figure:
    plain = one_flow(PACKETS) | {"nic": {"congestion_control": "none"}}
    switch = {
        "pools": {"lossless": "3MB", "lossy": "1MB"},
        "classes": {3: {"weight": 70, "reserve": "10KB"}, 0: {"weight": 30}},
        "watchdog": True,
        "dcbx": "on",
    }
    # The mark puts the queue pair under DCQCN's pacing, and the floor keeps the traffic the same.
    faults = [{"port": "leaf2:h4", "mark": {"flow": "h1-h4", "psn": 1}}, {"port": "leaf1:spine1", "ber": 1e-5}]
    loaded = one_flow(PACKETS) | {"switch": switch, "faults": faults, "nic": {"dcqcn": {"min_rate": "99G"}}}
    off, on = medians(lambda: traffic_s(plain), lambda: traffic_s(loaded))
    return Figure(on / off, 1.25, f"{on:.1f} s with DCQCN, pools, ETS, watchdog, DCBX and faults; {off:.1f} s without")


def modern_features() -> Figure:
    def cost_s(**sections: Any) -> Callable[[], float]:
        return lambda: traffic_s(one_flow(PACKETS // 2) | {"topology": {"leaves": 2, "spines": 4}, **sections})

    modes = {name: cost_s(profile=name) for name in ("spectrum-x-like", "mrc-like", "uec-like", "infiniband-like")}
    modes["srv6"] = cost_s(switch={"routing": "srv6"})
    off, *on = medians(cost_s(), *modes.values())
    details = ", ".join(f"{name} {seconds / off:.2f}" for name, seconds in zip(modes, on, strict=True))
    return Figure(max(on) / off, 2, f"{details}; {off:.1f} s without")
