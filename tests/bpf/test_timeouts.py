"""Timeouts and retries, as a card has them. tests/agent/test_programs.py has those of a user's own program."""

import pytest
from pytest import approx

from tests.support.scenarios import fabric, findings, flow

SELECTIVE = {"recovery": "selective"}
TIMEOUT_US = 1048.576


def outage(end="10ms", start="20us"):
    return [{"port": "leaf2:h4", "loss": "100%", "start": start, "end": end}]


@pytest.mark.parametrize(
    ("keys", "nic"),
    [({}, {}), ({"verb": "read"}, {}), ({}, SELECTIVE), ({"program": "ib_write_bw"}, {"retries": 2})],
    ids=["write", "read", "selective", "ib_write_bw"],
)
def test_a_flow_fails_after_its_retries_unless_they_are_for_ever(run, keys, nic):
    tries = nic.get("retries", 7) + 1
    failed, patient = (
        run(fabric(flow(size=80 * 4096, **keys), nic=nic | more, faults=outage()))
        for more in ({}, {"retries": "forever"})
    )
    assert (failed["flows.a.status"], failed["flows.a.timeouts"]) == ("failed", tries)
    assert failed["duration_us"] == approx(tries * TIMEOUT_US + 22, abs=10)
    assert 20 * 4096 < failed["flows.a.delivered_bytes"] < 50 * 4096
    (finding,) = findings(failed, "retries-exceeded")
    assert (finding["flow"], finding["ports"]) == ("a", ["leaf2:h4"])
    assert (patient["flows.a.status"], patient["flows.a.delivered_bytes"]) == ("ok", 80 * 4096)
    assert findings(patient, "retries-exceeded") == findings(patient, "short-timeout") == []


@pytest.mark.parametrize("verb", ["write", "read"])
def test_nothing_is_delivered_for_a_queue_pair_that_has_failed(run, verb):
    """Flow b keeps the run going until long after the link is back."""
    flows = flow(size=80 * 4096, verb=verb), flow("h2", "h3", 1, "b", start="5ms")
    result = run(fabric(*flows, nic=SELECTIVE | {"retries": 0}, faults=outage(end="1.2ms")))
    assert result["flows.a.status"] == "failed"
    assert 30 * 4096 < result["flows.a.delivered_bytes"] < 50 * 4096


def test_progress_gives_the_retries_back(run):
    lost = [{"port": "leaf2:h4", "drop": {"psn": psn}} for psn in (10, 100, 200)]
    one, none = (run(fabric(nic={"retries": retries}, faults=lost)) for retries in (1, 0))
    assert (one["flows.a.status"], one["flows.a.naks"], none["flows.a.status"]) == ("ok", 3, "failed")


@pytest.mark.parametrize("nic", [{}, SELECTIVE], ids=["go-back-n", "selective"])
def test_a_paused_sender_does_not_use_up_its_retries(run, nic):
    """The storm lasts for 12 timeouts, and reaches h5 within the first."""
    storm = [{"host": "h4", "pause_forever": True, "end": "12ms"}]
    result = run(fabric(flow("h5", size="2MB"), nic=nic | {"congestion_control": "none"}, faults=storm))
    assert (result["flows.a.status"], result["flows.a.timeouts"] <= 1) == ("ok", True)


def test_a_slow_sender_does_not_time_out_between_its_packets(run):
    """Behind 200 other queue pairs, each has a turn at the wire only every 67 us."""
    flows = (flow(size=100 * 2 * 4096, name=name, qps=100) for name in "ab")
    result = run(fabric(*flows, nic={"timeout": "32us", "retries": 0}))
    assert (result["flows.*.status"], result["flows.*.timeouts"]) == (["ok", "ok"], 0)


@pytest.mark.parametrize(("psn", "timeouts", "implied_naks"), [(24, 1, 0), (20, 0, 1)], ids=["last", "middle"])
def test_a_lost_read_response_costs_a_timeout_only_at_the_end(run, psn, timeouts, implied_naks):
    result = run(fabric(flow(size="100KB", verb="read"), faults=[{"port": "leaf2:h4", "drop": {"psn": psn}}]))
    assert (result["flows.a.timeouts"], result["flows.a.implied_naks"]) == (timeouts, implied_naks)
    assert result["hosts.h4.local_ack_timeout_err"] == timeouts
    assert result["flows.a.fct_us"] == approx(25 + timeouts * TIMEOUT_US, abs=3)
    assert (result["flows.a.delivered_bytes"], findings(result, "reordering")) == (100_000, [])


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_a_timeout_below_the_round_trip_is_named_and_harms_no_data(run, verb):
    def with_timeout(timeout):
        flows = flow(size="1MB", message="100KB", verb=verb)
        return run(fabric(flows, topology={"delay": "6us"}, nic={"timeout": timeout}))

    short, long = with_timeout("32us"), with_timeout("65us")
    assert (short["flows.a.status"], short["flows.a.delivered_bytes"]) == ("ok", 1_000_000)
    assert "`nic.timeout` is 32.8 us and the round trip 49.4 us" in findings(short, "short-timeout")[0]["text"]
    assert (long["flows.a.timeouts"], long["alarms"]) == (0, [])
