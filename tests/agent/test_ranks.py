"""Open MPI with two ranks on each of two hosts, over IPv6. The ranks spin while they wait."""

import testbed

SUMMED_BYTES = 3 * 1_000_000
JOB = {"workloads.0.hosts": ["h1", "h4"], "workloads.0.ranks_per_nic": 2, "topology.ip": 6, "expect": []}
SHARED = JOB | {"workloads.0.shared_memory": True}


def looped_packets(result):
    assert "4 ranks: the sum is right" in result["commands.mpi:mpirun.stdout"]
    assert SUMMED_BYTES < result["ports.h1:leaf1.tx_roce_bytes"] < 1.1 * SUMMED_BYTES
    return result["hosts.h1.sent_pkts"] - result["ports.h1:leaf1.tx_packets"]


def test_ranks_on_one_nic_use_its_loopback(run):
    assert looped_packets(run("mpi-all-reduce", JOB)) > SUMMED_BYTES / 4096


def test_with_shared_memory_they_do_not_and_the_run_repeats(run, tmp_path):
    result = run("mpi-all-reduce", SHARED)
    assert looped_packets(result) < 50
    assert testbed.run(testbed.load("mpi-all-reduce", changes=SHARED), tmp_path, engine="guest").data == result.data
