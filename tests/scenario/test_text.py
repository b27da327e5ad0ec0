"""Text reaches the kit as it was typed, and whatever the kit writes reads back equal."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import testbed
from testbed.results import expect
from testbed.scenario import yaml_source
from testbed.scenario.loading import resolved

SCRIPT = (
    '#!/bin/sh\n#include <x.h>\n  # indented\ncut -d"\t"  -f1\n\techo \u201cDon\u2019t\u201d\xa0\n# the last line\n'
)
YAML_SIGNS = some.text("?:-#,[]{}&*!|>'\"%@` \t\r\n\\<=~01e.+_xTRUE\x85\u2028\ufeff\xa0\u2019", min_size=1, max_size=8)
TEXT = YAML_SIGNS | some.text(some.characters(codec="utf-8", exclude_characters="\0"), min_size=1)


def load(tmp_path, text, **options):
    (tmp_path / "lab.yaml").write_text(text, encoding="utf-8")
    return testbed.load(tmp_path / "lab.yaml", **options)


def test_blocks_and_quotes_keep_every_character(tmp_path):
    block = "".join(f"      {line}\n" for line in SCRIPT.split("\n")[:-1])
    data = load(
        tmp_path,
        f"topology: {{}}\ndescription: 'Bob\u2019s incast'\nsetup:\n  build: |\n{block}commands:\n"
        f'  - {{host: h1, run: [echo, "Don\u2019t", 1.10, 2.5, 007, 1e3], name: 1.10, ready: {{output: 2.50}}}}\n'
        f"  - host: h1\n    run: |\n{block}",
    ).to_dict()
    first, second = data["commands"]
    assert (data["description"], data["setup"]["build"], second["run"]) == ("Bob\u2019s incast", SCRIPT, SCRIPT)
    assert first["run"] == ["echo", "Don\u2019t", "1.10", "2.5", "007", "1e3"]
    assert (first["name"], first["ready"]["output"]) == ("1.10", "2.50")


def test_a_number_is_still_one_where_a_number_is_wanted(tmp_path):
    text = """
    topology: {}
    faults: [{port: "h1:leaf1", loss: 0.010, end: never}]
    expect: [{value: duration_us, is: 2.50, max: 1e3}]
    """
    document = resolved(load(tmp_path, text)).document
    assert (document.faults[0].loss, document.faults[0].end) == (0.01, None)
    assert [expect.evaluate({"duration_us": time}, document.expect[0])["ok"] for time in (2.5, 2.6)] == [True, False]


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(TEXT, TEXT, some.dictionaries(TEXT, TEXT, max_size=2))
def test_a_scenario_that_we_write_reads_back_equal(text, other, mapping):
    command = {"host": "h1", "run": [text, other], "input": other, "env": {"A": text}, "ready": {"output": text}}
    written = {"topology": {"leaves": 1}, "description": text, "setup": {"build": other}, "commands": [command]}
    spelled = testbed.load(written | {"expect": [{"value": "seed", "has": other, "is": mapping}]}).to_dict()
    assert (spelled["description"], spelled["commands"][0]["run"]) == (text, [text, other])
    assert testbed.load(yaml_source.parse(yaml_source.dump(spelled).encode(), "stored").data).to_dict() == spelled


def test_the_resolved_scenario_names_files_that_exist(cli, tmp_path):
    (tmp_path / "copy.yaml").write_text(cli("validate", "own-ebpf", "--resolved"))
    assert "is valid" in cli("validate", "copy.yaml")


def test_overrides_are_stored_as_their_differences():
    overrides = {
        "leaf1": {"pfc": {"xoff": "50KB"}},
        "leaf1:h1": {"ecn": False, "dscp_map": {"26": 4}},
        "h2": {"dcqcn": "paper", "pfc": False},
    }
    scenario = testbed.load({"topology": {}, "overrides": overrides})
    spelled = scenario.to_dict()
    assert spelled["overrides"]["leaf1:h1"] == {"ecn": False, "dscp_map": {26: 4}}
    ours, again = (resolved(each).devices.ports for each in (scenario, testbed.load(spelled)))
    assert {name: port.model_dump() for name, port in again.items()} == {n: p.model_dump() for n, p in ours.items()}


def test_what_could_not_be_read_back_is_not_written():
    with pytest.raises(testbed.InputError, match="8 MiB"):
        yaml_source.dump(["\1" * 2**20] * 2)


def test_format_1_keeps_its_meaning():
    written = {"topology": {}, "switch": {"flowlet_gap": "9us"}, "overrides": {"h2": {"retries": 3}}}
    with pytest.raises(testbed.InputError, match="no effect"):
        testbed.load(written)
    spelled = testbed.load(written | {"format": 1}).to_dict()
    assert (spelled["format"], spelled["nic"]["retries"], spelled["overrides"]) == (
        2,
        "forever",
        {"h2": {"retries": 3}},
    )
    assert testbed.load(spelled).to_dict() == spelled
    assert testbed.load({"topology": {}}).to_dict()["nic"]["retries"] == 7


def test_a_scenario_can_be_its_own_control():
    tuned, off = {"topology": {}, "nic": {"dcqcn": "paper"}}, {"nic.congestion_control": "none"}
    spelled = testbed.load(tuned, changes=off).to_dict()
    assert testbed.load(spelled).to_dict() == spelled
    with pytest.raises(testbed.InputError, match="no effect"):
        testbed.load({"topology": {}}, changes=off | {"nic.dcqcn.g": "1/16"})
    assert testbed.load(tuned | {"overrides": {"h1": {"congestion_control": "none"}}}).to_dict()["nic"]["dcqcn"]["g"]
