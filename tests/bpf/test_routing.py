"""How packets find their way over several paths."""

import math
import statistics

import pytest
from pytest import approx

from tests.support.scenarios import NO_DCQCN, fabric, findings, flow, series, tshark

FOUR_SPINES = {"leaves": 2, "spines": 4, "hosts_per_leaf": 4}
ACROSS = [flow(f"h{n}", f"h{n + 4}", 1000, f"f{n}") for n in range(1, 5)]


def uplink_packets(result, leaf="leaf1"):
    return [result[f"ports.{leaf}:spine{n}.tx_packets"] for n in range(1, 5)]


def across(run, *flows, seed=None, **sections):
    return run({"topology": FOUR_SPINES, "nic": NO_DCQCN, "flows": list(flows), **sections}, seed=seed)


def test_a_collision_is_named_with_the_idle_link(run):
    result = run("ecmp-collision")
    (finding,) = findings(result, "ecmp-collision")
    assert [result[f"ports.{port}.tx_bytes"] // 8_000_000 for port in finding["ports"]] == [1, 0]
    assert "a and b collided" in finding["text"]


def test_ecmp_matches_the_birthday_arithmetic(run):
    """Four flows on four paths use 1 - (3/4)^4 of them. Each seed has ten such sets, of other queue pairs."""
    flows = [each | {"name": f"{each['name']}-{n}"} for n in range(10) for each in ACROSS]
    shares = []
    for seed in range(8):
        spines = [each["paths"][0][1] for each in across(run, *flows, seed=seed).data["flows"]]
        shares += [len(set(spines[start : start + 4])) / 4 for start in range(0, 40, 4)]
    assert statistics.mean(shares) == approx(1 - 0.75**4, abs=3 * statistics.stdev(shares) / math.sqrt(len(shares)))
    assert len(set(shares)) > 2


@pytest.mark.parametrize(("fields", "paths"), [(["src_ip", "dst_ip"], 1), (["dst_qp"], 4), (["src_port"], 4)])
def test_only_the_chosen_fields_are_hashed(run, fields, paths):
    result = across(run, flow("h1", "h5", 32_000, qps=32), switch={"hash": {"fields": fields}})
    assert sum(map(bool, uplink_packets(result))) == paths


def test_the_hash_seed_moves_flows(run):
    first, second = (across(run, flow("h1", "h5", 32_000, qps=32), switch={"hash": {"seed": n}}) for n in (1, 2))
    assert uplink_packets(first) != uplink_packets(second)


@pytest.mark.parametrize(("gap", "paths"), [("5us", 4), ("50us", 1)])
def test_a_flowlet_moves_only_after_a_gap(run, gap, paths):
    """Each message waits a round trip of 11 us for the last, and so nothing is reordered."""
    bursts = flow("h1", "h5", 40 * 16384, message=16384, in_flight=1)
    result = across(run, bursts, switch={"routing": "flowlet", "flowlet_gap": gap})
    assert (sum(map(bool, uplink_packets(result))), result["flows.a.naks"]) == (paths, 0)


@pytest.mark.parametrize(("routing", "slow_share"), [("spray", 0.25), ("adaptive", 0.03)])
def test_adaptive_routing_spares_a_slow_link_and_spraying_does_not(run, routing, slow_share):
    topology = FOUR_SPINES | {"unequal": [{"between": ["leaf1", "spine1"], "rate": "10G"}]}
    flows = [each | {"bytes": "1MB"} for each in ACROSS[:3]]
    result = across(run, *flows, topology=topology, switch={"routing": routing}, nic={"recovery": "selective"})
    assert uplink_packets(result)[0] / sum(uplink_packets(result)) == approx(slow_share, abs=0.05)


def test_srv6_frames_carry_their_path_and_each_switch_shifts_it(run):
    pinned = flow("h1", "h5", 4096, path=["leaf1", "spine3", "leaf2"])
    capture = ["h1:leaf1", "leaf1:spine3", "spine3:leaf2", "leaf2:h5"]
    result = across(run, pinned, switch={"routing": "srv6"}, capture=capture)
    # Hosts are nodes 1 to 8, leaves 9 and a, and spines b to e.
    assert tshark(result, "infiniband and not _ws.expert", "ipv6.dst", "ipv6.hlim", "ip.dst") == [
        ["fcbb:bb00:9:d:a:5::", "64", "10.0.0.5"],
        ["fcbb:bb00:d:a:5::", "63", "10.0.0.5"],
        ["fcbb:bb00:a:5::", "62", "10.0.0.5"],
        ["fcbb:bb00:5::", "61", "10.0.0.5"],
    ]
    assert result["flows.a.status"] == "ok"


def test_marks_reach_the_receiver_through_srv6(run):
    flows = [flow("h1", "h5"), flow("h2", "h5", name="b")]
    result = across(run, *flows, switch={"routing": "srv6", "ecn": {"kmin": "5KB", "kmax": "50KB"}}, nic={})
    assert result["hosts.h5.np_ecn_marked_roce_packets"] == result["ports.*.ecn_marked"] > 0
    assert result["hosts.*.rp_cnp_handled"] > 0


@pytest.mark.parametrize("routing", ["srv6", "adaptive"])
def test_routes_recover_after_their_delay(run, routing):
    faults = [{"link": "spine1:leaf2", "down": True, "start": "10us"}]
    switch, nic = (
        {"routing": routing, "reroute": "3ms"},
        {"recovery": "selective" if routing != "srv6" else "go-back-n"},
    )
    result = across(run, flow("h1", "h5", qps=4), faults=faults, switch=switch, nic=nic)
    assert result["faults.0.hits"] > 0
    # Adaptive routing sends each resend another way, and need not wait.
    assert (3000 < result["flows.a.fct_us"] < 4500) == (routing == "srv6")


def test_adaptive_routing_avoids_the_bounce_deadlock_here_but_keeps_its_cycle(run):
    result = run("deadlock-bounce", {"switch.routing": "adaptive", "nic.recovery": "selective"})
    assert set(result["flows.*.status"]) == {"ok"}
    assert result["ports.*.pause_tx"] > 0


def test_a_fat_tree_carries_a_placed_permutation_at_line_rate(run):
    topology = {"pods": 2, "leaves": 2, "spines": 2, "cores": 4, "hosts_per_leaf": 2}
    workload = {"kind": "permutation", "shift": 4, "bytes": "1MB"}
    result = run({"topology": topology, "switch": {"routing": "srv6"}, "workloads": [workload]})
    assert result["workloads.0.time_us"] == approx(245 * 4218 * 8e-5 + 6 * 2.35, rel=0.02)


def test_rails_keep_traffic_off_the_spines_within_a_group(run):
    topology = {"leaves": 4, "spines": 1, "hosts_per_leaf": 2, "rails": 2}
    near, far = (run({"topology": topology, "flows": [flow("h1", host, 16_000, qps=16)]}) for host in ("h2", "h3"))
    assert all(near[f"ports.leaf{rail}:h2.tx_packets"] > 0 for rail in (1, 2))
    assert [sum(each[f"ports.leaf{n}:spine1.tx_packets"] for n in (1, 2)) for each in (near, far)] == [0, 16]


def test_800g(run):
    result = run({"topology": {"rate": "800G", "delay": "200ns"}, "flows": [flow(size="16MB")]})
    assert result["flows.a.fct_us"] == approx(1306 / 8 + 1.8, rel=0.01)


def test_128_hosts_with_rdma_cm(run):
    workloads = [
        {"kind": "permutation", "bytes": "40KB"},
        {"kind": "rping", "from": "h1", "to": "h128", "iterations": 3},
    ]
    result = run({"topology": {"leaves": 8, "spines": 8, "hosts_per_leaf": 16}, "workloads": workloads})
    assert (result.problems, result["workloads.rping.pings"]) == ([], 3)
    assert min(host["rcvd_bytes"] for host in result.data["hosts"].values()) > 40_000


PLANES, RAILS = {"planes": 2}, {"leaves": 4, "spines": 1, "hosts_per_leaf": 2, "rails": 2}


@pytest.mark.parametrize(
    ("topology", "place", "keys", "sections"),
    [
        (PLANES, {"link": "h1:p1-leaf1"}, {}, {}),
        (PLANES, {"switch": "p1-spine1"}, {"verb": "read"}, {}),
        (PLANES, {"link": "h1:p1-leaf1"}, {}, {"nic": {"recovery": "selective"}, "switch": {"routing": "srv6"}}),
        (PLANES, {"link": "h1:p1-leaf1"}, {}, {"profile": "infiniband-like"}),
        (RAILS, {"link": "h1:leaf1"}, {}, {}),
    ],
    ids=["link", "spine", "srv6", "credits", "rails"],
)
def test_both_ends_leave_a_dead_plane_and_come_back(run, topology, place, keys, sections):
    """Each queue pair has 40 messages of one packet, one at a time, so its flow lasts beyond the outage."""
    steady = flow(size=8 * 40 * 4096, qps=8, message=4096, in_flight=1, **keys)

    def with_outage(**end):
        sent = fabric(steady, topology=topology, faults=[place | {"down": True, "start": "20us"} | end], **sections)
        return run(sent, {"switch.reroute": "5us", "nic.timeout": "32us"})

    def first_hops(result):
        return {path[0] for path in result["flows.a.paths"]}

    for_good, for_a_while = with_outage(), with_outage(end="200us")
    assert for_good["flows.a.status"] == for_a_while["flows.a.status"] == "ok"
    assert (len(first_hops(for_good)), len(first_hops(for_a_while))) == (1, 2)


@pytest.mark.parametrize(("recovery", "rxe_resends"), [("selective", False), ("go-back-n", True)])
def test_a_queue_pair_may_start_while_its_host_has_no_route(run, recovery, rxe_resends):
    down = [{"link": "h1:leaf1", "down": True, "end": "50us"}]
    result = run(
        fabric(flow(size="40KB", start="5us"), faults=down), {"switch.reroute": "0us", "nic.recovery": recovery}
    )
    assert result["flows.a.status"] == "ok"
    assert bool(result["flows.a.timeouts"]) == rxe_resends


def test_a_pinned_path_stays_on_its_dead_plane(run):
    pinned = flow(size="400KB", path=["p1-leaf1", "p1-spine1", "p1-leaf2"])
    down = [{"link": "h1:p1-leaf1", "down": True, "start": "20us"}]
    result = run(fabric(pinned, topology=PLANES, faults=down, nic={"retries": 1}))
    assert (result["flows.a.status"], result["ports.h1:p2-leaf1.tx_packets"]) == ("failed", 0)


def test_datagrams_avoid_a_dead_plane_and_come_back_while_they_queue(run):
    """Their plane returns in mid-stream. Losing it there would leave perftest waiting for what was lost."""
    datagrams = {"kind": "perftest", "test": "ib_send_bw", "connection": "ud", "from": "h1", "to": "h4", "size": 4096}
    scenario = {"topology": {"leaves": 2, **PLANES}, "workloads": [datagrams], "switch": {"reroute": "0us"}}
    first = next(row for row in series(run(scenario), "ports") if row["port"].startswith("h1:") and row["tx_gbps"] > 50)
    result = run(
        scenario | {"faults": [{"link": first["port"], "down": True, "end": f"{first['time_us'] + 100:.0f}us"}]}
    )
    assert result["workloads.0.status"] == "ok"
    assert min(result[f"ports.h1:p{plane}-leaf1.tx_packets"] for plane in (1, 2)) > 200


def test_sprayed_reads_get_the_reordering_finding(run):
    def reading(routing):
        return run(
            "spray-go-back-n",
            {"flows.a.verb": "read", "flows.a.bytes": "200KB", "switch.routing": routing, "expect": []},
        )

    sprayed, hashed = reading("spray"), reading("ecmp")
    assert (sprayed["flows.a.implied_naks"] > 0, len(findings(sprayed, "reordering"))) == (True, 1)
    assert (hashed["flows.a.implied_naks"], findings(hashed, "reordering")) == (0, [])


def test_a_host_without_a_link_does_no_harm(run):
    topology = {"hosts": ["h1", "h2", "spare"], "links": [["h1", "h2"]]}
    assert run({"topology": topology, "flows": [flow("h1", "h2", "8KB")]}).passed
