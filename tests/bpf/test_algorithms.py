"""Each bundled algorithm against a figure that follows from its own rules, and against its control.

The fabric is 100G with four links of 1 us. docs/algorithms.md works the figures out, and `pytest -s` prints them.
"""

from math import sqrt
from statistics import fmean, linear_regression

import pytest
from pytest import approx

from tests.support.scenarios import fabric, findings, flow, series, tshark

CONTROL, BALANCER, SHARED = "nic.congestion_control", "nic.load_balancer", "leaf1:spine1"
ROUND_TRIP_US, BYTES_PER_US, MTU = 9.3632, 12_500, 4096
BDP = ROUND_TRIP_US * BYTES_PER_US


def settled(result, table, column, **wanted):
    """The samples from half the time that all the flows share, until near its end."""
    end = min(each["fct_us"] for each in result.data["flows"])
    return [row[column] for row in series(result, table, **wanted) if 0.5 * end < row["time_us"] < 0.95 * end]


def queue(result):
    return fmean(settled(result, "ports", "queue_bytes", port=SHARED))


def meets(name, measured, worked_out):
    print(f"{name}: {measured:.5g} against {worked_out:.5g}")
    assert measured == approx(worked_out, rel=0.1)


@pytest.fixture
def uncontrolled_queue(run):
    return queue(run("hpcc-empty-queue", {CONTROL: "none"}))


@pytest.mark.parametrize(("name", "step"), [("hpcc", 0.0004), ("powertcp", 0.0015)])
def test_hop_records_hold_the_link_at_eta_with_no_queue(run, name, step, uncontrolled_queue):
    usual = run(f"{name}-empty-queue")
    other = run(f"{name}-empty-queue", {f"{CONTROL}.eta": 0.6, f"{CONTROL}.step": "4G"})
    for result, share in ((usual, 0.95 + 3 * step), (other, 0.6 + 3 * 0.04)):
        meets(name, fmean(settled(result, "ports", "tx_gbps", port=SHARED)) * 4254 / 4230, 100 * share)
    assert queue(usual) < MTU and uncontrolled_queue > 500_000


def test_dctcps_queue_saws_about_k(run):
    for k, changes in ((BDP, {}), (60_000, {"switch.ecn": {"kmin": "60KB", "kmax": "60KB"}})):
        amplitude = sqrt(2 * 3 * (BDP + k) / MTU) / 2
        meets("dctcp", queue(run("dctcp-queue-at-k", changes)), k + (3 - amplitude / 2 - 1) * MTU)


def test_swifts_round_trip_is_its_target(run):
    round_trip = ROUND_TRIP_US
    for _ in range(20):  # the target depends on the window, and the window on the round trip
        packets = round_trip * BYTES_PER_US / 3 / MTU
        round_trip = ROUND_TRIP_US * (1.5 + 3 * 0.25 + 7.5 * (packets**-0.5 - 0.1) / (0.1**-0.5 - 0.1))
    meets("swift", ROUND_TRIP_US + queue(run("swift-target-delay")) / BYTES_PER_US, round_trip)


def test_swift_survives_100_to_1_by_windows_below_a_packet(run):
    def late_drops(result):
        return sum(row["buffer_drops"] for row in series(result, "ports") if row["time_us"] > 200)

    paced, floored = run("swift-incast"), run("swift-incast", {f"{CONTROL}.min_window": "mtu"})
    print("late drops", late_drops(paced), late_drops(floored))
    assert late_drops(paced) < late_drops(floored) / 5
    assert fmean(settled(paced, "values", "value", name="window_bytes")) < MTU


def test_swift_survives_100_to_1_with_its_defaults(run):
    result = run("swift-incast", {CONTROL: "swift"})
    print("defaults", result["duration_us"], result["ports.*.buffer_drops"])
    assert not result["flows.*.timeouts"] and result["duration_us"] < 3 * 10e6 * 4182 / 4096 / BYTES_PER_US


