"""`nic.max_in_flight`. One flow against the arithmetic of a window."""

import pytest
from pytest import approx

from tests.support.scenarios import NO_DCQCN, fabric, findings, flow, two_to_one

SELECTIVE = {"recovery": "selective"}
# At 400G a round trip holds 600 packets.
LONG = {"rate": "400G", "delay": "6us"}
PACKET_US, ROUND_TRIP_US = 4178 * 8 / 400e3, 48.34


@pytest.mark.parametrize("nic", [{}, SELECTIVE], ids=["go-back-n", "selective"])
@pytest.mark.parametrize("verb", ["write", "read"])
def test_by_default_one_flow_fills_a_long_path(run, verb, nic):
    result = run(fabric(flow(size=1200 * 4096, verb=verb), topology=LONG, nic=nic))
    assert result["flows.a.fct_us"] == approx(1200 * PACKET_US + ROUND_TRIP_US, rel=0.01)
    assert (result["flows.a.window_stalls"], result["alarms"]) == (0, [])


def test_by_default_one_flow_fills_1600g(run):
    result = run(fabric(flow(size=1200 * 4096), topology={"rate": "1600G"}))
    assert result["flows.a.fct_us"] == approx(1200 * PACKET_US / 4 + 8.08, rel=0.01)


@pytest.mark.parametrize(
    ("keys", "requester", "window"),
    [({}, "h1", 3), ({"verb": "read"}, "h4", 40), ({"program": "ib_write_bw"}, "h1", 40)],
    ids=["write", "read", "ib_write_bw"],
)
def test_a_small_window_takes_a_round_trip_and_a_finding_names_the_key(run, keys, requester, window):
    def limited(host):
        overrides = {host: {"max_in_flight": window}}
        return run(fabric(flow(size=10 * window * 4096, **keys), topology=LONG, overrides=overrides))

    result, control = limited(requester), limited({"h1": "h4", "h4": "h1"}[requester])
    # Up to 7 packets of a window come after its last request for an ACK.
    assert 9.9 < result["flows.a.fct_us"] / ROUND_TRIP_US < 12.5
    (finding,) = findings(result, "window-limited")
    assert f"`nic.max_in_flight` allows {window} packets" in finding["text"]
    assert (control["flows.a.fct_us"] < 2 * ROUND_TRIP_US, findings(control, "window-limited")) == (True, [])


@pytest.mark.parametrize(("packets", "round_trips"), [(129, 1), (130, 2)])
def test_format_1_keeps_rxes_window(run, packets, round_trips):
    result = run(fabric(flow(size=packets * 4096), topology=LONG, format=1))
    assert result["flows.a.fct_us"] // ROUND_TRIP_US == round_trips


def test_go_back_n_resends_all_that_a_deep_queue_held(run):
    """By its 500th packet, a's share of the queue is 500 packets long, and it has sent as many again before the NAK."""

    def resent(**nic):
        lose = [{"port": "leaf2:h4", "drop": {"flow": "a", "psn": 500}}]
        scenario = two_to_one(1200 * 4096, switch={"pfc": False, "buffer": "32MB"}, nic=NO_DCQCN | nic, faults=lose)
        return run(scenario)["flows.a.retransmitted_packets"]

    assert resent() == approx(500, rel=0.05)
    assert resent(max_in_flight=128) <= 128


def test_selective_repeat_repairs_gaps_far_apart_in_a_long_window(run):
    result = run(
        fabric(flow(size=1200 * 4096), topology=LONG, nic=SELECTIVE, faults=[{"port": "leaf2:h4", "loss": "1%"}])
    )
    assert result["flows.a.retransmitted_packets"] == result["flows.a.sent_packets"] - 1200 <= result["faults.0.hits"]
    assert (result["hosts.h4.duplicates_dropped"], result["hosts.h4.out_of_seq_request"]) == (0, 0)
    assert result["hosts.h4.peak_reorder_bytes"] > 500 * 4096
