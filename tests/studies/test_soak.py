"""The soak runs outside CI. These keep its scenarios valid, and show that its checks can fail."""

import pytest

import testbed
from benchmarks import sabotage
from benchmarks.soak import drawing, laws, pairs
from testbed.results import stored


def test_the_plan_has_every_pair():
    covered = {pair for row in drawing.plan() for pair in pairs.pairs_in(row)}
    assert covered == set(pairs.all_pairs(drawing.FACTORS, drawing.is_possible))
    assert (("profile", "uec-like"), ("fault", "receive_rate")) in covered


def test_a_seed_gives_one_valid_scenario_of_its_row():
    for seed, row in enumerate(drawing.plan()[:12]):
        written = drawing.scenario(seed)
        assert written == drawing.scenario(seed)
        assert drawing.TOPOLOGIES[row["topology"]].items() <= written["topology"].items()
        spelled = testbed.load(written).to_dict()
        assert [spelled["profile"], spelled["nic"]["recovery"], spelled["flows"][0]["verb"]] == [
            row[factor] for factor in ("profile", "recovery", "verb")
        ]


@pytest.mark.parametrize(("name", "words"), [("incast-pfc", None), ("incast-low-headroom", "of the lossless priority")])
def test_drops_in_a_lossless_class_are_faults(run, name, words):
    result = run(name)
    breaches = list(laws.broken(stored.scenario(result.folder), result).values())
    assert words in breaches[0] if words else breaches == []


def test_each_deliberate_fault_still_fits_the_data_path():
    headers = b"".join(sabotage.sabotaged_sources().values())
    assert all(b"IS_ON(%d)" % number in headers for number in range(1, len(sabotage.FAULTS) + 1))


def test_the_seeds_draw_every_algorithm_and_model():
    drawn = [drawing.scenario(seed) for seed in range(len(drawing.plan()))]
    for section, key, wanted in (
        ("nic", "congestion_control", drawing.CONTROLS),
        ("nic", "load_balancer", drawing.BALANCERS),
        ("switch", "routing", drawing.ROUTINGS),
        *((kind, "model", names) for kind, names in drawing.MODELS.items()),
    ):
        assert {each[section].get(key) for each in drawn} >= set(wanted)
