"""`validate` warns of the classic mistakes, and a run shows the harm that each warning predicts."""

from pathlib import Path

import pytest

import testbed
from testbed.scenario.devices import models
from testbed.scenario.loading import bundled
from tests.support.scenarios import NO_DCQCN, command, fabric, flow, two_to_one

ROWS = [line.split() for line in Path(__file__).with_name("broken_on_purpose.txt").read_text().splitlines()]
BROKEN = {name: kinds for name, *kinds in ROWS if name != "#"}
CLASSIC = """\
topology: {leaves: 2, spines: 2, hosts_per_leaf: 2, rate: 400G, delay: 1500ns}
switch:
  buffer: 4MB
  dscp_map: {24: 3}
  pfc: {xoff: 100KB, headroom: 10KB}
  ecn: {kmin: 20MB, kmax: 30MB}
  classes: {3: {weight: 100}}
  watchdog: {detect: 200ms, restore: 200ms}
nic: {pfc: {priorities: [4]}}
faults: [{host: h3, pause_forever: true}]
flows: [{from: h1, to: h3, bytes: 1MB}]
"""


def kinds(source, changes=None):
    return [each.kind for each in testbed.load(source, changes=changes).mistakes]


@pytest.fixture
def classic(tmp_path):
    (path := tmp_path / "classic.yaml").write_text(CLASSIC)
    return path


def test_only_scenarios_that_are_broken_on_purpose_draw_warnings():
    assert {name: found for name in bundled() if (found := kinds(name))} == BROKEN


def test_each_classic_mistake_is_one_warning_at_its_line(classic):
    found = testbed.load(classic).mistakes
    assert sorted((each.line, each.key, each.kind, len(each.ports)) for each in found) == [
        (4, "switch.dscp_map", "cnp-behind-data", 12),
        (4, "switch.dscp_map", "lossy-class", 12),
        (5, "switch.pfc.headroom", "low-headroom", 12),
        (6, "switch.ecn.kmin", "ecn-never-marks", 12),
        (7, "switch.classes", "starved-class", 12),
        (8, "switch.watchdog.detect", "no-effect", 1),
        (9, "nic.pfc.priorities", "pfc-mismatch", 4),
    ]
    for each in found:
        assert str(each).startswith(f"{classic}:{each.line}: {each.key}: {each.problem} {each.consequence} {each.cure}")


def test_only_strict_makes_warnings_fail(classic):
    plain, strict = command("validate", classic), command("validate", classic, "--strict")
    assert (plain.returncode, strict.returncode, command("validate", "one-flow", "--strict").returncode) == (0, 1, 0)
    assert plain.stderr.splitlines() == [f"warning: {each}" for each in testbed.load(classic).warnings]


def test_the_place_is_where_the_setting_comes_from(tmp_path):
    (path := tmp_path / "a.yaml").write_text(
        "topology: {leaves: 2}\nswitch:\n  pfc: {headroom: 1MB}\noverrides:\n  leaf2:\n    pfc: {headroom: 1KB}\n"
    )
    (own,), (changed,) = (
        testbed.load(path, changes=each).mistakes for each in ({}, {"overrides.leaf2.pfc.headroom": 9})
    )
    assert (own.line, own.key, own.ports[0], len(own.ports)) == (6, "overrides.leaf2.pfc.headroom", "leaf2:h4", 4)
    assert str(changed).startswith("--set overrides.leaf2.pfc.headroom: The headroom is 9 B")
    path.write_text('topology: {}\noverrides:\n  "leaf*": {pfc: {headroom: 1KB}}\n  leaf1: {pfc: {headroom: auto}}\n')
    assert [(each.line, each.key) for each in testbed.load(path).mistakes] == [(3, "overrides.leaf*.pfc.headroom")]
    (default,) = testbed.load(fabric(flow(dscp=10))).mistakes
    assert (default.line, default.key) == (None, "switch.dscp_map")


@pytest.mark.parametrize(
    "sections",
    [
        *({"profile": name} for name in ("lossy", "spectrum-x-like", "mrc-like", "uec-like", "infiniband-like")),
        {"profile": "uec-like", "flows": [flow(dscp=10)]},
        {"switch": {"dscp_map": "sonic"}, "nic": {"pfc": {"priorities": [3]}}, "flows": [flow(dscp=3)]},
        {"switch": {"ecn": False}, "nic": {"congestion_control": "none"}},
        {"switch": {"watchdog": {"detect": "200ms"}}},
        {"overrides": {"h6": {"pfc": False}, "leaf2:h6": {"pfc": False}}},
        {"flows": [flow(program="iperf3")], "switch": {"dscp_map": "sonic"}},
        {"faults": [{"link": "leaf1:spine1", "mtu": 4200}]},
        {"topology": {"networks": {"front": {}}}, "overrides": {"front-leaf1": {"pfc": False, "ecn": False}}},
        {"topology": {"planes": 2}},
        {"switch": {"trust": "pcp", "vlan": 5}},
        {"switch": {"dscp_map": {26: 3, 46: 6}}, "nic": {"cnp_dscp": 46}},
        {"switch": {"ecn": False, "classes": {3: {"ecn": True, "limit": "4MB"}}}},
        *({"switch": {"model": name}, "topology": {"length": "5m"}} for name in models.bundled("switch")),
    ],
)
def test_sound_designs_draw_none(sections):
    assert kinds(fabric() | sections) == []


