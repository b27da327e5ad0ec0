"""Every bundled scenario meets its own `expect` list, and its findings name the right place."""

import pytest

import testbed
from testbed.scenario.loading import bundled
from tests.support.scenarios import findings


@pytest.mark.parametrize("name", list(bundled()))
def test_meets_its_expectations(run, name):
    """As testbed/suite does, but with runs that the other tests share."""
    assert (run(name).problems, bool(run(name).data["expect"])) == ([], True)


@pytest.mark.parametrize(
    ("name", "kind", "ports"),
    [
        ("deadlock-ring", "deadlock", ["s1:s2", "s2:s3", "s3:s1"]),
        ("pause-storm", "pause-storm", ["h4:leaf2"]),
        ("slow-receiver", "slow-receiver", ["h4:leaf2"]),
        ("wrong-hop", "lossy-class", ["leaf1:h1"]),
        ("fec-over-budget", "lossy-link", ["spine1:leaf2"]),
        ("random-loss", "lossy-link", ["leaf2:h4"]),
    ],
)
def test_finding_names_the_place(run, name, kind, ports):
    assert [each["ports"] for each in findings(run(name), kind)] == [ports]


def test_victim_is_named_with_the_root_of_its_pauses(run):
    result = run("victim-flow")
    assert [each["flow"] for each in findings(result, "victim-flow")] == ["victim"]
    assert [each["ports"][0] for each in findings(result, "pause-tree")] == ["leaf2:h4"]


def test_idle_pfc_gives_the_peak_against_the_threshold(run):
    (idle,) = findings(run("one-flow"), "pfc-idle")
    assert "at most 4.17 KB against a threshold of 500 KB" in idle["text"]  # one frame, and 4 MB / 8


def test_bounced_traffic_deadlocks_through_both_spines(run):
    result = run("deadlock-bounce")
    cycle = findings(result, "deadlock")[0]["ports"]
    assert sorted(port.partition(":")[0] for port in cycle) == ["leaf2", "leaf3", "spine1", "spine2"]
    assert "fault-never-hit" not in result["findings"]


@pytest.mark.parametrize(
    "cure",
    [
        {"nic.congestion_control": "dcqcn", "switch.pfc.xoff": "800KB"},
        {"switch.watchdog": True, "limit": "200ms"},
        {"overrides": {"spine1:leaf2": {"pfc": False}, "spine2:leaf2": {"pfc": False}}, "limit": "200ms"},
    ],
    ids=["dcqcn", "watchdog", "narrower-pfc"],
)
def test_each_cure_works_on_the_leaf_spine_too(run, cure):
    assert set(run("deadlock-bounce", cure)["flows.*.status"]) == {"ok"}


def test_the_higher_xoff_alone_is_no_cure(run):
    assert "deadlock" in run("deadlock-bounce", {"switch.pfc.xoff": "800KB"})["findings"]


@pytest.mark.parametrize(
    ("name", "warns"),
    [
        ("deadlock-ring", True),
        ("deadlock-bounce", True),
        ("deadlock-ring-routes", False),
        ("deadlock-ring-narrow-pfc", False),
        ("deadlock-bounce-healthy", False),
    ],
)
def test_a_cycle_is_foreseen(name, warns):
    assert any("cyclic buffer dependency" in warning for warning in testbed.load(name).warnings) == warns


def test_incast_collapses_as_fan_in_grows(run):
    flows = testbed.load("incast-collapse").to_dict()["flows"]

    def total_gbps(senders):
        return senders * 256_000 * 8 / 1000 / run("incast-collapse", {"flows": flows[:senders]})["duration_us"]

    assert total_gbps(2) > 80 > total_gbps(4) > 2 * total_gbps(16)


@pytest.mark.parametrize("tuning", [{"switch.buffer": "64MB"}, {"switch.pfc.xoff": "20KB"}, {"switch.ecn": False}])
def test_no_threshold_mends_a_link_past_its_fec_budget(run, tuning):
    assert run("fec-over-budget", tuning)["flows.a.goodput_gbps"] < 85
