"""What makes a switch a real one: latency, cut-through, cells, slices and a headroom pool."""

import pytest
from pytest import approx

from benchmarks.fidelity.hardware.switches import COMPARISONS
from tests.support.scenarios import NO_DCQCN, fabric, findings, flow, tshark

FRAME = 4154
ONE_PACKET = fabric(flow(size=4096, verb="send"), capture=["h1:leaf1", "leaf2:h4"])


def blocked(*senders, size="200KB", **sections):
    flows = [flow(host, size=size, name=host, verb="send", start="5us") for host in senders]
    return fabric(*flows, nic=NO_DCQCN, faults=[{"host": "h4", "pause_forever": True}], limit="100us", **sections)


def test_latency_and_cut_through_by_the_times_of_one_packet(run):
    """From its last bit at leaf1 to its last bit at h4: three switches and three links."""

    def crossing_ns(**changes):
        (first,), (last,) = tshark(run(ONE_PACKET, changes), "infiniband", "frame.time_relative")
        return (float(last) - float(first)) * 1e9

    frame_ns, first_bytes_ns = (FRAME + 24) * 0.08, 84 * 0.08
    cutting = {"switch": {"latency": "500ns", "cut_through": True}}
    assert crossing_ns() == approx(3 * (1000 + frame_ns), abs=2)
    assert crossing_ns(switch={"latency": "500ns"}) == approx(3 * (1500 + frame_ns), abs=2)
    assert crossing_ns(**cutting) == approx(3 * (1500 + first_bytes_ns), abs=2)
    # leaf1 must store the frame for its faster uplink. leaf2 begins to send it when the spine has sent its first bytes.
    faster = crossing_ns(**cutting, **{"topology.uplink_rate": "400G"})
    assert faster == approx(3 * 1500 + 2 * first_bytes_ns / 4 + frame_ns, abs=2)


def test_headroom_fills_while_the_peer_responds_and_the_pipeline_empties(run):
    """Each microsecond at 100G is 12.5 KB, or three frames."""

    def used(**changes):
        result = run(blocked("h5", switch={"pfc": {"xoff": "20KB"}}), changes)
        assert result["ports.*.buffer_drops"] == 0  # `auto` allows for both
        return result["queues.leaf2:h5.3.peak_headroom_bytes"]

    slow = used(**{"nic.pause_response": "ieee", "switch.latency": "3us"})
    assert slow - used() == approx(394 * 64 + 37_500, abs=FRAME)


def test_a_port_uses_only_its_own_slice(run):
    """With alpha 1, a group that is alone takes half of its slice, and each of two a third."""
    switch = {"buffer": "600KB", "slices": 2, "cell": 1000, "pfc": {"alpha": 1, "reserve": "10KB"}}
    for slice_of_h6, share in ((1, 100_000), (2, 150_000)):
        overrides = {"leaf2:h5": {"slice": 1}, "leaf2:h6": {"slice": slice_of_h6}}
        held = run(blocked("h5", "h6", switch=switch, overrides=overrides)).data["queues"]["leaf2:h5"]["3"]
        assert held["peak_held_bytes"] - held["peak_headroom_bytes"] == approx(10_000 + share, abs=5000)
        assert held["peak_held_bytes"] % 5000 == 0  # a frame takes five cells


def test_a_headroom_pool_runs_out_before_any_port_has_used_its_own(run):
    scenario = blocked("h5", "h6", switch={"pfc": {"xoff": "20KB"}, "headroom_pool": "40KB"})
    short, ample = run(scenario), run(scenario, {"switch.headroom_pool": "80KB"})
    assert short["pools.leaf2.headroom.peak_bytes"] == 40_000 // FRAME * FRAME
    assert "shares with other ports ran out" in findings(short, "headroom-overflow")[0]["text"]
    assert ample["ports.*.buffer_drops"] == 0


def test_a_frame_keeps_its_space_until_it_has_left(run):
    """The second frame comes in at 100G while the first is still leaving at 40G."""
    scenario = fabric(
        flow("h5", size=8192, verb="send"), topology={"unequal": [{"between": ["h4", "leaf2"], "rate": "40G"}]}
    )
    for holds, frames in ((False, 1), (True, 2)):
        result = run(scenario, {"switch.hold_until_sent": holds})
        assert result["queues.leaf2:h5.3.peak_held_bytes"] == frames * FRAME
        assert result["pools.leaf2.shared.used_bytes"] == 0


def test_credits_lose_nothing_in_a_pipeline(run):
    switch = {"credits": "64KB", "latency": "4us", "hold_until_sent": True, "vlan": 5}
    result = run(blocked("h1", "h5", switch=switch), {"faults.0.end": "50us", "limit": "1ms"})
    assert result["ports.*.buffer_drops"] == 0
    assert result["flows.h1.status"] == result["flows.h5.status"] == "ok"


@pytest.mark.parametrize("name", ["tomahawk-100g-one", "tomahawk-100g-equal"])
def test_a_tomahawk_pauses_and_drops_where_the_real_one_does(run, name):
    (row,) = (each for each in COMPARISONS if each.name == name)
    assert row.measure(run) == [approx(figure.hardware, rel=0.001) for figure in row.figures]