@pytest.mark.parametrize(
    ("kind", "sections"),
    [
        ("lossy-class", {"switch": {"dscp_map": "sonic"}, "flows": []}),
        ("lossy-class", {"overrides": {"leaf2:h6": {"pfc": False}}}),
        ("pfc-mismatch", {"overrides": {"h1": {"pfc": False}}}),
        ("pfc-mismatch", {"switch": {"pfc": {"priorities": [3, 4]}}, "nic": {"dscp_map": {26: 4, 48: 6}}}),
        ("low-headroom", {"topology": {"unequal": [{"between": ["h2", "leaf1"], "delay": "9us"}]}}),
        ("lossy-class", {"switch": {"trust": "pcp"}}),
        ("pfc-mismatch", {"nic": {"trust": "pcp"}}),
        ("low-headroom", {"nic": {"pause_response": "6us"}}),
        ("low-headroom", {"switch": {"headroom_pool": "20KB"}}),
        ("drop-before-pause", {"switch": {"ecn": False, "classes": {3: {"wred": True}}}, "nic": NO_DCQCN}),
        ("no-effect", {"switch": {"dscp_map": {26: 3, 48: 6}, "classes": {4: {"rate": "1G"}}}}),
        ("cnp-behind-data", {"overrides": {"h2": {"cnp_dscp": 26}}}),
        ("ecn-never-marks", {"switch": {"classes": {3: {"ecn": False}}}}),
        ("ecn-never-marks", {"switch": {"ecn": False}}),
        ("ecn-never-marks", {"overrides": {"h1": {"ecn_capable": False}}}),
        ("ecn-after-pfc", {"switch": {"buffer": "500KB"}}),
        ("cnp-behind-data", {"switch": {"dscp_map": {26: 3}}}),
        ("cnp-behind-data", {"switch": {"classes": {3: {"strict": True}, 6: {"weight": 10}}}}),
    ],
)
def test_other_forms_of_each_mistake(kind, sections):
    roomy = {"switch": {"pfc": {"headroom": "100KB"}}} if kind == "low-headroom" else {}
    assert kinds(fabric() | roomy | sections) == [kind]


def incast(**sections):
    return two_to_one("3MB", nic={}, **sections)


def cnps_meet_data():
    """h4's CNPs to h5 and h6 leave by ports that h1 to h3, whose NICs ignore marks, keep congested."""
    flows = [flow(host, "h4", "2MB", host, start="60us") for host in ("h5", "h6")]
    flows += [flow(host, target, "3MB", f"{host}{target}") for host in ("h1", "h2", "h3") for target in ("h5", "h6")]
    return fabric(
        *flows,
        topology={"leaves": 1, "hosts_per_leaf": 6},
        switch={"pfc": {"xoff": "1MB"}, "buffer": "16MB", "ecn": {"kmin": "20KB", "kmax": "40KB"}},
        overrides={host: {"congestion_control": "none"} for host in ("h1", "h2", "h3")},
        limit="300us",
    )


STORM = fabric(
    flow(size="1MB"),
    flow("h2", "h5", "1MB", "innocent"),
    switch={"pfc": {"xoff": "100KB"}, "watchdog": {"detect": "200us"}},
    faults=[{"host": "h4", "pause_forever": True}],
    limit="900us",
)
SHARED = fabric(
    flow("h5", "h4", "1MB"),
    flow("h6", "h4", "1MB", "b", dscp=32),
    switch={"pfc": {"priorities": [3, 4]}, "classes": {4: {"weight": 50}}},
    nic=NO_DCQCN,
    limit="80us",
)
MARKED = incast(switch={"pfc": {"xoff": "200KB"}, "ecn": {"kmin": "10KB", "kmax": "40KB"}})
# The kind, a sound scenario, the mistake, and a value of the result that the mistake makes much worse.
HARM = [
    ("lossy-class", "sonic-dscp-3", "sonic-dscp-26", "ports.*.buffer_drops", "more"),
    ("pfc-mismatch", "dcbx-willing", "dcbx-mismatch", "ports.*.headroom_drops", "more"),
    ("low-headroom", "incast-pfc", "incast-low-headroom", "ports.*.headroom_drops", "more"),
    (
        "drop-before-pause",
        two_to_one("300KB", limit="100us"),
        {"switch.classes.3.limit": "100KB"},
        "ports.*.buffer_drops",
        "more",
    ),
    (
        "shortcut",
        "front-end-network",
        {"topology.networks": {}, "expect": []},
        "ports.stripe1:spine.tx_roce_bytes",
        "none",
    ),
    ("ecn-never-marks", MARKED, {"switch.ecn": {"kmin": "2MB", "kmax": "3MB"}}, "ports.*.ecn_marked", "none"),
    ("ecn-after-pfc", MARKED, {"switch.ecn": {"kmin": "450KB", "kmax": "500KB"}}, "ports.*.pause_tx", "more"),
    (
        "cnp-behind-data",
        cnps_meet_data(),
        {"switch.dscp_map": {26: 3, 48: 3}},
        "ports.leaf1:h4.peak_queue_bytes",
        "more",
    ),
    ("starved-class", SHARED, {"switch.classes.4.weight": 100}, "flows.a.delivered_bytes", "less"),
    (
        "mtu-mismatch",
        fabric(limit="200us"),
        {"faults": [{"link": "leaf1:spine1", "mtu": 1500}]},
        "flows.a.delivered_bytes",
        "none",
    ),
    ("no-effect", STORM, {"switch.watchdog.detect": "200ms"}, "flows.innocent.delivered_bytes", "less"),
]


