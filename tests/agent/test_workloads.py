"""Ready workloads against arithmetic, and real software stacks."""

import re

import pytest
from pytest import approx

from tests.support.scenarios import NO_DCQCN

FOUR_HOSTS = {"leaves": 2, "spines": 1, "hosts_per_leaf": 2}
PAIR = {"from": "h1", "to": "h4"}


def figures(run, topology=None, **workload):
    result = run({"topology": topology or {"leaves": 2}, "nic": NO_DCQCN, "workloads": [workload]})
    assert result.problems == []
    return result.data["workloads"][0], result


@pytest.mark.parametrize(
    ("test", "connection", "rdma_cm"),
    [
        *((f"ib_{verb}_bw", "rc", False) for verb in ("write", "read", "send")),
        ("ib_write_bw", "uc", False),
        ("ib_send_bw", "uc", False),
        ("ib_write_bw", "rc", True),
    ],
)
def test_perftest_bandwidth(run, test, connection, rdma_cm):
    measured, result = figures(
        run, kind="perftest", test=test, connection=connection, rdma_cm=rdma_cm, iterations=400, **PAIR
    )
    assert measured["goodput_gbps"] == approx(98, rel=0.015)
    assert result["ports.*.tx_roce_bytes"] > 4 * 400 * 65536


@pytest.mark.parametrize("rdma_cm", [False, True])
def test_perftest_datagram_bandwidth(run, rdma_cm):
    measured, _ = figures(run, kind="perftest", test="ib_send_bw", connection="ud", rdma_cm=rdma_cm, **PAIR)
    assert measured["goodput_gbps"] == approx(98, rel=0.02)


def test_perftest_atomics_are_bound_by_the_round_trip(run):
    """rxe allows 128 at a time, and a round trip is 8.07 us."""
    measured, _ = figures(run, kind="perftest", test="ib_atomic_bw", options=["--cq-mod=1"], **PAIR)
    assert measured["message_rate_mpps"] == approx(128 / 8.07, rel=0.15)


@pytest.mark.parametrize(
    ("test", "connection", "rdma_cm", "one_way_trips"),
    [
        ("ib_write_lat", "rc", False, 1),
        ("ib_read_lat", "rc", False, 2),
        ("ib_atomic_lat", "rc", False, 2),
        *(("ib_send_lat", connection, False, 1) for connection in ("rc", "uc", "ud")),
        ("ib_send_lat", "rc", True, 1),
    ],
)
def test_perftest_latency(run, test, connection, rdma_cm, one_way_trips):
    measured, _ = figures(
        run, kind="perftest", test=test, connection=connection, rdma_cm=rdma_cm, iterations=20, **PAIR
    )
    assert measured["latency_us"] == approx(4.03 * one_way_trips, rel=0.03)


def test_rping_and_pingpong(run):
    assert figures(run, kind="rping", iterations=7, **PAIR)[0]["pings"] == 7
    assert figures(run, kind="pingpong", **PAIR)[0]["round_trip_us"] == approx(8 * (1 + 4178 * 8e-5), rel=0.01)


@pytest.mark.parametrize(("kind", "laps"), [("all-reduce", 2), ("all-gather", 1), ("reduce-scatter", 1)])
@pytest.mark.parametrize("qps", [1, 3])
def test_ring_collectives(run, kind, laps, qps):
    measured, result = figures(run, FOUR_HOSTS, kind=kind, bytes="4MB", qps=qps)
    sent = laps * 4e6 * 3 / 4
    assert result["ports.h1:leaf1.tx_roce_bytes"] == approx(sent * 4154 / 4096, rel=0.01)
    assert measured["bus_gbps"] == approx(sent * 8e-3 / measured["time_us"], rel=1e-3)
    assert measured["bus_gbps"] == approx(96, rel=0.03)


def test_steps_wait_for_each_other(run):
    """With a word a host, six steps in a row cross 2 and 4 links in turn. A tree goes up twice, and down."""
    assert figures(run, FOUR_HOSTS, kind="all-reduce", bytes=16)[0]["time_us"] == approx(3 * (2 + 4), rel=0.03)
    tree, _ = figures(run, FOUR_HOSTS, kind="all-reduce", algorithm="tree", bytes=16)
    assert tree["time_us"] == approx(2 * (4 + 2), rel=0.03)


@pytest.mark.parametrize("algorithm", ["ring", "tree"])
def test_an_all_reduce_of_odd_sizes_is_right_under_loss(run, algorithm):
    workload = {
        "kind": "all-reduce",
        "algorithm": algorithm,
        "bytes": 1_000_004,
        "hosts": ["h5", "h1", "h4", "h2", "h6"],
        "qps": 2,
    }
    result = run(
        {"topology": {"leaves": 2}, "faults": [{"link": "leaf1:spine1", "loss": "2%"}], "workloads": [workload]}
    )
    assert (result["workloads.0.status"], result["workloads.0.bytes"]) == ("ok", 2 * 4 * 1_000_004)
    assert result["faults.0.hits"] > 0


@pytest.mark.parametrize(
    ("workload", "flows", "busiest_link_mb"),
    [
        ({"kind": "incast", "to": "h4"}, 3, 3),
        ({"kind": "permutation", "shift": 2}, 4, 2),
        ({"kind": "all-to-all"}, 12, 4),
    ],
)
def test_patterns_end_when_their_busiest_link_has(run, workload, flows, busiest_link_mb):
    measured, _ = figures(run, FOUR_HOSTS, bytes="1MB", **workload)
    assert measured["flows"] == flows
    assert measured["time_us"] == approx(busiest_link_mb * 81.6 + 9, rel=0.1)


def test_slowdown_is_1_on_an_idle_fabric_and_grows_with_load(run):
    idle, loaded = (run("poisson", {"workloads.0.load": load}).data["workloads"][0] for load in ("0.1%", "30%"))
    assert (idle["slowdown_p50"], idle["slowdown_p95"]) == approx((1, 1), abs=0.02)
    assert loaded["slowdown_p95"] > 2


@pytest.mark.xdist_group("mpi")
def test_mpi_over_libfabric(run):
    result = run("mpi-all-reduce", {"workloads.0.stack": "libfabric"})
    assert result.problems == []
    took_us = float(re.search(r"in ([\d.]+) us", result["commands.0.stdout"])[1])
    assert took_us > 1.5e6 * 8 / 100e3  # no quicker than its links
    assert result.data["queues"]["h1:leaf1"]["3"]["tx_bytes"] > 4.5e6  # by its DSCP of 26
