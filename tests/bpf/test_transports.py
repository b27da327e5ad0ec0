"""Selective repeat, multipath, trimming and credits, under rxe's own transport."""

import random
from statistics import median

import pytest
from pytest import approx

from tests.support.scenarios import fabric, findings, flow, series, tshark

SELECTIVE = {"recovery": "selective"}
FOUR_SPINES = {"leaves": 2, "spines": 4, "hosts_per_leaf": 4}
NOTICED_BY_RXE = ("rcvd_seq_err", "out_of_seq_request", "duplicate_request", "completer_retry_err")


def noticed_by_rxe(result):
    return {name: result[f"hosts.*.{name}"] for name in NOTICED_BY_RXE if result[f"hosts.*.{name}"]}


def test_one_percent_loss_costs_little(run):
    lossy, clean = run("random-loss-selective"), run("random-loss-selective", {"faults": [], "expect": []})
    assert (
        lossy["flows.a.goodput_gbps"] > 0.9 * clean["flows.a.goodput_gbps"] > run("random-loss")["flows.a.goodput_gbps"]
    )
    assert (clean["flows.a.retransmitted_packets"], noticed_by_rxe(lossy)) == (0, {})


@pytest.mark.parametrize("verb", ["write", "read", "send"])
@pytest.mark.parametrize(
    "chosen", [[{"psn": 244}], [{"psn": 100, "transmission": 2}, {"psn": 100}]], ids=["tail", "resend"]
)
def test_lost_tails_and_resends_need_no_timeout(run, verb, chosen):
    result = run(fabric(flow(verb=verb), nic=SELECTIVE, faults=[{"port": "leaf2:h4", "drop": each} for each in chosen]))
    assert result["flows.a.retransmitted_packets"] == result["ports.*.injected_drops"] == len(chosen)
    assert (noticed_by_rxe(result), result["flows.a.fct_us"] < 250) == ({}, True)


def test_lost_acks_and_reports_are_recovered(run):
    result = run(fabric(nic=SELECTIVE, faults=[{"port": "leaf1:h1", "loss": "100%", "start": "70us", "end": "120us"}]))
    assert result["faults.0.hits"] > 5
    assert (noticed_by_rxe(result), result["flows.a.fct_us"] < 400) == ({}, True)


def test_a_damaged_packet_is_resent_by_the_nic(run):
    result = run(fabric(nic=SELECTIVE, faults=[{"port": "leaf2:h4", "corrupt": {"psn": 9}}]))
    assert (result["hosts.h4.icrc_drops"], result["flows.a.retransmitted_packets"], noticed_by_rxe(result)) == (
        1,
        1,
        {},
    )


def test_the_nics_numbers_wrap_round(run):
    """They have 16 bits."""
    lossy = [{"port": "leaf1:h2", "loss": "1%"}]
    result = run(
        fabric(flow("h1", "h2", 67_000 * 256), topology={"mtu": 256, "rate": "25G"}, nic=SELECTIVE, faults=lossy)
    )
    assert (result["flows.a.status"], noticed_by_rxe(result)) == ("ok", {})


@pytest.mark.fabric(
    {
        "topology": {"leaves": 2},
        "nic": SELECTIVE,
        "setup": {"files": ["../programs/near_wrap.c"], "build": "gcc -shared -fPIC near_wrap.c -o near_wrap.so"},
        "faults": [{"port": "leaf2:h4", "loss": "3%", "only": "roce"}],
        "capture": ["h1:leaf1"],
    }
)
def test_psns_wrap_round(fabric):
    line = "LD_PRELOAD=$LD_PRELOAD:./near_wrap.so ibv_rc_pingpong -c -g $TESTBED_GID_INDEX -n 50"
    fabric.start("h4", line, ready={"port": 18515})
    assert "50 iters" in fabric.exec("h1", f"{line} h4").stdout
    moved = fabric.counters()
    fabric.close()
    assert {"16777215", "0"} <= {psn for (psn,) in tshark(fabric, "infiniband.bth.opcode < 3", "infiniband.bth.psn")}
    assert (moved["faults.0.hits"] > 0, noticed_by_rxe(moved)) == (True, {})


def test_the_reorder_buffer_is_bounded(run):
    result = run("spray-selective", {"nic.reorder_buffer": "12KB", "flows.a.bytes": "500KB"})
    assert result["hosts.h3.peak_reorder_bytes"] <= 12_000 < run("spray-selective")["hosts.h3.peak_reorder_bytes"]
    assert (result["flows.a.status"], noticed_by_rxe(result)) == ("ok", {})
    assert "reorder buffer was full" in findings(result, "reordering")[0]["text"]


