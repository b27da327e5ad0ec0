"""The tuner. Its search is held against a function with a known optimum, and then it tunes a real fabric."""

import json
import math
import random
import zlib

import pytest
from pytest import approx

import testbed
from testbed import InputError
from testbed.results.expect import evaluate
from testbed.scenario.expectations import Expectation
from testbed.scenario.values.units import SIZE
from testbed.studies.sweep import folder as folders
from testbed.studies.tune import outcome, ranges
from testbed.studies.tune.tuning import Effort, Goal, Tuning, shortfall
from tests.support.scenarios import command, released_copy

START = testbed.load("one-flow")


def space_of(*vary):
    return ranges.parse(list(vary), START, {})


@pytest.mark.parametrize(
    ("vary", "amount", "written", "is_logarithmic"),
    [
        ("switch.ecn.kmin=20KB..1MB", 123456, "123KB", True),
        ("switch.ecn.kmin=0..64KiB", 65535, "65.5KB", False),
        ("switch.ecn.kmin=1000KB..1002KB", 1001234, "1.0012MB", False),
        ("nic.dcqcn.increase_period = 5us .. 1ms", 55.55e6, "55.6us", True),
        ("nic.dcqcn.additive_step=5M..40Mbps", 12.34e6, "12.3M", False),
        ("switch.ecn.pmax=1%..100%", 0.12345, "12.3%", True),
        ("switch.ecn.pmax=0..1", 0.12345, 0.123, False),
        ("nic.dcqcn.g=1/1024..1/16", 1 / 1024, 0.000977, True),
        ("nic.dcqcn.fast_steps=0..1", 1, 1, False),
    ],
)
def test_ranges_read_with_their_units(vary, amount, written, is_logarithmic):
    ((key, found),) = space_of(vary).items()
    assert (found.written(amount), found.is_logarithmic) == (written, is_logarithmic)
    testbed.load("one-flow", changes={"switch.ecn.kmax": "2MB", key: written})


