"""Other projects' traces run, with the ranks, operations and bytes that their makers' tools count."""

import pytest

from tests.steps.support import Planned, payload_on_ports
from tests.support.scenarios import SAMPLES, needs_samples

pytestmark = needs_samples
G13B = "simai/G13B-M1-C01_GPT13B_megatron_tp8_pp1_mbs1_A100.txt"
# Its sizes add up to 16,719,585,296. Of those the broadcast is skipped, the reduce-scatter's group has one rank, and
# four all-reduces of 4 bytes become 4096. A ring of 8 sends an all-gather 7 times, and an all-reduce 14 times.
G13B_BYTES = 7 * 3_248_619_520 + 14 * (16_719_585_296 - 16384 - 6_497_239_040 - 3_248_619_520 + 4 * 4092)
# The keys, ranks, operations and bytes of each, and the scale at which it is run.
FACTS = {
    "goal/binary_tree_32.goal": ({}, 32, 62, 31, 1),
    "goal/non_blocking.goal": ({}, 2, 7, 4, 1),
    "goal/host-2_writes-2_reads-2_mount.goal": ({}, 7, 2 * 44 + 18, 104_793, 1),
    "chakra/all_gather": ({}, 4, 4, 12_582_912, 1),
    "chakra/custom_allreduce.3.et": ({}, 8, 2 * 112 + 56, 14_680_064, 1),
    "simai/microAllReduce.txt": ({}, 8, 8 * (2 + 6), 14 * 83_886_080, 1 / 64),
    G13B: ({}, 8, 8 * (172 + 3 * 92 - 1), G13B_BYTES, 1 / 4096),
    "msccl/ar_tree_12_LL.xml": ({"bytes": 240_000}, 4, 192, 144 * 10_000, 1),
}


def replaying(name, scale=1):
    keys, ranks, *_ = FACTS[name]
    workload = {"kind": "trace", "name": "step", "file": str(SAMPLES / name), "scale": scale} | keys
    return {"topology": {"leaves": 2, "hosts_per_leaf": 4 if ranks <= 8 else 16}, "workloads": [workload]}


@pytest.mark.parametrize("name", FACTS)
def test_reads(name):
    planned = Planned(replaying(name))
    assert (len(planned.schedule.ranks), planned.operations, planned.sent.total()) == FACTS[name][1:4]


@pytest.mark.parametrize("name", FACTS)
def test_runs(run, name):
    _, ranks, operations, size, scale = FACTS[name]
    result = run(replaying(name, scale))
    (step,) = result.data["workloads"]
    assert (result.problems, step["ranks"], step["operations"], step["scale"]) == ([], ranks, operations, scale)
    assert step["bytes"] == pytest.approx(size * scale, rel=1e-4 * (scale < 1))
    payload, packets = payload_on_ports(result)
    # A message has a RETH, immediate data and padding, and an ACK its AETH.
    assert 0 <= payload - step["bytes"] <= 23 * step["sends"] + 4 * packets
