"""The soak runs outside CI. These keep its scenarios valid, and show that its checks can fail."""

import pytest

import testbed
from benchmarks.soak import drawing, random_scenarios
from testbed.results import stored


def test_a_seed_gives_one_valid_scenario_on_each_topology():
    for seed, topology in enumerate(drawing.TOPOLOGIES):
        written = drawing.scenario(seed)
        assert written == drawing.scenario(seed)
        assert topology.items() <= written["topology"].items()
        assert testbed.load(written).to_dict()["flows"]


@pytest.mark.parametrize(("name", "words"), [("incast-pfc", None), ("incast-low-headroom", "of the lossless priority")])
def test_drops_in_a_lossless_class_are_faults(run, name, words):
    result = run(name)
    objections = list(random_scenarios.objections(stored.scenario(result.folder), result))
    assert words in objections[0] if words else objections == []
