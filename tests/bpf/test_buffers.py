"""Thresholds, pools, pauses and marks, on one congested port."""

from statistics import median

import pytest
from pytest import approx

from tests.support.scenarios import NO_DCQCN, fabric, findings, flow, series, tshark, two_to_one

FRAME = 4154


def test_the_sender_on_the_receivers_leaf_takes_half_the_link(run):
    result = run("pfc-unfair")
    for name, share in (("a", 0.25), ("b", 0.25), ("c", 0.5)):
        rates = [row["goodput_gbps"] for row in series(result, "flows", flow=name) if 200 < row["time_us"] < 2400]
        assert sum(rates) / len(rates) == approx(98.04 * share, rel=0.05)


def test_bytes_in_equal_bytes_out_with_pfc(run):
    result = run("incast-pfc")
    sent = sum(result[f"ports.{port}.tx_bytes"] for port in ("h1:leaf1", "h2:leaf1", "h5:leaf2"))
    assert result["ports.leaf2:h4.tx_bytes"] == sent > 24_000_000


@pytest.mark.parametrize(("headroom", "drops"), [("20KB", True), ("38KB", False)])
def test_headroom_must_cover_the_cable_both_ways(run, headroom, drops):
    """2 us of 100G is 25 KB. The egress is stuck, so that nothing drains meanwhile."""
    stuck = [{"host": "h4", "pause_forever": True, "end": "100us"}]
    switch = {"pfc": {"xoff": "100KB", "headroom": headroom}}
    result = run(fabric(flow("h5", "h4"), switch=switch, nic=NO_DCQCN, faults=stuck))
    assert (result["ports.leaf2:h5.buffer_drops"] > 0) == drops


@pytest.mark.parametrize("alpha", [1 / 8, 1 / 2, 1])
def test_saturated_inputs_settle_at_the_dynamic_threshold(run, alpha):
    result = run(two_to_one("4MB", switch={"buffer": "1MB", "pfc": {"alpha": alpha}}))
    queue = median(row["queue_bytes"] for row in series(result, "ports", port="leaf2:h4"))
    assert queue / 2 == approx(alpha * 1e6 / (1 + 2 * alpha), rel=0.1)


@pytest.mark.parametrize(
    ("switch", "peak"),
    [
        ({}, 200_000),
        ({"classes": {3: {"alpha": 0.25}}}, 80_000),
        ({"classes": {3: {"reserve": "50KB"}}}, 250_000),
        ({"pools": {"lossless": "300KB", "lossy": "100KB"}}, 50_000),
    ],
)
def test_a_lossy_queue_stops_at_its_share_of_its_pool(run, switch, peak):
    result = run(two_to_one("1MB", switch={"buffer": "400KB", "pfc": False, **switch}))
    assert result["ports.leaf2:h4.peak_queue_bytes"] == approx(peak, abs=FRAME)
    assert result["ports.leaf2:h4.buffer_drops"] > 0


def test_a_nic_keeps_its_reserve_when_it_adopts_the_switchs_classes(run):
    def held(reserve):
        slow = fabric(flow(size="300KB"), faults=[{"host": "h4", "receive_rate": "25G"}], switch={"dcbx": "on"})
        return run(slow, {"nic.classes.3.reserve": reserve})["queues.h4:leaf2.3.peak_held_bytes"]

    assert held("50KB") - held("0") == approx(50_000, abs=FRAME)


def test_a_pause_holds_only_its_own_priority(run):
    flows = [flow(name="held"), flow(name="free", dscp=8)]
    result = run(fabric(*flows, faults=[{"host": "h4", "pause_forever": True}], limit="300us"))
    assert set(result.data["queues"]["leaf2:h4"]) >= {"1", "3"}
    assert result["queues.leaf2:h4.3.tx_packets"] == 0
    assert result["queues.leaf2:h4.1.tx_packets"] >= 128


def test_a_pause_is_refreshed_and_expires_when_refreshes_stop(run):
    """65535 quanta of 512 bits last 335.5 us at 100G. The way back fails after the third pause."""
    faults = [{"host": "h4", "pause_forever": True}, {"port": "h4:leaf2", "down": True, "start": "400us"}]
    result = run(fabric(faults=faults, switch={"reroute": "never"}, limit="1ms", capture=["h4:leaf2"]))
    times = [float(time) * 1e6 for (time,) in tshark(result, "macc.cbfc.pause_time.c3 == 65535", "frame.time_epoch")]
    assert [later - times[0] for later in times[:3]] == approx([0, 167.8, 335.5], abs=0.1)
    assert result["ports.leaf2:h4.paused_us"] == approx(2 * 335.5, abs=0.5)
    assert result["ports.leaf2:h4.tx_packets"] > 0


