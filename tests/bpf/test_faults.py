"""Each fault does what it says, where it says."""

import math

import pytest
from pytest import approx

import testbed
from tests.support.scenarios import command, fabric, findings, flow

PORT = "leaf2:h4"


def lossy(run, loss, delay="1us", seed=1, size="16MB", verb="write", **more):
    # A long timeout would show in the goodput, so tests can tell runs that had one.
    faults = [{"port": PORT, "loss": loss, **more}]
    scenario = fabric(flow(size=size, verb=verb), topology={"delay": delay}, faults=faults, nic={"ack_every": 1})
    return run(scenario, seed=seed)


@pytest.mark.parametrize(("loss", "ns3_gbps"), [(0.001, 95.7), (0.01, 76.7)])
def test_go_back_n_follows_theory_and_ns3(run, loss, ns3_gbps):
    result = lossy(run, loss)
    assert (result["flows.a.status"], result["flows.a.timeouts"]) == ("ok", 0)
    seen = result["faults.0.hits"] / result[f"ports.{PORT}.tx_packets"]
    assert abs(seen - loss) < 3 * math.sqrt(loss / result[f"ports.{PORT}.tx_packets"])
    assert result["flows.a.goodput_gbps"] == approx(97.4 * (1 - seen) / (1 + 27 * seen), rel=0.06)
    assert result["flows.a.goodput_gbps"] == approx(ns3_gbps, rel=0.1)


@pytest.mark.parametrize(("delay", "window"), [("1us", 28), ("4us", 100)])
def test_a_loss_costs_a_round_trip_of_packets(run, delay, window):
    result = lossy(run, 0.002, delay, size="8MB")
    assert result["flows.a.retransmitted_packets"] / result["flows.a.naks"] == approx(window, rel=0.3)


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_data_survives_heavy_loss_both_ways(run, verb):
    result = run(fabric(flow(verb=verb), faults=[{"link": PORT, "loss": "5%"}]))
    assert result["flows.a.status"] == "ok"
    assert result[f"ports.{PORT}.injected_drops"] > 0 < result["ports.h4:leaf2.injected_drops"]


def test_bursts_lose_as_much_with_fewer_naks(run):
    result = lossy(run, "2%", size="8MB", burst=8)
    assert 4 < result["faults.0.hits"] / result["flows.a.naks"] < 16


def test_a_fault_keeps_to_its_times(run):
    """10 us of a full link are 30 packets."""
    assert lossy(run, "100%", size="1MB", start="20us", end="30us")["faults.0.hits"] == approx(30, abs=1)


@pytest.mark.parametrize("chosen", [[{"psn": 244}], [{"psn": 100}, {"psn": 100, "transmission": 2}]])
def test_a_lost_last_packet_or_resend_waits_out_the_timeout(run, chosen):
    faults = [{"port": PORT, "drop": {"flow": "a", **packet}} for packet in chosen]
    result = run(fabric(faults=faults))
    assert result["ports.*.injected_drops"] == len(chosen)
    assert result["flows.a.timeouts"] == result["hosts.h1.local_ack_timeout_err"] == 1
    assert result["flows.a.fct_us"] == approx(result.data["timeouts_us"]["h1"] + 100, rel=0.15)


def test_rxe_rejects_a_corrupted_packet(run):
    result = run(fabric(faults=[{"port": PORT, "corrupt": {"flow": "a", "psn": 50}}]))
    assert (result["faults.0.hits"], result["ports.*.injected_drops"]) == (1, 0)
    assert (result["hosts.h1.rcvd_seq_err"], result["flows.a.status"]) == (1, "ok")
    assert [each["ports"] for each in findings(result, "damaged-packets")] == [[PORT]]


def test_fec_counters_follow_the_binomial(run):
    port = run("fec-over-budget").data["ports"]["spine1:leaf2"]
    codewords = (port["tx_bytes"] + 24 * port["tx_packets"]) * 8 / 5140
    mean_bad_symbols = 544 * (1 - (1 - 1.3e-3) ** 10)
    beyond = 1 - sum(math.exp(-mean_bad_symbols) * mean_bad_symbols**n / math.factorial(n) for n in range(16))
    assert port["fec_uncorrected"] == approx(codewords * beyond, abs=3 * math.sqrt(codewords * beyond))
    assert port["fec_corrected"] == approx(codewords, rel=0.02)


