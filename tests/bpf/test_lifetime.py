"""A queue pair's send and receive states end with it, and their totals are kept."""

import pytest
from pytest import approx

import testbed
from testbed.experiment.measuring import tallies
from tests.support.churn import PACKET_BYTES, SETUP, churn, send_states
from tests.support.scenarios import flow, series

CHURNING = {"topology": {"leaves": 2}, "setup": SETUP}


def sent(fabric):
    pairs = fabric.counters()["queue_pairs"]
    return [(each["name"], each["sent_packets"], each["retransmitted_packets"]) for each in pairs]


def closed(fabric):
    fabric.close()
    result = testbed.Result(fabric.folder)
    assert result.data["invalid_because"] == []
    return result


@pytest.mark.fabric(CHURNING)
def test_destroyed_queue_pairs_free_their_states_and_keep_their_totals(fabric, monkeypatch):
    monkeypatch.setattr(tallies, "MOST_QUEUE_PAIRS", 6)  # three rounds, of two ends each
    churn(fabric, "destroy", rounds=20, packets=3)
    assert send_states(fabric) == (0, 2)
    *first, later = sent(fabric)
    assert ([packets for _, packets, _ in first], later) == ([3, 3, 3], ("later QPs of h1", 17 * 3, 0))

    # The control: queue pairs that exist together have a state each, at both ends.
    assert fabric.run(flows=[flow(size=5 * 4096, qps=5)])["flows.a.sent_packets"] == 5
    assert send_states(fabric) == (0, 10)
    result = closed(fabric)
    arrived = sum(row["goodput_gbps"] * row["interval_us"] * 125 for row in series(result, "flows"))
    assert arrived == approx(20 * 3 * PACKET_BYTES + 5 * 4096, rel=0.01)


@pytest.mark.fabric(CHURNING)
def test_lower_psns_after_a_reset_are_no_resends(fabric):
    churn(fabric, "reset", rounds=5, packets=3)
    ((_, *counts),) = sent(fabric)
    assert (counts, send_states(fabric)) == ([15, 0], (0, 2))

    # The control: a real resend is counted, once.
    fabric.inject(port="leaf2:h4", drop={"psn": 2})
    churn(fabric, "reset", rounds=5, packets=3)
    _, (_, packets, resent) = sent(fabric)
    assert (packets - resent, resent > 0, closed(fabric)["faults.0.hits"]) == (15, True, 1)


@pytest.mark.parametrize(
    "ending",
    [
        pytest.param("destroy", marks=pytest.mark.fabric(CHURNING)),
        pytest.param("reset", marks=pytest.mark.fabric(CHURNING | {"nic": {"recovery": "selective"}})),
    ],
)
def test_a_queue_pair_may_end_with_packets_unsent_in_flight_and_kept(fabric, ending):
    """100 packets take 9 us to leave, and it ends after 6. The program checks the bytes of its last write."""
    fabric.inject(port="leaf2:h4", loss="5%", only="roce")
    churn(fabric, ending, rounds=4, packets=100, give_up_us=6)
    fabric.wait("100us")
    assert send_states(fabric)[0] == 0
    result = closed(fabric)
    assert result["hosts.h1.stale_discards"] >= 3 * 20
    assert result["hosts.h1.sent_pkts"] + result["hosts.h1.selective_resends"] == (
        result["queue_pairs.*.sent_packets"] + result["hosts.h1.stale_discards"]
    )
