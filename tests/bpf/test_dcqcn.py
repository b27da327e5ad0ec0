"""DCQCN on a 3:1 incast, against ns-3's HPCC model (inet-tub/ns3-datacenter) on the same fabric."""

import pytest
from pytest import approx

from tests.support.scenarios import fabric, flow, series, two_to_one


def times(result):
    return [each["fct_us"] for each in result.data["flows"]]


def test_pfc_alone_matches_ns3(run):
    assert times(run("pfc-unfair")) == approx([3885, 3885, 2587], rel=0.05)


def test_hpcc_preset_matches_ns3_and_cuts_pauses(run):
    result = run("dcqcn-fair")
    assert times(result) == approx([6234, 6214, 6219], rel=0.25)
    assert result["ports.*.pause_tx"] <= 0.1 * run("pfc-unfair")["ports.*.pause_tx"]


def test_with_a_low_threshold_some_pauses_remain(run):
    result = run("dcqcn-fair", {"switch.pfc.alpha": "1/32"})
    assert 5426 * 0.75 < max(times(result)) < 6000 * 1.25
    assert 0 < result["ports.*.pause_tx"] < 1775 / 4


@pytest.mark.parametrize("preset", ["paper", "mlx5", "hpcc"])
def test_every_preset_is_fairer_than_pfc_alone(run, preset):
    fair, unfair = times(run("dcqcn-fair", {"nic.dcqcn": preset})), times(run("pfc-unfair"))
    assert max(fair) / min(fair) < 1.25 < 1.45 < max(unfair) / min(unfair)


@pytest.mark.parametrize("pfc", [True, False])
@pytest.mark.parametrize("ecn", [True, False])
@pytest.mark.parametrize("dcqcn", [True, False])
def test_the_three_switch_independently(run, pfc, ecn, dcqcn):
    switch = {"pfc": pfc and {"xoff": "30KB"}, "ecn": ecn and {"kmin": "10KB", "kmax": "30KB"}}
    result = run(two_to_one("500KB", switch=switch, nic={"congestion_control": "dcqcn" if dcqcn else "none"}))
    assert (result["ports.*.pause_tx"] > 0) == pfc
    assert (result["ports.*.ecn_marked"] > 0) == ecn
    assert (result["hosts.h4.np_cnp_sent"] > 0) == (ecn and dcqcn)
    assert result["hosts.*.rp_cnp_handled"] == result["hosts.h4.np_cnp_sent"]


@pytest.mark.parametrize("verb", ["write", "read"])
def test_one_mark_halves_only_its_own_queue_pair(run, verb):
    flows = [flow(size="2MB", verb=verb), flow("h1", "h5", "100KB", "other", start="100us")]
    faults = [{"port": "leaf2:h4", "mark": {"flow": "a", "psn": 20}}]
    result = run(fabric(*flows, faults=faults, nic={"dcqcn": "hpcc"}))
    assert (result["flows.a.cnps"], result["flows.other.cnps"]) == (1, 0)
    assert result["flows.a.fct_us"] == approx(2 * 163, rel=0.06)
    assert {row["rate_limit_gbps"] for row in series(result, "flows", flow="other")} == {100}


@pytest.mark.parametrize(
    ("dcqcn", "receiver", "cnps"),
    [("mlx5", "h4", 1), ("mlx5", "h5", 2), ({"cnp_per_port": False}, "h4", 2), ("paper", "h4", 2)],
)
def test_mlx5_keeps_its_interval_between_cnps_for_the_port(run, dcqcn, receiver, cnps):
    """Two queue pairs have a packet marked, less than a microsecond apart."""
    flows = [flow(size="40KB"), flow("h2", receiver, "40KB", "b")]
    faults = [{"port": "spine1:leaf2", "mark": {"flow": name, "psn": 2}} for name in "ab"]
    result = run(fabric(*flows, faults=faults, nic={"dcqcn": dcqcn}))
    assert (result["hosts.*.np_ecn_marked_roce_packets"], result["hosts.*.np_cnp_sent"]) == (2, cnps)
