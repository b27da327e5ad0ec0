"""Run folders, and `expect` held against a result."""

import json

import pytest

import testbed
from testbed.engines.native import requirements
from testbed.results import expect, folder
from testbed.scenario.expectations import Expectation

RESULT = {
    "flows": [
        {"name": "a", "status": "ok", "fct_us": 100.0, "naks": 2},
        {"name": "v1.2", "status": "stalled", "naks": 6},
    ],
    "findings": [{"kind": "deadlock", "alarm": True}, {"kind": "pfc-idle", "alarm": False}],
}


@pytest.mark.parametrize(
    ("value", "holding", "failing"),
    [
        ("flows.*.naks", {"is": 8}, {"is": 2}),
        ("flows.v1.2.naks", {"min": 6}, {"min": 7}),
        ("flows.0.naks", {"max": 2}, {"max": 1}),
        ("flows.a.fct_us", {"near": 101, "within": "1%"}, {"near": 102, "within": "1%"}),
        ("flows.a.fct_us", {"near": 103, "within": 3}, {"near": 103, "within": 2}),
        ("flows.a.naks", {"per": "flows.*.naks", "is": 0.25}, {"per": "flows.*.naks", "is": 2}),
        ("flows.*.status", {"has": "ok"}, {"is": "ok"}),
        ("findings", {"has": "pfc-idle"}, {"lacks": "pfc-idle"}),
        ("alarms", {"is": ["deadlock"]}, {"is": []}),
    ],
)
def test_each_check_can_hold_and_fail(value, holding, failing):
    for test, holds in ((holding, True), (failing, False)):
        assert expect.evaluate(RESULT, Expectation.model_validate({"value": value, **test}))["ok"] is holds


@pytest.mark.parametrize("value", ["flows.v1.2.fct_us", "flows.*.fct_us"])
def test_an_unfinished_flow_meets_no_deadline(value):
    assert not expect.evaluate(RESULT, Expectation.model_validate({"value": value, "max": 1e9}))["ok"]


def test_an_earlier_run_is_replaced_only_when_asked(tmp_path):
    (folder.claim(tmp_path, "x", overwrite=False) / "result.json").write_text("earlier")
    with pytest.raises(testbed.InputError, match="--force"):
        testbed.run("one-flow", tmp_path)
    assert (tmp_path / "result.json").read_text() == "earlier"
    folder.claim(tmp_path, "x", overwrite=True)
    assert not (tmp_path / "result.json").exists()


def test_force_never_removes_other_files(tmp_path):
    (folder.claim(tmp_path, "x", overwrite=False) / "notes.txt").write_text("mine")
    with pytest.raises(testbed.InputError, match=r"notes\.txt"):
        folder.claim(tmp_path, "x", overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_force_never_removes_the_scenarios_own_files(tmp_path):
    (folder.claim(tmp_path, "x", overwrite=False) / "files").mkdir()
    (tmp_path / "files" / "mine.c").touch()
    with pytest.raises(testbed.InputError, match="files that the scenario needs"):
        testbed.run({"topology": {}, "setup": {"files": [tmp_path / "files" / "mine.c"]}}, tmp_path, overwrite=True)
    assert (tmp_path / "files" / "mine.c").exists()


def test_runs_in_the_same_second_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({folder.claim(None, "x", overwrite=False) for _ in range(5)}) == 5


@pytest.mark.parametrize(
    ("text", "words"), [('{"format": 1, "val', "damaged"), (json.dumps({"format": 9}), "newer"), ("[]", "not a result")]
)
def test_a_bad_result_is_a_clear_error(tmp_path, text, words):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(testbed.InputError, match=words):
        testbed.Result(tmp_path)


@pytest.mark.parametrize(
    ("release", "old"), [("6.12.48+deb13", True), ("7.0.9", True), ("7.1.0", False), ("10.0", False)]
)
def test_old_kernels_are_told_apart(release, old):
    assert requirements.kernel_is_old(release) == old
