"""Parallel cables, LAGs, and each switch's hash.

Each leaf has three cables to spine1 and one to spine2. h1 and h2 are on leaf1, and h3 and h4 on leaf2.
"""

import pytest
from pytest import approx

from testbed.results.views import VIEWS
from tests.support.scenarios import NO_DCQCN, findings, flow, tshark

CABLES = [f"leaf1:spine1/{number}" for number in (1, 2, 3)]
UPLINKS = [*CABLES, "leaf1:spine2"]
MANY = [flow("h1", "h3", 128 * 1024, qps=128), flow("h2", "h4", 128 * 1024, "b", qps=128)]


def cabled(run, *flows, lag=False, **sections):
    unequal = [{"between": [leaf, "spine1"], "cables": 3, "lag": lag} for leaf in ("leaf1", "leaf2")]
    topology = {"spines": 2, "hosts_per_leaf": 2, "unequal": unequal}
    result = run({"topology": topology, "flows": list(flows), "nic": NO_DCQCN, **sections})
    assert result.problems == []
    return result


def shares(result):
    sent = [result[f"ports.{port}.tx_roce_bytes"] for port in UPLINKS]
    return [each / sum(sent) for each in sent]


@pytest.mark.parametrize(("lag", "wanted"), [(False, [1 / 4] * 4), (True, [1 / 6] * 3 + [1 / 2])])
@pytest.mark.parametrize("routing", ["ecmp", "spray"])
def test_each_cable_is_a_next_hop_and_a_lag_is_one(run, lag, wanted, routing):
    """256 packets, each of its own queue pair: a share's standard deviation is at most 0.031."""
    result = cabled(run, *MANY, lag=lag, switch={"routing": routing})
    assert shares(result) == approx(wanted, abs=0.08)
    assert result["ports.leaf1:spine1.tx_packets"] == sum(result[f"ports.{port}.tx_packets"] for port in CABLES)


@pytest.mark.parametrize(("lag", "wanted"), [(False, [1 / 3, 0, 1 / 3, 1 / 3]), (True, [1 / 4, 0, 1 / 4, 1 / 2])])
def test_routes_leave_a_dead_cable_and_a_lag_keeps_its_share(run, lag, wanted):
    result = cabled(run, *MANY, lag=lag, switch={"reroute": 0}, faults=[{"link": CABLES[1], "down": True}])
    assert shares(result) == approx(wanted, abs=0.08)
    assert (shares(result)[1], result["flows.*.retransmitted_packets"]) == (0, 0)
    (route,) = (row for row in VIEWS["routes"](result.data) if (row["switch"], row["host"]) == ("leaf1", "h3"))
    assert route["via"] == ["spine1/1", "spine1/3", "spine2"]


def test_spraying_does_not_look_into_a_lag(run):
    nic = {"recovery": "selective"}
    for lag, cables_used in ((False, 3), (True, 1)):
        result = cabled(run, flow("h1", "h3", "400KB"), lag=lag, switch={"routing": "spray"}, nic=nic)
        assert sum(share > 0.02 for share in shares(result)[:3]) == cables_used


def test_a_cable_has_its_own_faults_settings_headroom_and_capture(run):
    flows = [flow("h1", "h3", "400KB", f"by{n}", path=["leaf1", f"spine1/{n}", "leaf2"]) for n in (1, 2)]
    result = cabled(
        run,
        *flows,
        faults=[{"port": CABLES[1], "drop": {"psn": 5}}],
        overrides={"spine1:leaf1/2": {"pfc": {"headroom": "7KB"}}},
        capture=["leaf1:spine1"],
    )
    assert [result[f"flows.by{n}.retransmitted_packets"] > 0 for n in (1, 2)] == [False, True]
    assert [each["ports"] for each in findings(result, "lossy-link")] == [[CABLES[1]]]
    one_cables = result["queues.spine1:leaf2/1.3.headroom_bytes"]
    assert [result[f"queues.spine1:leaf1/{n}.3.headroom_bytes"] for n in (1, 2)] == [one_cables, 7000]
    assert one_cables == approx(2 * 12_500 + 3 * 4238, rel=0.01)
    assert {name for (name,) in tshark(result, "infiniband", "frame.interface_name")} == set(CABLES[:2])


def test_srv6_names_each_cable_in_its_address_and_goes_round_a_dead_one(run):
    spread, srv6 = flow("h1", "h3", 8 * 40960, qps=8), {"routing": "srv6"}
    assert shares(cabled(run, spread, switch=srv6)) == [1 / 4] * 4
    dies = [{"link": CABLES[0], "down": True, "start": "5us"}]
    result = cabled(run, spread, switch=srv6 | {"reroute": 0}, faults=dies, nic={"timeout": "64us"})
    assert 0 < shares(result)[0] < 0.1


@pytest.mark.parametrize("sent", [MANY[0], flow("h1", "h3", "200KB", qps=8, program="iperf3")])
def test_one_switch_hashes_other_fields(run, sent):
    """Without the ports, a pair of hosts has one hash at leaf1. leaf2 still spreads the ACKs."""
    result = cabled(run, sent, overrides={"leaf1": {"hash": {"fields": ["src_ip", "dst_ip"]}}})
    used = [
        sum(result[f"ports.{port.replace('leaf1', leaf)}.tx_packets"] > 0 for port in UPLINKS)
        for leaf in ("leaf1", "leaf2")
    ]
    assert used[0] == 1 < used[1]


@pytest.mark.parametrize(
    "cure",
    [{"switch.hash.per_switch": True}, {"overrides": {"spine*": {"hash": {"seed": 11}}}}],
    ids=["own-number", "own-seed"],
)
def test_tiers_that_hash_differently_use_every_link(run, cure):
    (finding,) = findings(run("hash-polarization"), "hash-polarization")
    assert sorted(finding["ports"]) == ["spine1:core2", "spine2:core3"]
    result = run("hash-polarization", cure)
    sent = [result[f"ports.spine{(n + 1) // 2}:core{n}.tx_roce_bytes"] for n in (1, 2, 3, 4)]
    assert min(sent) > 0.1 * sum(sent)
    assert "hash-polarization" not in result["findings"]