@pytest.mark.parametrize(("kind", "sound", "mistake", "value", "way"), HARM, ids=[each[0] for each in HARM])
def test_a_run_shows_the_harm(run, kind, sound, mistake, value, way):
    broken = (mistake,) if isinstance(mistake, str) else (sound, mistake)
    assert (kinds(sound), kinds(*broken)) == ([], [kind])
    control, harmed = run(sound)[value], run(*broken)[value]
    assert {"more": harmed > 2 * control, "less": harmed < control / 2, "none": harmed == 0 < control}[way]


TWO_NETWORKS = {
    "topology": {"leaves": 1, "hosts_per_leaf": 3, "networks": {"front": {}}},
    "flows": [flow("h1", "h2", "1MB", "a"), flow("h1", "h2", "1MB", "b", nic="front")],
}


def test_each_network_is_judged_by_its_own_nics():
    without_ecn = {"front-leaf1": {"ecn": False}}
    assert kinds(TWO_NETWORKS | {"overrides": without_ecn}) == ["ecn-never-marks"]
    assert kinds(TWO_NETWORKS | {"overrides": without_ecn | {"*/front": NO_DCQCN}}) == []
    own_map = {"front-leaf1": {"dscp_map": {26: 3, 46: 6}}}
    assert kinds(TWO_NETWORKS | {"overrides": own_map}) == ["cnp-behind-data"]
    assert kinds(TWO_NETWORKS | {"overrides": own_map | {"*/front": {"cnp_dscp": 46}}}) == []


def test_only_networks_with_flows_or_commands_are_checked():
    small = TWO_NETWORKS | {"faults": [{"switch": "front-leaf1", "mtu": 1500}]}
    idle_front = small | {"flows": small["flows"][:1]}
    assert (kinds(small), kinds(idle_front)) == (["mtu-mismatch"], [])
    assert kinds(idle_front | {"commands": [{"host": "h1/front", "run": "ib_write_bw"}]}) == ["mtu-mismatch"]


@pytest.mark.parametrize(
    ("sections", "key"),
    [
        ({"nic": {"cnp_dscp": 26}}, "nic.cnp_dscp"),
        ({"switch": {"trust": "pcp", "vlan": 5}, "nic": {"dscp_map": {26: 2, 48: 6}}}, "nic.dscp_map"),
        (
            {"overrides": {"spine1": {"dscp_map": {26: 4, 48: 6}, "pfc": {"priorities": [4]}}}},
            "overrides.spine1.dscp_map",
        ),
        ({"switch": {"classes": {3: {"rate": "200G"}}}}, "switch.classes.3.rate"),
    ],
)
def test_a_warning_points_at_the_key_that_was_written(sections, key):
    assert [each.key for each in testbed.load({"topology": {"leaves": 2}} | sections).mistakes] == [key]


def test_a_rate_limit_that_acts_on_some_ports_is_no_mistake():
    assert kinds({"topology": {"uplink_rate": "400G"}, "switch": {"classes": {3: {"rate": "200G"}}}}) == []


TAGGED = {"switch.trust": "pcp", "switch.vlan": 5}
RING_UNDER_PCP = [
    ({"switch.trust": "pcp"}, False),  # untagged, so all is in priority 0
    ({"switch.trust": "pcp", "switch.pfc.priorities": [0]}, True),
    (TAGGED, True),
    (TAGGED | {"nic.dscp_map": {26: 2}}, False),
    (TAGGED | {"nic.dscp_map": {26: 2}, "switch.pfc.priorities": [2]}, True),
]


@pytest.mark.parametrize(("changes", "can_deadlock"), RING_UNDER_PCP)
def test_a_cycle_is_in_the_priority_that_the_tags_give(changes, can_deadlock):
    assert ("deadlock" in kinds("deadlock-ring", changes)) == can_deadlock


@pytest.mark.parametrize(("changes", "can_deadlock"), RING_UNDER_PCP)
def test_the_runs_agree(run, changes, can_deadlock):
    assert ("deadlock" in run("deadlock-ring", changes | {"limit": "2ms"})["findings"]) == can_deadlock
