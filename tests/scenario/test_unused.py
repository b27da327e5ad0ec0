"""A setting whose mechanism is off is refused by name, and a profile's thresholds follow the fabric."""

import pytest

import testbed
from tests.support.scenarios import fabric, flow

PROGRAM = {"flows": [], "workloads": [{"kind": "rping", "from": "h1", "to": "h4"}]}
LIBFABRIC = {"flows": [], "workloads": [{"kind": "mpi", "stack": "libfabric", "run": "true"}]}
TUNED, EARLY = {"dcqcn": "paper"}, {"ecn": {"kmin": "5KB"}}
POOLS = {"lossless": "1MB", "lossy": "1MB"}
DIRECT = {"hosts": ["h1", "h4"], "links": [["h1", "h4"]]}
SLOWER = {"between": ["h1", "leaf1"], "rate": "25G"}
RESERVE = {"classes": {3: {"reserve": "9KB"}}}


@pytest.mark.parametrize(
    ("place", "sections", "remedy"),
    [
        ("nic.retries", PROGRAM | {"nic": {"retries": 1}}, {"flows": [flow()]}),
        ("nic.retries", {"flows": [flow(program="iperf3")], "nic": {"retries": 1}}, {"flows": [flow()]}),
        ("nic.dcqcn", {"nic": TUNED | {"roce": "v1"}}, {"nic": TUNED}),
        ("nic.dcqcn", {"nic": TUNED | {"ecn_capable": False}}, {"overrides": {"h1": {"ecn_capable": True}}}),
        ("nic.dcqcn", {"nic": TUNED, "switch": {"ecn": False}}, {"faults": [{"port": "h1:leaf1", "mark": {"psn": 1}}]}),
        ("switch.ecn.kmin", {"switch": EARLY, "nic": {"roce": "v1"}}, {"flows": [flow(program="iperf3")]}),
        ("switch.ecn.kmin", {"switch": EARLY, "nic": {"ecn_capable": False}}, {"nic": {}}),
        ("switch.ecn.pmax", {"switch": {"ecn": {"kmax": "100KB", "pmax": "5%"}}}, {"overrides": {"leaf1": EARLY}}),
        ("switch.hash", {"switch": {"routing": "spray", "hash": {"seed": 1}}}, {"topology": {"planes": 2}}),
        ("switch.buffer", {"switch": {"buffer": "3MB", "pools": POOLS}}, {"switch": {"buffer": "2MB", "pools": POOLS}}),
        ("switch.buffer", {"topology": DIRECT, "switch": {"buffer": "1MB"}}, {"topology": {}}),
        (
            "switch.pfc.alpha",
            {"switch": {"pfc": {"alpha": 1}, "classes": {3: {"alpha": 2}}}},
            {"overrides": {"leaf1:h1": {"pfc": {"priorities": [3, 4]}}}},
        ),
        ("nic.pfc.xoff", {"nic": {"pfc": {"priorities": [], "xoff": "9KB"}}}, {"switch": {"dcbx": "on"}}),
        ("nic.classes.3.reserve", {"nic": RESERVE, "switch": {"pfc": False}}, {"switch": {}}),
        (
            "overrides.h1:leaf1.classes.0.alpha",
            {"overrides": {"h1:leaf1": {"classes": {0: {"alpha": 2}}}}},
            {"overrides": {}},
        ),
        ("topology.ip", LIBFABRIC | {"topology": {"ip": 6}}, {"flows": [flow()]}),
        ("topology.unequal.0.rate", {"topology": {"unequal": [SLOWER, SLOWER]}}, {"topology": {"unequal": [SLOWER]}}),
    ],
)
def test_a_setting_without_effect_is_refused_but_not_in_format_1(place, sections, remedy):
    written = fabric() | sections
    with pytest.raises(testbed.InputError, match=f"{place}: this has no effect"):
        testbed.load(written)
    testbed.load(written | remedy)
    spelled = testbed.load(written | {"format": 1}).to_dict()
    assert testbed.load(spelled).to_dict() == spelled


def test_only_the_scenarios_own_settings_are_refused():
    testbed.load(fabric(profile="uec-like", nic={"ecn_capable": False}))
    testbed.load({"topology": {}, "nic": {"retries": 1}})  # a live fabric gets its flows later


def test_two_items_of_unequal_both_act():
    longer = {"between": ["leaf1", "h1"], "delay": "3us"}
    graph = testbed.load({"topology": {"unequal": [longer, SLOWER]}})._resolved.graph
    assert (graph.ports["h1:leaf1"].rate, graph.ports["h1:leaf1"].delay) == (25e9, 3e6)


@pytest.mark.parametrize(
    ("sections", "trim", "kmin", "kmax"),
    [
        ({}, "120KB", "24KB", "96KB"),
        ({"topology": {"leaves": 1}}, "120KB", "24KB", "96KB"),
        ({"topology": {"rate": "25G"}}, "43KB", "9KB", "34KB"),  # 25G x 13.5 us is 42 KB
        ({"topology": {"rate": "400G"}}, "428KB", "86KB", "342KB"),  # 400G x 8.34 us is 417 KB
        ({"topology": {"pods": 2}}, "180KB", "36KB", "144KB"),  # six links in place of four
        ({"topology": {"delay": "100us"}}, "1MB", "200KB", "800KB"),  # a quarter of the buffer
        ({"topology": {"delay": 0}}, "42KB", "8KB", "34KB"),  # two frames
        ({"topology": {"rate": "400G"}, "switch": {"trim": "50KB"}}, "50KB", "86KB", "342KB"),
        ({"topology": {"rate": "400G"}, "switch": {"ecn": {"kmax": "50KB"}}}, "428KB", "24KB", "50KB"),
        ({"topology": {"rate": "400G"}, "format": 1}, "120KB", "24KB", "96KB"),
    ],
)
def test_a_profiles_thresholds_follow_the_round_trip(sections, trim, kmin, kmax):
    spelled = testbed.load({"profile": "uec-like", "topology": {}} | sections).to_dict()
    stored = testbed.load(spelled, changes={"topology.rate": "50G"}).to_dict()
    for switch in (spelled["switch"], stored["switch"]):
        assert (switch["trim"], switch["ecn"]["kmin"], switch["ecn"]["kmax"]) == (trim, kmin, kmax)


def test_a_profiles_credits_fill_a_fast_link(run):
    """A cable of 1 us holds 200 KB both ways at 800G, so 128 KB of credits cannot fill it."""
    written = fabric(flow(target="h2", size="2MB"), topology={"rate": "800G"}, profile="infiniband-like")
    assert run(written)["ports.*.paused_us"] == 0
    assert run(written, {"switch.credits": "128KB"})["ports.h1:leaf1.paused_us"] > 5