@pytest.mark.parametrize("seed", range(12))
def test_data_arrives_intact_once_and_in_order_whatever_the_fabric_does(run, seed):
    """The flow program checks the bytes. rxe counts any request that comes twice or out of order."""
    pick = random.Random(seed).choice
    unequal = [{"between": ["leaf1", "spine2"], "delay": pick(["1us", "3us", "9us"])}]
    faults = [
        {"link": "leaf1:spine1", "loss": pick(["0%", "2%", "10%"])},
        {"link": "leaf2:h3", "loss": pick(["1%", "5%"]), "burst": pick([1, 4])},
        {"link": "spine2:leaf2", "duplicate": (twice := pick(["5%", "50%"]))},
        {"link": "spine1:leaf2", "duplicate": twice},  # a balancer may keep to one spine
    ]
    sizes = [(pick([1, 4097, 300_000]), pick([1000, 1 << 20])) for _ in range(3)]
    flows = [
        flow(pick(["h1", "h2"]), "h3", size + 20_000, verb, verb=verb, message=message, qps=pick([1, 2]))
        for verb, (size, message) in zip(("write", "read", "send"), sizes, strict=True)
    ]
    scenario = {
        "profile": pick(["spectrum-x-like", "mrc-like", "uec-like"]),
        "topology": {"leaves": 2, "spines": 2, "hosts_per_leaf": 2, "unequal": unequal},
        "nic": {"timeout": "67ms", "reorder_buffer": "300KB"},
        "faults": faults,
        "flows": flows,
    }
    result = run(scenario, seed=seed)
    assert (set(result["flows.*.status"]), noticed_by_rxe(result)) == ({"ok"}, {})
    assert result["hosts.*.duplicates_dropped"] > 0 < result["hosts.*.reordered_packets"]
    assert max(host["peak_reorder_bytes"] for host in result.data["hosts"].values()) <= 300_000


def test_a_dead_spine_costs_little_more_than_its_capacity(run):
    """Which paths hash to the dead spine moves a single run by 5 % either way, so this takes the median of three."""
    whole, hurt = (
        run("spine-dies-mrc", {"faults": [], "expect": []}),
        [run("spine-dies-mrc", seed=n) for n in (1, 2, 3)],
    )
    assert median(each["workloads.0.time_us"] for each in hurt) < 1.15 * 4 / 3 * whole["workloads.0.time_us"]
    assert [noticed_by_rxe(each) for each in hurt] == [{}] * 3


def test_probes_bring_a_path_back(run):
    faults = [{"switch": "spine1", "down": True, "start": "20us", "end": "200us"}]
    result = run(
        {"profile": "mrc-like", "topology": FOUR_SPINES, "faults": faults, "flows": [flow("h1", "h5", "10MB")]}
    )
    assert result["hosts.h1.paths_restored"] == result["hosts.h1.paths_retired"] > 0
    assert sum(row["tx_gbps"] > 5 for row in series(result, "ports", port="spine1:leaf2") if row["time_us"] > 600) > 20


def test_marks_steer_packets_off_a_slow_path(run):
    slow = [{"between": ["leaf1", "spine1"], "rate": "25G"}]
    topology = {"leaves": 2, "spines": 2, "hosts_per_leaf": 2, "unequal": slow}

    def goodput(ecn):
        scenario = {"profile": "mrc-like", "topology": topology, "flows": [flow("h1", "h3", "4MB")]}
        return run(scenario, {"switch": {"ecn": ecn, "trim": False}})["flows.a.goodput_gbps"]

    assert goodput(False) < 80 < 85 < goodput({"kmin": "10KB", "kmax": "20KB"})


@pytest.mark.parametrize(("profile", "planes_used"), [("mrc-like", 4), ("lossless", 1)])
def test_one_queue_pair_fills_four_planes(run, profile, planes_used):
    result = run(
        {"profile": profile, "topology": {"hosts_per_leaf": 1, "planes": 4}, "flows": [flow("h1", "h2", "8MB")]}
    )
    assert result["flows.a.fct_us"] == approx(653 / planes_used + 10, rel=0.03)


def test_the_window_spares_an_incast_most_of_its_trimming(run):
    def trimmed(control):
        result = run("incast-trimming", {"nic.congestion_control": control, "workloads.0.bytes": "200KB"})
        return result["ports.leaf1:h1.trimmed"]

    assert trimmed("window") < trimmed("none") / 3


