"""`testbed new`, the schema, the page of keys, and completion."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

import testbed
from testbed.scenario.loading import bundled, resolved
from testbed.scenario.reference import schema
from testbed.scenario.spelling import spelled_out
from tests.importers.originals import HPCC, HTSIM, config_db
from tests.support.scenarios import TESTBED

SCHEMA = Draft7Validator(schema.build())


def complaints(data):
    return [error.message for error in SCHEMA.iter_errors(json.loads(json.dumps(data)))]


def test_the_page_of_keys_is_current(cli):
    page = (Path(__file__).parents[2] / "docs" / "keys.md").read_text(encoding="utf-8")
    assert page == cli("schema", "--markdown"), "run: testbed schema --markdown > docs/keys.md"
    assert "|  |\n" not in page, "each field needs a description under it"


def test_the_page_of_counters_is_current(cli):
    page = (Path(__file__).parents[2] / "docs" / "counters.md").read_text(encoding="utf-8")
    assert page == cli("schema", "--counters"), "run: testbed schema --counters > docs/counters.md"


def test_the_schema_takes_what_the_kit_writes(cli, tmp_path):
    Draft7Validator.check_schema(SCHEMA.schema)
    for name, path in bundled().items():
        assert complaints(YAML(typ="safe").load(path)) == [], name
    for name in ("drop-one-packet", "deadlock-ring"):
        assert complaints(testbed.load(name).to_dict()) == [], name
    for kind, files in (("hpcc", HPCC), ("htsim", HTSIM), ("sonic", {"db.json": config_db()})):
        for name, text in files.items():
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        cli("import", kind, *files, "-o", f"{kind}.yaml")
        assert complaints(YAML(typ="safe").load(tmp_path / f"{kind}.yaml")) == [], kind


@pytest.mark.parametrize(
    "wrong",
    [
        {"switch": {"bufer": "1MB"}},
        {"switch": {"routing": "spay"}},
        {"switch": {"classes": {"9": {}}}},
        {"nic": {"dcqcn": {"gee": 1}}},
        {"topology": {"mtu": 1500}},
        {"flows": [{"from": "h1", "to": "h2"}]},
        {"flows": [{"from": "h1", "to": "h2", "bytes": 1, "dscp": 64}]},
        {"workloads": [{"kind": "incast", "to": "h1", "bytes": 1, "shift": 1}]},
    ],
)
def test_the_schema_and_the_kit_refuse_alike(wrong):
    assert complaints({"topology": {}} | wrong)
    with pytest.raises(testbed.InputError):
        testbed.load({"topology": {}} | wrong)


def test_new_brings_the_files_that_a_scenario_names(cli, tmp_path):
    name = next(name for name, path in bundled().items() if "every-100th.c" in path.read_text())
    cli("new", name, "-o", "lab/mine.yaml")
    assert {path.name for path in (tmp_path / "lab").iterdir()} == {
        "mine.yaml",
        "every-100th.c",
        "scenario.schema.json",
    }
    copy, original = (spelled_out(resolved(testbed.load(each)), for_copy=True) for each in ("lab/mine.yaml", name))
    assert copy == original
    assert (tmp_path / "lab" / "scenario.schema.json").read_text() == cli("schema")


def test_new_replaces_nothing(cli, tmp_path):
    (tmp_path / "one-flow.yaml").write_text("mine")
    for arguments, words in (([], "exists"), (["incast-pfx"], "Did you mean 'incast-pfc'")):
        with pytest.raises(testbed.InputError, match=words):
            cli("new", *arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("testbed run one-f", {"one-flow", "one-file.yaml"}),
        ("testbed run one-flow --set switch.ecn.k", {"switch.ecn.kmin", "switch.ecn.kmax"}),
    ],
)
def test_bash_completes(tmp_path, line, offers):
    (tmp_path / "one-file.yaml").touch()
    script = """
        eval "$(_TESTBED_COMPLETE=source_bash testbed)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _testbed_completion testbed
        echo "${COMPREPLY[@]}"
    """
    environment = os.environ | {"PATH": f"{Path(TESTBED).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script, "bash", *line.split()], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert set(done.stdout.split()) == offers
