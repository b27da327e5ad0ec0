"""`testbed plan headroom`, against theory and against runs with the headroom that it finds."""

import math

import pytest

import testbed
from testbed.scenario.loading import resolved
from testbed.studies import headroom
from tests.support.scenarios import NO_DCQCN, fabric, flow

FRAME, ON_THE_WIRE = 4154, 4178


def test_the_least_headroom_is_enough_and_two_frames_less_is_not(run):
    """The pause waits for up to one frame, and then crosses 300 m. The peer reacts in 1 us, and ends its frame."""
    switch = {"pfc": {"xoff": "50KB"}, "latency": "500ns"}
    stuck = [{"host": "h4", "pause_forever": True, "end": "60us"}]
    flows = flow("h5", "h4", "400KB", start="5us"), flow("h6", "h5", "400KB", "back")
    scenario = fabric(*flows, topology={"length": "300m"}, switch=switch, faults=stuck)
    scenario |= {
        "nic": NO_DCQCN | {"pause_response": "1us"},
        "overrides": {"*:spine1": {"pfc": False}, "spine1": {"pfc": False}},
    }
    loaded = resolved(testbed.load(scenario))
    (kind,) = headroom.plan(loaded, "guest", lambda text: None)
    window = (2 * 300 / 198 + 1 + 0.5) * 12_500 + ON_THE_WIRE + 84
    frames = math.floor(window / ON_THE_WIRE) + 2  # the one that crossed XOFF, and the one that the peer had begun
    assert (kind.least.full // FRAME, kind.least.small) == (frames, None)  # the rest is an ACK for the other way
    assert headroom.budgets(loaded, [kind])["leaf1"] == headroom.Budget(4_000_000, 3 * kind.least.full, None)
    for size, drops in ((kind.least.full, False), (kind.least.full - 2 * FRAME, True)):
        assert (run(scenario, {"switch.pfc.headroom": size})["ports.*.headroom_drops"] > 0) == drops


def test_the_formula_by_hand():
    """Two frames, 300 m both ways, 819 bytes and 394 quanta, in whole KiB. Cells of 144 triple all but one frame."""
    graph = resolved(testbed.load({"topology": {}})).graph
    worst = headroom.Worst(10**11, 1_515_152, 0, 0, False, 144, False)
    assert headroom.nvidia_formula(graph, worst) == headroom.Need(71 * 1024, 204 * 1024)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("switch.pfc=false", "no switch port has a lossless"),
        ("switch.credits=true", "credits"),
        ("topology.delay=9ms", "the limit is"),
    ],
)
def test_what_cannot_be_planned_is_refused_before_any_run(cli, change, words):
    with pytest.raises(testbed.InputError, match=words):
        cli("plan", "headroom", "one-flow", "--set", change)


def test_sonics_headroom_for_a_spectrum_does_not_cover_2_km(cli, tmp_path):
    (tmp_path / "far.yaml").write_text("topology: {length: 2km}\nswitch: {model: spectrum}")
    printed = cli("plan", "headroom", "far.yaml")
    # Ports that face a NIC are one kind, and those that face a slower switch another.
    assert [line.split()[-2:] for line in printed.splitlines() if "199,680" in line] == [["any", "size"]] * 2