@pytest.mark.parametrize(("reroute", "status"), [("100us", "ok"), ("never", "stalled")])
def test_routes_leave_a_dead_link(run, reroute, status):
    wide = {"leaves": 4, "spines": 2, "hosts_per_leaf": 2}
    faults = [{"link": "leaf1:spine1", "down": True, "start": "20us"}]
    result = run(fabric(flow(qps=8), topology=wide, faults=faults, switch={"reroute": reroute}, limit="5ms"))
    assert result["flows.a.status"] == status
    assert "leaf1:spine1" in [each["ports"][0] for each in findings(result, "link-down")]


def test_a_flapping_link_loses_packets_each_time_it_is_down(run):
    result = run(fabric(flow(size="2MB"), faults=[{"port": PORT, "flap": {"down": "2us", "up": "48us"}}]))
    assert result["flows.a.status"] == "ok"
    assert result["faults.0.hits"] / result[f"ports.{PORT}.tx_packets"] == approx(0.04, abs=0.015)


@pytest.mark.parametrize(("size", "status"), [(1000, "ok"), (4096, "failed")])
def test_a_small_mtu_passes_small_messages_only(run, size, status):
    result = run(fabric(flow(size=size), faults=[{"port": "spine1:leaf2", "mtu": 1500}], nic={"retries": 2}))
    assert result["flows.a.status"] == status
    assert [each["ports"] for each in findings(result, "mtu-mismatch")] == [["spine1:leaf2"]] * (status == "failed")
    assert status == "ok" or result["flows.a.error"].startswith("status 12")


def test_a_fault_that_never_hits_is_reported(run):
    result = run(fabric(faults=[{"port": "leaf2:h5", "loss": "50%"}]))
    assert [each["ports"] for each in findings(result, "fault-never-hit")] == [["leaf2:h5"]]


def test_a_users_program_has_its_maps_in_the_result(run):
    result = run("own-ebpf")
    assert result["faults.0.maps.seen.0"] == result["flows.a.sent_packets"]
    assert result[f"ports.{PORT}.injected_drops"] == result["faults.0.maps.seen.0"] // 100
    assert (result.folder / "programs" / "0" / "every-100th.c").exists()


def test_only_a_change_that_breaks_the_icrc_is_damage(tmp_path, run):
    """The program changes the MAC address of one packet, and the payload of another."""
    (tmp_path / "flip.c").write_text("""
        BPF_ARRAY(seen, u64, 1);
        int fault(struct __sk_buff *skb) {
            int zero = 0;
            u64 *count = seen.lookup(&zero);
            u8 byte = 0;
            if (!count || (++*count != 3 && *count != 6))
                return 0;
            u32 at = *count == 3 ? 0 : 2999;
            bpf_skb_load_bytes(skb, at, &byte, 1);
            byte ^= 4;
            bpf_skb_store_bytes(skb, at, &byte, 1, 0);
            return 0;
        }""")
    faults = [{"port": "spine1:leaf2", "program": str(tmp_path / "flip.c")}]
    result = run(fabric(flow(size="100KB"), faults=faults, nic={"recovery": "selective"}))
    assert (result["faults.0.hits"], result["ports.*.damaged"], result["hosts.h4.icrc_drops"]) == (2, 1, 1)
    assert (result["flows.a.status"], result["hosts.h4.out_of_seq_request"]) == ("ok", 0)
    assert [each["ports"] for each in findings(result, "damaged-packets")] == [["spine1:leaf2"]]


def test_a_compile_error_points_at_the_users_line(tmp_path):
    (tmp_path / "bad.c").write_text("int fault(struct __sk_buff *skb)\n{\n\treturn nonsense;\n}\n")
    scenario = fabric(faults=[{"port": PORT, "program": str(tmp_path / "bad.c")}])
    with pytest.raises(testbed.InputError, match=r"bad\.c:3:\d+: error: .*nonsense"):
        testbed.run(scenario, tmp_path / "run")


def test_trace_shows_what_rxe_does(tmp_path):
    faults = "faults=[{port: leaf2:h4, drop: {flow: a, psn: 100}}, {port: leaf2:h4, drop: {flow: a, psn: 244}}]"
    done = command("trace", "drop-one-packet", "-o", tmp_path, "--set", faults, "--set", "expect=[]")
    events = [line.split() for line in done.stdout.splitlines() if " QP " in line]
    assert [(host, kind) for _, _, host, _, _, kind, *_ in events] == [
        ("h4", "nak"),
        ("h1", "retransmit"),
        ("h1", "timeout"),
        ("h1", "retransmit"),
    ]
    assert events[0][-1] == events[1][-1] == "100"
