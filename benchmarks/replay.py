"""One training step on 64 ranks, against plain flows: `python -m benchmarks.replay [LAYERS]`.

All 32 layers send over 10 GB, and take about seven minutes in all. Fewer layers send fewer messages of about the same
sizes. The plain flows join the same pairs of hosts in the same proportions, so their packets cross as many links. They
run before the step and again after it, so that a change in the machine's load hits both alike.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
from typing import Any, NamedTuple

import testbed
from benchmarks.measuring import Figure
from testbed.scenario.loading import resolved

_TOPOLOGY = {"leaves": 8, "spines": 8, "hosts_per_leaf": 8}
_STEP = {"kind": "training", "model": "llama2-7b", "tp": 4, "dp": 8, "pp": 2, "micro_batches": 2, "scale": "1/58"}
_ALL_LAYERS, _LEAST_BYTES, _MOST_MEMORY_BYTES = 32, 10**10, 8 * 10**9
_SHARE_OF_FLOWS = 0.25  # of the step's bytes, in each of their two runs


class _Measured(NamedTuple):
    bytes: int
    packets: int
    seconds: float
    memory_bytes: int
    """The peaks of the orchestrator and of QEMU, added up."""


def training_step(layers: int = _ALL_LAYERS) -> Figure:
    step = {"topology": _TOPOLOGY, "workloads": [_STEP | {"layers": layers}]}
    flows = [
        {"from": flow.source, "to": flow.target, "bytes": round(flow.bytes * _SHARE_OF_FLOWS)}
        for flow in resolved(testbed.load(step)).traffic.flows
    ]
    plain = {"topology": _TOPOLOGY, "flows": flows}
    # A process for each, so that each has its own peak of memory.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        before, replayed, after = pool.map(_measure, [plain, step, plain], chunksize=1)
    if replayed.memory_bytes > _MOST_MEMORY_BYTES or (layers == _ALL_LAYERS and replayed.bytes < _LEAST_BYTES):
        raise RuntimeError(f"the step sent {replayed.bytes:,} bytes, in {replayed.memory_bytes:,} of memory")
    step_rate = replayed.packets / replayed.seconds
    flows_rate = (before.packets + after.packets) / (before.seconds + after.seconds)
    return Figure(
        flows_rate / step_rate,
        1 / 0.8,
        f"{replayed.bytes / 1e9:.2f} GB in {replayed.seconds:.0f} s and {replayed.memory_bytes / 1e9:.2f} GB of "
        f"memory, at {step_rate:,.0f} packets a second; plain flows reach {flows_rate:,.0f} "
        f"({before.packets / before.seconds:,.0f} before and {after.packets / after.seconds:,.0f} after)",
    )


def _measure(scenario: dict[str, Any]) -> _Measured:
    with tempfile.TemporaryDirectory() as folder:
        result = testbed.run(scenario, folder, engine="guest")
        if not result.passed:
            raise RuntimeError(result.problems)
        seconds = json.loads((result.folder / "run.json").read_text())["wall_s"]["traffic"]
    peaks_kib = (resource.getrusage(of).ru_maxrss for of in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return _Measured(result["flows.*.delivered_bytes"], result["flows.*.sent_packets"], seconds, 1024 * sum(peaks_kib))


if __name__ == "__main__":
    print(training_step(*map(int, sys.argv[1:])))