def marks(run, ecn, **nic):
    """The queue rises to about 240 KB, and stays there."""
    switch = {"pfc": {"xoff": "100KB", "xon": "90KB"}, "ecn": ecn}
    return run(two_to_one(switch=switch, nic=NO_DCQCN | nic, capture=["leaf2:h4"]))


def test_nothing_is_marked_below_kmin(run):
    result = marks(run, {"kmin": "270KB", "kmax": "271KB", "pmax": "100%"})
    assert 200_000 < result["ports.leaf2:h4.peak_queue_bytes"] < 270_000
    assert result["ports.*.ecn_marked"] == len(tshark(result, "ip.dsfield.ecn == 3")) == 0


def test_everything_is_marked_above_kmax(run):
    result = marks(run, {"kmin": "20KB", "kmax": "40KB", "pmax": "1%"})
    ecn = [bits for (bits,) in tshark(result, "infiniband", "ip.dsfield.ecn")]
    assert set(ecn[20:-12]) == {"3"}  # but for the queue's first and last 40 KB
    assert ecn[0] == ecn[-1] == "2"
    assert result["ports.leaf2:h4.ecn_marked"] == ecn.count("3") == result["hosts.h4.np_ecn_marked_roce_packets"]


def test_marks_rise_in_proportion_between_the_thresholds(run):
    result = marks(run, {"kmin": "100KB", "kmax": "300KB", "pmax": "80%"})
    rows = series(result, "ports", port="leaf2:h4")
    chance = sum(max(0, row["queue_bytes"] - 100_000) / 200_000 * 0.8 for row in rows) / len(rows)
    assert result["ports.leaf2:h4.ecn_marked"] / result["ports.leaf2:h4.tx_packets"] == approx(chance, abs=0.05)


def test_a_packet_that_is_not_ecn_capable_is_never_marked(run):
    result = marks(run, True, ecn_capable=False)
    assert result["ports.leaf2:h4.peak_queue_bytes"] > 200_000  # twice the default kmin
    assert {bits for (bits,) in tshark(result, "infiniband", "ip.dsfield.ecn")} == {"0"}
    assert result["ports.*.ecn_marked"] == 0


def test_ets_holds_70_30_and_an_idle_class_lends_its_share(run):
    result = run("ets")
    link = series(result, "ports", port="leaf1:h3")
    roce = series(result, "flows", flow="roce")

    def mean(rows, column, start, end):
        chosen = [row[column] for row in rows if start < row["time_us"] < end]
        return sum(chosen) / len(chosen)

    assert mean(roce, "goodput_gbps", 400, 1100) * 4154 / 4096 / mean(link, "tx_gbps", 400, 1100) == approx(
        0.7, abs=0.02
    )
    assert mean(link, "tx_gbps", 1300, 1900) > 98


@pytest.mark.parametrize("credits", [False, True])
def test_a_watchdog_restores_the_queue_after_the_storm(run, credits):
    fault = {"host": "h4", "pause_forever": True, "start": "20us", "end": "500us"}
    switch = {"watchdog": {"detect": "100us", "restore": "100us"}, "credits": credits}
    result = run(fabric(faults=[fault], switch=switch))
    assert (result["queues.leaf2:h4.3.storms"], result["queues.leaf2:h4.3.restores"]) == (1, 1)
    assert result["flows.a.status"] == "ok"


@pytest.mark.parametrize("switch", [{"pfc": {"xoff": "50KB"}}, {"credits": True}])
def test_a_watchdog_leaves_ordinary_pauses_alone(run, switch):
    result = run(two_to_one(switch=switch | {"watchdog": True}))
    assert result["ports.*.paused_us"] > 0
    assert findings(result, "watchdog") == []


def test_the_first_sample_after_an_idle_time_has_only_its_own_bytes(run):
    """While the burst is on a long cable nothing is counted, so sampling stops. It must resume as the switch sends."""
    result = run(fabric(flow(size="200KB"), topology={"delay": "100us"}, sample="1us"))
    assert 90 < max(row["tx_gbps"] for row in series(result, "ports")) < 100 + 4200 * 8e-3
