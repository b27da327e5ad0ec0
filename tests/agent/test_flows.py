"""One flow against arithmetic. A packet has 82 bytes on the wire beside its payload."""

import pytest
from pytest import approx

from tests.support.scenarios import fabric, flow, series


def round_trip_us(gbps, payload, delay_us=1):
    """Over four links, stored and forwarded: a first packet with its 16-byte RETH, and an ACK."""
    return 4 * (2 * delay_us + (payload + 82 + 16 + 86) * 8 / gbps / 1000)


@pytest.mark.parametrize(("gbps", "mtu"), [(25, 1024), (25, 4096), (100, 1024), (100, 4096), (400, 4096)])
def test_goodput_and_completion_time(run, gbps, mtu):
    size = 4000 * mtu
    result = run(fabric(flow(size=size), topology={"rate": f"{gbps}G", "mtu": mtu}))
    fct_us = 3999 * (mtu + 82) * 8 / gbps / 1000 + round_trip_us(gbps, mtu)
    assert result["flows.a.fct_us"] == approx(fct_us, rel=0.01)
    assert result["flows.a.goodput_gbps"] == approx(size * 8 / fct_us / 1000, rel=0.01)
    steady = [row["goodput_gbps"] for row in series(result, "flows") if 0.2 < row["time_us"] / fct_us < 0.8]
    assert sum(steady) / len(steady) == approx(gbps * mtu / (mtu + 82), rel=0.01)


@pytest.mark.parametrize("delay_us", [1, 4])
def test_one_packet_takes_a_round_trip(run, delay_us):
    result = run(fabric(flow(size=4096), topology={"delay": f"{delay_us}us"}))
    assert result["flows.a.fct_us"] == approx(round_trip_us(100, 4096, delay_us), rel=0.05)


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_every_size_arrives_intact(run, verb):
    """The flow program compares each message with its source, and fails the flow if they differ."""
    sizes = {1: 1, 1023: 1, 1024: 1, 1025: 2, 1 << 20: 1024}
    flows = [flow(size=size, name=f"s{size}", verb=verb) for size in sizes]
    result = run(fabric(*flows, topology={"mtu": 1024}))
    assert set(result["flows.*.status"]) == {"ok"}
    assert result["flows.*.delivered_bytes"] == sum(sizes)
    assert result["ports.leaf2:h4.tx_packets"] == sum(sizes.values())
    assert result["ports.leaf2:h4.tx_bytes"] > sum(sizes)


@pytest.mark.parametrize("verb", ["read", "send"])
def test_other_verbs_fill_the_link_too(run, verb):
    assert run(fabric(flow(size="8MB", verb=verb)))["flows.a.fct_us"] == approx(653 + 9, rel=0.01)


def test_ib_write_bw_agrees_with_our_program(run):
    ours, theirs = run("one-flow"), run("perftest-write")
    assert theirs["flows.a.goodput_gbps"] == approx(ours["flows.a.goodput_gbps"], rel=0.02)
    assert f"{theirs['flows.a.goodput_gbps']:.2f}" in (theirs.folder / "output" / "flow0-client.txt").read_text()


def test_a_flow_starts_when_told(run):
    result = run(fabric(flow(size=4096, start="100us")))
    assert result["duration_us"] == approx(109.4, abs=0.5)
    assert result["flows.a.fct_us"] == approx(9.4, rel=0.05)


def test_the_slowest_link_sets_the_rate(run):
    topology = {
        "hosts": ["h1", "h2"],
        "switches": ["s1", "s2"],
        "links": [["h1", "s1"], ["h2", "s2"], {"between": ["s1", "s2"], "rate": "25G"}],
    }
    scenario = {"topology": topology, "flows": [flow("h1", "h2", "4MB")], "nic": {"congestion_control": "none"}}
    assert run(scenario)["flows.a.goodput_gbps"] == approx(25 * 4096 / 4178, rel=0.01)


def test_ecmp_keeps_a_queue_pair_on_one_path_and_spreads_many(run):
    wide = {"leaves": 4, "spines": 2, "hosts_per_leaf": 2}
    one, many = (run(fabric(flow(qps=qps), topology=wide)) for qps in (1, 16))
    uplinks = [f"ports.leaf1:spine{n}.tx_packets" for n in (1, 2)]
    assert sorted(one[port] for port in uplinks) == [0, 245]
    assert all(many[port] > 0 and many[port] % 16 == 0 for port in uplinks)  # 16 packets a queue pair


def test_a_pinned_path_carries_data_and_acks(run):
    wide = {"leaves": 4, "spines": 2, "hosts_per_leaf": 2}
    for used, unused in (("spine1", "spine2"), ("spine2", "spine1")):
        result = run(fabric(flow(qps=8, path=["leaf1", used, "leaf2"]), topology=wide))
        assert result[f"ports.{used}:leaf1.tx_packets"] > 0
        assert result[f"ports.{unused}:leaf1.tx_packets"] == result[f"ports.{unused}:leaf2.tx_packets"] == 0


def test_the_most_queue_pairs_all_deliver(run):
    """Each has a send state at both ends, so this fills the data path's tables almost to their last rows."""
    flows = [flow(f"h{n % 6 + 1}", f"h{(n + 3) % 6 + 1}", 128 * 1024, f"f{n}", qps=128) for n in range(125)]
    result = run(fabric(*flows))
    assert (result.problems, result["flows.*.delivered_bytes"]) == ([], 16_000 * 1024)