def test_the_window_counts_srv6s_header_both_ways(run):
    """Each message leaves the window empty, so any surplus that it got back would wrap round and shut it."""
    nic = SELECTIVE | {"congestion_control": "window"}
    result = run(
        fabric(flow(size="40KB", in_flight=1, message="4KB"), switch={"routing": "srv6"}, nic=nic, limit="1ms")
    )
    assert result["flows.a.fct_us"] == approx(10 * 9.4, rel=0.03)


def test_trimmed_and_numbered_frames_are_sound(run):
    flows = [flow("h5", "h4", "400KB"), flow("h6", "h4", "400KB", "b")]
    result = run(fabric(*flows, profile="mrc-like", switch={"trim": "20KB"}, capture=["leaf2:h4", "h4:leaf2"]))
    assert tshark(result, "ip.checksum.status != 1 or not udp") == []
    trimmed = tshark(result, "infiniband.bth.opcode < 12 and ip.dsfield.dscp == 48", "frame.len")
    assert trimmed == [["70"]] * result["ports.leaf2:h4.trimmed"] != []
    assert (
        len({port for (port,) in tshark(result, "ip.src == 10.0.0.5 and infiniband.bth.opcode < 12", "udp.srcport")})
        == 32
    )


def test_credits_bound_each_queue_and_can_deadlock_too(run):
    assert run("incast-credits")["ports.leaf2:h4.peak_queue_bytes"] <= 2 * 128_000
    ring = run("deadlock-ring", {"switch.credits": True})
    assert [each["ports"] for each in findings(ring, "deadlock")] == [["s1:s2", "s2:s3", "s3:s1"]]
    assert ring["ports.*.pause_tx"] == 0


def test_too_few_credits_cap_a_link_and_a_flap_loses_none(run):
    few = run(fabric(flow(size="2MB"), profile="infiniband-like", switch={"credits": "16KB"}))
    assert few["flows.a.goodput_gbps"] < 16_000 * 8 / 2.3 / 1000
    assert (few["alarms"], "credits came too late" in str(findings(few, "pause-tree"))) == ([], True)
    flapping = [{"link": "leaf1:spine1", "flap": {"down": "10us", "up": "40us"}, "end": "300us"}]
    assert run(fabric(profile="infiniband-like", faults=flapping))["flows.a.status"] == "ok"


@pytest.mark.parametrize("profile", ["uec-like", "spectrum-x-like"])
def test_a_slow_host_loses_nothing_that_its_nic_has_acknowledged(run, profile):
    faults = [{"host": "h4", "receive_rate": "10G"}, {"port": "leaf2:h4", "drop": {"psn": 5}}]
    result = run(fabric(profile=profile, faults=faults))
    assert (result["flows.a.status"], noticed_by_rxe(result)) == ("ok", {})
    assert 816 < result["flows.a.fct_us"] < 1000  # the host takes 816 us, and a timeout would add 1,049
    assert (result["ports.h4:leaf2.buffer_drops"] > 0) == (profile == "uec-like")


def test_lost_results_of_atomics_are_resent_by_the_nic_alone(run):
    atomics = {"kind": "perftest", "test": "ib_atomic_bw", "from": "h1", "to": "h4", "iterations": 200}
    lossy = [{"port": "leaf1:h1", "loss": "3%", "only": "roce"}]
    result = run({"topology": {"leaves": 2}, "nic": SELECTIVE, "faults": lossy, "workloads": [atomics]})
    assert (result["hosts.h4.selective_resends"] > 0, noticed_by_rxe(result)) == (True, {})


@pytest.mark.parametrize(
    ("verb", "fault"),
    [
        ("write", {"port": "leaf2:h4", "loss": "100%"}),
        ("read", {"port": "leaf2:h4", "loss": "100%"}),
        ("write", {"host": "h4", "pause_forever": True}),
    ],
    ids=["requests", "responses", "host"],
)
def test_an_outage_longer_than_the_timeout_is_repaired_by_the_nics_alone(run, verb, fault):
    faults = [fault | {"start": "15us", "end": "2.5ms"}]
    result = run(fabric(flow(size="200KB", verb=verb), profile="uec-like", faults=faults))
    assert (result["flows.a.status"], result["flows.a.timeouts"], noticed_by_rxe(result)) == ("ok", 2, {})