def test_a_list_is_of_choices_even_with_dots_in_it():
    assert space_of("key=../a.c,../b.c") == {"key": ["../a.c", "../b.c"]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--minimize cnps", "nothing to tune"),
        ("--vary limit=1ms..2ms", "give one goal"),
        ("--vary limit=1ms..2ms --minimize cnps --maximize cnps", "give one goal"),
        ("--vary limit=1ms..2ms --maximize cnp", "--maximize cnp: .* Did you mean 'cnps'"),
        ("--vary limit=2ms..1ms --minimize cnps", "must rise"),
        ("--vary limit=1ms..2MB --minimize cnps", "units of one kind"),
        ("--vary switch.ecn.kmin=20..400KB --minimize cnps", "units of one kind"),
        ("--vary limit=1ms.. --minimize cnps", "not a range"),
        ("--vary limit=1ms --minimize cnps", "KEY=LOW..HIGH"),
        ("--vary limit=1KB..2KB --minimize cnps", "--vary limit: .* is a size, not a time"),
        ("--vary switch.ecn.kmn=1KB..2KB --minimize cnps", "--vary switch.ecn.kmn: .* Did you mean 'kmin'"),
        ("--vary limit=1ms..2ms --set limit=1ms --minimize cnps", "clashes"),
        ("--vary limit=1ms..2ms --minimize cnps --seeds 200", "the limit is 5,000"),
        ("--vary limit=1ms..2ms --minimize cnps -o best.yaml", "names the tuning's folder"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(cli, tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        cli("tune", "one-flow", *options.split())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("check", [{"max": 10}, {"is": 0}, {"near": 5, "within": "10%"}, {"min": 1, "max": 2}])
def test_a_wider_miss_is_a_larger_violation(check):
    wanted = Expectation.model_validate({"value": "seed", **check})
    near, far = (shortfall(evaluate({"seed": actual}, wanted)) for actual in (11, 500))
    assert 0 < near < far < 1


@pytest.mark.parametrize(
    ("control", "name", "is_whole", "start"),
    [
        ("timely", "beta", False, "0.8"),
        ("nscc", "scale", False, "bdp / 150KB"),
        ("dcqcn", "g", False, "5/1024"),
        ("hpcc", "max_stage", True, "0"),
    ],
)
def test_a_plug_ins_unit_says_whether_a_range_is_of_whole_numbers(control, name, is_whole, start):
    scenario = testbed.load("one-flow", changes={"nic.congestion_control": control})
    key = f"nic.congestion_control.{name}"
    assert ranges.parse([f"{key}=0..1"], scenario, {})[key].is_whole == is_whole
    assert ranges.value_in(scenario.to_dict(), key) == start


def tune_formula(tmp_path, formula, trials, expect=(), maximize=False, vary=None, seeds=(1,)):
    """Tunes `duration_us`, with workers that write a formula's value into a stored run. Nothing boots."""
    pattern = testbed.Result(released_copy(tmp_path)).data

    def work(batch):
        for trial in batch.trials:
            scenario = json.loads(zlib.decompress(trial.job.scenario))
            kmin, kmax = (SIZE.parse(scenario["switch"]["ecn"][key]) / 1000 for key in ("kmin", "kmax"))
            data = pattern | formula(kmin, kmax, trial.seed)
            data["expect"] = [evaluate(data, Expectation.model_validate(each)) for each in scenario["expect"]]
            (where := folders.of_run(tmp_path, trial)).mkdir(parents=True, exist_ok=True)
            (where / "result.json").write_text(json.dumps(data))
            (where / "run.json").write_text('{"status": "finished"}')
        return {}

    space = space_of(*(vary or ["switch.ecn.kmin=10KB..1MB", "switch.ecn.kmax=10KB..1MB"]))
    goal, effort = Goal("duration_us", maximize), Effort(trials, 4, list(seeds), 3, 1)
    tuning = Tuning("one-flow", {"expect": list(expect)}, space, goal, effort, "guest")
    tuning.carry_out(tmp_path, work)
    return outcome.judge(tuning)


def bowl(kmin, kmax, _seed):
    return {"duration_us": math.log(kmin / 30) ** 2 + math.log(kmax / 200) ** 2, "slowdown": kmin}


def test_the_search_finds_a_known_optimum_on_the_edge_of_an_expectation(tmp_path):
    found = tune_formula(tmp_path, bowl, 60, [{"value": "slowdown", "min": 60}])
    kmin, kmax = (SIZE.parse(value) / 1000 for value in found["settings"].values())
    assert (found["verdict"], 60 <= kmin < 75, kmax) == ("better", True, approx(200, rel=0.25))
    assert found["not_valid"] > 0  # with kmin above kmax


def test_a_longer_search_begins_with_the_shorter_one(tmp_path):
    short, long = (tune_formula(tmp_path / str(trials), bowl, trials, maximize=True) for trials in (9, 14))
    assert short["rows"][:10] == long["rows"][:10]
    assert long["rows"][-1]["value"]["mean"] == max(row["value"]["mean"] for row in long["rows"])


def test_luck_in_the_search_is_not_confirmed(tmp_path):
    found = tune_formula(tmp_path, lambda *all: {"duration_us": random.Random(str(all)).gauss(100, 5)}, 12)
    searched = [row["value"]["mean"] for row in found["rows"] if row["stage"] == "search"]
    assert (min(searched[1:]) < searched[0], found["verdict"] in ("unclear", "no better")) == (True, True)


def test_a_best_that_fails_on_fresh_seeds_gives_way_to_the_next(tmp_path):
    def formula(kmin, _kmax, seed):
        return {"duration_us": kmin, "slowdown": kmin - (seed > 1) * 10}

    found = tune_formula(
        tmp_path, formula, 9, [{"value": "slowdown", "min": 15}], vary=["switch.ecn.kmin=10KB,20KB,30KB"]
    )
    assert (found["verdict"], found["settings"], len(found["rows"])) == ("better", {"switch.ecn.kmin": "30KB"}, 4 + 3)


def test_nothing_is_offered_if_nothing_passes(tmp_path):
    found = tune_formula(tmp_path, bowl, 2, [{"value": "slowdown", "max": 1}], seeds=(1, 2, 3))
    assert (found["verdict"], found["settings"]) == ("none passed", None)
    assert [len(row["runs"]) for row in found["rows"]] == [3, 1, 1, 3]  # a trial that has failed gets no more seeds


def test_it_finds_the_deepest_window_that_keeps_a_real_queue_short(tmp_path):
    """Two senders queue twice their window, less what the path holds. A deeper window is faster, up to that."""
    scenario = tmp_path / "two.yaml"
    scenario.write_text("""
topology: {leaves: 2}
nic: {congestion_control: none, max_in_flight: 2}
workloads: [{kind: incast, from: [h5, h6], to: h4, bytes: 400KB}]
expect: [{value: "ports.leaf2:h4.peak_queue_bytes", max: 30000}]
""")
    arguments = ["tune", scenario, "--vary=nic.max_in_flight=3,5,20", "--minimize=p99_fct_us", "--confirm=2"]
    arguments += ["--seeds=1", "--jobs=1"]
    done, again = (command(*arguments, "-o", tmp_path / "out", "--json") for _ in range(2))
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"], found["settings"]) == (0, "better", {"nic.max_in_flight": 5})
    assert (again.stdout, "running" in again.stderr) == (done.stdout, False)
    tuned = testbed.run(tmp_path / "out" / "tuned.yaml", tmp_path / "tuned")
    (searched,) = (row for row in found["rows"] if row["stage"] == "search" and row["settings"] == found["settings"])
    assert (tuned.passed, max(flow["fct_us"] for flow in tuned.data["flows"])) == (True, searched["value"]["mean"])
