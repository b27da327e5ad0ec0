"""Faults that come and go on a live fabric, and counters over a span."""

import pytest
from pytest import approx

import testbed
from tests.support.scenarios import flow


def test_a_fault_acts_from_its_injection_until_it_is_cleared(fabric):
    def drops():
        return fabric.run(flows=[flow()])["ports.*.injected_drops"]

    assert drops() == 0
    first, _ = fabric.inject(port="leaf2:h4", loss="3%"), fabric.inject(port="leaf2:h4", drop={"psn": 7})
    assert drops() > 1
    fabric.clear(first)
    assert drops() == 0
    fabric.close()
    assert [flow["status"] for flow in testbed.Result(fabric.folder).data["flows"]] == ["ok"] * 3


def test_counters_subtract(fabric):
    fabric.run(flows=[flow()])
    moved = fabric.run(flows=[flow(size=40960)])
    assert (moved["ports.leaf2:h4.tx_packets"], moved["hosts.h4.rcvd_pkts"]) == (10, 10)
    assert moved["flows.a.fct_us"] == approx(9.4 + 9 * 0.334, rel=0.02)
    assert moved["ports.leaf2:h4.peak_queue_bytes"] == 4170
    assert fabric.counters()["ports.leaf2:h4.tx_packets"] == 255


def test_a_span_has_its_own_peaks_and_findings(fabric):
    def peaks(counters):
        held = counters.data["queues"]["leaf2:h5"].get("3", {}).get("peak_held_bytes", 0)
        return counters["ports.leaf2:h4.peak_queue_bytes"], counters["pools.leaf2.shared.peak_bytes"], held

    fault = fabric.inject(port="leaf2:h4", drop={"psn": 70})
    busy = fabric.run(flows=[flow("h5", size="300KB"), flow("h6", size="300KB", name="b")])
    assert min(peaks(busy)) > 100_000
    assert "lossy-link" in busy["findings"]
    calm = fabric.run(flows=[flow(size=4096)])
    assert (peaks(calm), calm["alarms"], calm[f"faults.{fault}.hits"]) == ((4170, 4170, 0), [], 0)
    life = fabric.counters()
    assert (peaks(life), "lossy-link" in life["findings"]) == (peaks(busy), True)
    fabric.close()
    assert peaks(testbed.Result(fabric.folder)) == peaks(busy)


def test_clearing_one_of_two_faults_leaves_the_other(fabric):
    def fct_us():
        return fabric.run(flows=[flow(size=40960)])["flows.a.fct_us"]

    slower, slow = (fabric.inject(host="h4", receive_rate=rate) for rate in ("5G", "10G"))
    stuck = fabric.inject(host="h4", pause_forever=True)
    for cleared, gbps in ((stuck, 5), (slower, 10), (slow, 100)):
        fabric.clear(cleared)
        fabric.wait("20us")
        assert fct_us() == approx(9.4 + 9 * 33.4 / gbps, rel=0.02)


def test_a_stuck_nic_comes_and_goes(fabric):
    fabric.inject(host="h4", pause_forever=True, start="10ms")
    fabric.inject(host="h4", pause_forever=True)
    with pytest.raises(testbed.WorkloadError, match="stalled"):
        fabric.run(flows=[flow()], limit="500us")
    assert "pause-storm" in fabric.counters()["findings"]
    fabric.clear()
    fabric.wait("20ms")
    assert fabric.run(flows=[flow()])["ports.*.pause_tx"] == 0


@pytest.mark.fabric({"topology": {"leaves": 4, "spines": 2, "hosts_per_leaf": 2}, "switch": {"reroute": "10us"}})
def test_routes_follow_a_link_down_and_up(fabric):
    def uplinks():
        moved = fabric.run(flows=[flow(qps=16)])
        return [moved[f"ports.leaf1:spine{n}.tx_packets"] > 0 for n in (1, 2)]

    for spine in (1, 2):
        down = fabric.inject(link=f"leaf1:spine{spine}", down=True)
        fabric.wait("20us")
        assert uplinks() == [spine != 1, spine != 2]
        fabric.clear(down)
        assert uplinks() == [True, True]


@pytest.mark.fabric("drop-one-packet")
def test_the_scenarios_own_traffic_runs_when_asked(fabric):
    assert fabric.counters()["ports.*.tx_packets"] == 0
    fabric.run(flows=[flow(name="other")])
    assert [fabric.run()["faults.0.hits"] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda fabric: fabric.inject(port="leaf2:h44", loss="1%"), "fault.port: unknown port"),
        (lambda fabric: fabric.clear(3), "unknown fault number"),
        (lambda fabric: fabric.exec("h9", "true"), "unknown host"),
        (lambda fabric: fabric.exec("h1", "true", user="stranger"), "no user 'stranger'"),
        (lambda fabric: fabric.run(flows=[flow(size="1Mb")]), "flows.0.bytes"),
        (lambda fabric: fabric.wait(5), "needs a unit"),
    ],
)
def test_a_mistake_leaves_the_fabric_usable(fabric, mistake, words):
    with pytest.raises(testbed.InputError, match=words):
        mistake(fabric)
    assert fabric.run(flows=[flow(size=1)])["ports.leaf2:h4.tx_packets"] == 1