def test_timely_keeps_between_its_thresholds(run):
    result = run("timely-thresholds")
    round_trips = settled(result, "values", "value", name="round_trip_us")
    print("timely", min(round_trips), fmean(round_trips), max(round_trips))
    low, high = 1.5 * ROUND_TRIP_US, 5 * ROUND_TRIP_US
    assert 0.85 * low < min(round_trips) < low < fmean(round_trips) < max(round_trips) < high
    # After the first cuts the queue is empty, and each round adds the hyper step.
    ramp = [row for row in series(result, "flows", flow="a") if 450 < row["time_us"] < 650]
    slope = linear_regression([row["time_us"] for row in ramp], [row["rate_limit_gbps"] for row in ramp]).slope
    gap_us = 4194 * 8 / 1000 / fmean(row["rate_limit_gbps"] for row in ramp)
    meets("timely", slope * 1000, 500 / (ROUND_TRIP_US + gap_us / 2))


def test_nsccs_queue_is_its_target(run):
    for target_us, changes in ((0.75 * ROUND_TRIP_US, {}), (12, {f"{CONTROL}.target": "12us"})):
        meets("nscc", queue(run("nscc-target-delay", changes)), target_us * BYTES_PER_US)


def test_rccc_gives_each_sender_an_equal_part_of_its_share(run):
    result = run("rccc-last-hop", {f"{CONTROL}.share": 0.6, f"{CONTROL}.max_credit": "60KB"})
    for name in "abc":
        meets("rccc", result[f"flows.{name}.goodput_gbps"], 60 / 3 * 4096 / 4194)
    unfair = run("rccc-last-hop", {CONTROL: "none"})
    assert unfair["flows.c.fct_us"] < 0.7 * unfair["flows.a.fct_us"]


def test_reps_gives_a_slow_path_what_it_carries_and_oblivious_spraying_its_share_of_the_entropies(run):
    def slow_share(result):
        sent = [result[f"queues.leaf1:spine{spine}.3.tx_packets"] for spine in range(1, 5)]
        return sent[0] / sum(sent)

    reps, oblivious = run("reps-slow-path"), run("reps-slow-path", {BALANCER: "oblivious", "capture": [SHARED]})
    meets("reps", slow_share(reps), 10 / 100)
    entropies = {port for (port,) in tshark(oblivious, "frame.len > 4096", "udp.srcport")}
    meets("oblivious", slow_share(oblivious), len(entropies) / 64)
    print(reps["flows.a.goodput_gbps"], oblivious["flows.a.goodput_gbps"])
    assert reps["flows.a.goodput_gbps"] > 1.8 * oblivious["flows.a.goodput_gbps"]


def test_reps_leaves_a_dead_path_that_oblivious_spraying_keeps_using(run):
    reps, oblivious = (run("reps-dead-path", {BALANCER: name}) for name in ("reps", "oblivious"))
    print([(each["flows.a.retransmitted_packets"], each["flows.a.fct_us"]) for each in (reps, oblivious)])
    assert reps["flows.a.retransmitted_packets"] < oblivious["flows.a.retransmitted_packets"] / 8


def test_like_controls_share_where_unlike_ones_starve(run):
    alike = run("hpcc-against-dctcp", {"overrides.h2.congestion_control": "hpcc"})
    assert alike["flows.a.fct_us"] == approx(alike["flows.b.fct_us"], rel=0.15)
    assert not findings(alike, "plugin-fault")


def test_mlx5_recovers_from_one_mark_as_its_timer_and_byte_counter_say(run):
    """The rate halves. Each 300 us, and each 32767 x 64 bytes, it then goes half the way back to the link's."""
    rate, counted, left, time_us = 50.0, 0.0, 6e6 * 4154 / 4096, 0
    while left > 0:
        time_us, sent = time_us + 1, rate * 125 * 4154 / 4178
        left, counted = left - sent, counted + sent
        for _ in range((time_us % 300 == 0) + (counted >= 32767 * 64)):
            rate = (rate + 100) / 2
        counted %= 32767 * 64
    faults = [{"port": "h1:leaf1", "mark": {"flow": "a", "psn": 0}}]
    marked, plain = (run(fabric(flow(size="6MB"), faults=each))["flows.a.fct_us"] for each in (faults, []))
    meets("mlx5", marked - plain, time_us - 6e6 * 4178 / 4096 / BYTES_PER_US)
