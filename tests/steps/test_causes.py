"""The finding on a step names what was planted, and gives it the time by which the step exceeds its control."""

import pytest

from tests.steps.support import NO_DCQCN, goal, scenario_of
from tests.support.scenarios import findings, flow

LOSSES = ("collision_us", "pause_us", "loss_us", "straggler_us")


def verdict(result):
    return next(each for each in findings(result, "critical-path") if each["text"].startswith("step "))


@pytest.mark.parametrize(
    ("name", "control", "figure", "words"),
    [
        ("step-flapping-link", "step-healthy", "loss_us", "loss on h4:leaf2"),
        ("step-slow-nic", "step-healthy", "straggler_us", "a straggler, h4,"),
        ("step-noisy-neighbour", "step-healthy", "collision_us", "with other traffic: neighbour:"),
        ("step-no-rails", "step-rails", "collision_us", "on leaf1:spine1 between step:h2/rail"),
    ],
)
def test_bundled(run, name, control, figure, words):
    (step, *_), (healthy,) = run(name).data["workloads"], run(control).data["workloads"]
    assert step[figure] == pytest.approx(step["time_us"] - healthy["time_us"], rel=0.15)
    assert [key for key in LOSSES if step[key] > step[figure] / 10] == [figure]
    assert (words in verdict(run(name))["text"], verdict(run(name))["alarm"]) == (True, True)
    assert ([healthy[key] for key in LOSSES], verdict(run(control))["alarm"]) == ([0] * 4, False)


def test_the_collision_is_the_one_that_the_counters_show(run):
    result = run("step-ecmp")
    assert verdict(result)["ports"][0] in [each["ports"][0] for each in findings(result, "ecmp-collision")]


def one_send(tmp_path, sections):
    trace = goal("send 1000000b to 1", "recv 1b from 0")
    return scenario_of(tmp_path, trace, {"nic": NO_DCQCN} | sections, hosts=["h1", "h4"])


def test_a_victim_of_pauses_is_told_their_root(run, tmp_path):
    others = {"flows": [flow("h2", "h5")], "faults": [{"host": "h5", "receive_rate": "10G"}]}
    result = run(one_send(tmp_path, others | {"switch": {"pfc": {"xoff": "30KB"}}}))
    assert "pauses that spread from leaf2:h5" in verdict(result)["text"]
    assert result["workloads.step.pause_us"] > 0.8 * (
        result["workloads.step.time_us"] - result["workloads.step.ideal_us"]
    )


def test_a_timeout_is_told_from_a_collision_in_the_same_transfer(run, tmp_path):
    """The other flow's 1 MB take 82 us. Losing the last packet costs a timeout of 1,049 us."""
    lost = {"port": "leaf2:h4", "drop": {"flow": "step:h1-h4", "psn": 244}}
    result = run(one_send(tmp_path, {"flows": [flow("h2", "h5")], "faults": [lost]}))
    assert result["workloads.step.loss_us"] == pytest.approx(1049, rel=0.1)
    assert 40 < result["workloads.step.collision_us"] < 170


def test_a_slow_host_link_is_named_although_the_ideal_time_has_it(run, tmp_path):
    topology = {"unequal": [{"between": ["h4", "leaf2"], "rate": "25G"}]}
    result = run(one_send(tmp_path, {"topology": topology}))
    assert result["workloads.step.time_us"] == pytest.approx(result["workloads.step.ideal_us"], rel=0.01)
    assert "h4 is a straggler on any fabric: its link has 25 G" in verdict(result)["text"]


@pytest.mark.parametrize("host", ["h1", "h4"])
def test_so_is_a_slow_bus_at_either_end(run, tmp_path, host):
    result = run(one_send(tmp_path, {"overrides": {host: {"bus_rate": "25G"}}}))
    assert result["workloads.step.ideal_us"] == pytest.approx(result["workloads.step.time_us"], rel=0.01)
    assert f"{host} is a straggler on any fabric: its bus has 25 G" in verdict(result)["text"]


def test_a_brief_queue_is_not_blamed_for_a_small_window(run, tmp_path):
    """The other flows' 80 KB can hold the step up for 7 us at most."""
    others = [flow("h2", "h5", "40KB"), flow("h3", "h6", "40KB", "b")]
    result = run(one_send(tmp_path, {"nic": NO_DCQCN | {"max_in_flight": 8}, "flows": others}))
    assert result["workloads.step.time_us"] - result["workloads.step.ideal_us"] > 150
    assert result["workloads.step.collision_us"] < 30
    assert "full window" in verdict(result)["text"]
