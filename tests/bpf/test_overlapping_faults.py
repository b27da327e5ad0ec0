"""Faults that share a place and a time, and the duplicates that share a link with their originals."""

from itertools import pairwise

import pytest
from pytest import approx

from testbed.scenario.faults import Fault
from testbed.scenario.topology import rerouting
from testbed.scenario.topology.graph import Graph
from testbed.scenario.topology.section import Topology
from tests.support.scenarios import NO_DCQCN, fabric, findings, flow, tshark

PORT = "leaf2:h4"
FRAME_US = 4178 * 8 / 100e3
SLOW, STUCK = {"host": "h4", "receive_rate": "10G"}, {"host": "h4", "pause_forever": True}
EARLY, LATE = {"end": "40us"}, {"start": "20us", "end": "200us"}


def until_200us(share):
    """The completion time of 1 MB, if h4 takes that share of the link's rate from the first arrival until 200 us."""
    return 200 + 245 * FRAME_US - (200 - 5.3) * share + 4


@pytest.mark.parametrize(
    ("faults", "fct_us"),
    [
        ([SLOW | EARLY, SLOW | LATE], until_200us(0.1)),
        ([STUCK | EARLY, STUCK | LATE], until_200us(0)),
        ([STUCK | EARLY, SLOW | LATE], until_200us(0.1 * 160 / 194.7)),
        ([SLOW | {"end": "200us"}, SLOW | LATE | {"receive_rate": "50G"}], until_200us(0.1)),
        ([SLOW | {"end": "200us", "receive_rate": "1M"}], until_200us(0)),
    ],
    ids=["slow", "stuck", "one of each", "the slowest rules", "no packet outlasts it"],
)
def test_a_host_is_held_for_as_long_as_any_of_its_faults_is_on(run, faults, fct_us):
    result = run(fabric(faults=faults, nic=NO_DCQCN))
    in_nic_us = result["queues.h4:leaf2.3.peak_held_bytes"] * 8 / 100e3  # that much need not cross the link afterwards
    assert fct_us - in_nic_us - 3 < result["flows.a.fct_us"] < fct_us + 3
    assert all(fault["hits"] for fault in result.data["faults"])
    assert bool(findings(result, "pause-storm")) == any("pause_forever" in fault for fault in faults)
    assert bool(findings(result, "slow-receiver")) == any("receive_rate" in fault for fault in faults)


def test_a_packet_that_two_faults_lose_is_lost_once(run):
    faults = [{"port": PORT, "flap": {"down": "4us", "up": "1ms"}, "start": "12us"}]
    faults += [{"port": PORT, "down": True, "start": "10us", "end": "20us"}]
    result = run(fabric(flow(size="200KB"), faults=faults))
    assert result["faults.0.hits"] == approx(4 / FRAME_US, abs=1)
    assert result["faults.1.hits"] == result["ports.*.link_down_drops"] == result["ports.*.injected_drops"]
    assert result["faults.1.hits"] == approx(10 / FRAME_US, abs=1)


def test_a_link_has_the_worst_of_its_bit_error_ratios(run):
    faults = [{"port": PORT, "ber": ratio} for ratio in (1e-5, 1e-4)]
    result = run(fabric(flow(size="200KB"), faults=faults))
    codewords = result[f"ports.{PORT}.tx_bytes"] * 8 / 5140
    assert result[f"ports.{PORT}.fec_corrected"] == approx(codewords * (1 - (1 - 1e-4) ** 5440), rel=0.2)
    assert result["faults.0.hits"] == 0


@pytest.mark.parametrize(("second_us", "avoided_us"), [(50, [(80, 500)]), (101, [(80, 100), (181, 500)])])
def test_outages_that_overlap_are_one_to_routing(second_us, avoided_us):
    faults = [
        Fault(port="leaf1:spine1", down=True, end="100us"),
        Fault(port="spine1:leaf1", down=True, start=f"{second_us}us", end="500us"),
    ]
    avoided = rerouting.withdrawals(Graph(Topology.model_validate({"leaves": 2})), faults, 80_000_000)
    assert [(start / 1e6, end / 1e6) for start, end, _ in avoided] == avoided_us


@pytest.mark.parametrize(
    ("port", "profile", "faults"),
    [(PORT, "infiniband-like", 1), ("spine1:leaf2", "lossless", 2), ("h1:leaf1", "mrc-like", 1)],
)
def test_each_duplicate_takes_its_time_on_the_link(run, port, profile, faults):
    twice = [{"port": port, "duplicate": "100%"}] * faults
    result = run(fabric(flow(size=4096 * 200), profile=profile, switch={"ecn": False}, faults=twice, capture=[port]))
    times = [float(time) * 1e6 for (time,) in tshark(result, "frame.len > 4000", "frame.time_epoch")]
    assert len(times) == 200 * (1 + faults)
    assert min(later - earlier for earlier, later in pairwise(times)) == approx(FRAME_US, abs=0.002)
    assert result["flows.a.fct_us"] == approx(len(times) * FRAME_US + 9, rel=0.03)
    assert (result["ports.*.buffer_drops"], result["alarms"]) == (0, ["duplicates"])
    assert findings(result, "duplicates")[0]["ports"] == [port]


def test_a_read_that_is_asked_for_twice_is_answered_twice_and_nothing_is_lost(run):
    result = run(fabric(flow(verb="read"), nic=NO_DCQCN, faults=[{"port": "h4:leaf2", "duplicate": "100%"}]))
    assert (result["flows.a.status"], result["flows.a.timeouts"]) == ("ok", 0)
    assert 245 * FRAME_US < result["flows.a.fct_us"] < 2 * 245 * FRAME_US + 15


def test_duplicates_wait_for_credit(run):
    result = run(
        fabric(profile="infiniband-like", faults=[{"port": PORT, "duplicate": "50%"}, STUCK | {"end": "100us"}])
    )
    assert (result["flows.a.status"], result["ports.*.buffer_drops"]) == ("ok", 0)
    assert 100_000 < result["queues.h4:leaf2.3.peak_held_bytes"] <= 128_000
    assert "cable" not in str(result.data["findings"])


@pytest.mark.parametrize("profile", ["lossy", "lossless"])
def test_a_stopped_host_is_named_even_if_nothing_is_dropped(run, profile):
    result = run(fabric(flow(size="8KB"), profile=profile, faults=[STUCK], limit="100us"))
    assert (result["flows.a.status"], result["hosts.h4.host_stopped_us"]) == ("stalled", approx(100, abs=1))
    assert [each["ports"] for each in result.data["findings"] if each["alarm"]] == [["h4:leaf2"]]


def test_packets_without_a_route_name_the_link_that_is_down(run):
    faults = [{"link": "leaf1:spine1", "down": True}]
    result = run(fabric(flow(size="8KB", start="20us"), faults=faults, switch={"reroute": "10us"}, limit="100us"))
    assert [each["ports"] for each in findings(result, "no-route")] == [["leaf1:h1", "leaf1:spine1"]]
