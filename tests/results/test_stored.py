"""Reading stored runs: those of earlier releases, damaged ones, and two side by side."""

import csv
import json
import shutil

import pytest
from pytest import approx

import testbed
from testbed.results import spreadsheet, tables, views
from tests.support.scenarios import command, fabric, flow, released_copy


def edit(path, change):
    path.write_text(change(path.read_text()))


@pytest.mark.parametrize("name", ["format-1", "9e9ab11-flows", "9e9ab11-programs"])
def test_released_runs_open_whole_and_stay_unchanged(cli, tmp_path, name):
    folder = released_copy(tmp_path, name)
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    old, written = testbed.Result(folder), json.loads((folder / "result.json").read_text())
    assert old.passed
    assert [old.data[key] for key in written if key != "queues"] == [written[key] for key in written if key != "queues"]
    for topic in views.VIEWS:
        cli("show", topic, folder)
    for table in (*tables.TABLES, *tables.SERIES):
        old.frame(table)
    ports = old.frame("series/ports")
    assert (ports.tx_gbps * ports.interval_us).sum() * 125 == approx(old["ports.*.tx_bytes"], rel=0.01)
    cli("report", folder, "-o", "report.html")
    cli("export", folder, "-o", "csv")
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == files


def test_what_an_earlier_release_did_not_record_is_not_made_up(tmp_path):
    old = testbed.Result(released_copy(tmp_path))
    assert old.frame("series/ports").held_bytes.isna().all()
    assert old.frame("queues").storm_tx_drops.isna().all()
    assert (len(old.frame("series/psn")), old.data["pools"]) == (0, {})


def test_a_released_scenario_runs_again(run, tmp_path):
    old = testbed.Result(released_copy(tmp_path))
    again = run(old.folder / "scenario.yaml")
    assert again.passed
    assert again["flows.a.fct_us"] == approx(old["flows.a.fct_us"], rel=0.05)
    assert command("show", "routes", old.folder).stdout == command("show", "routes", again.folder).stdout
    for section in ("ports", "queues", "hosts"):
        assert set(old.frame(section)) <= set(again.frame(section))
    assert list(again.frame("series/ports")) == list(old.frame("series/ports"))


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("result.json", lambda text: text[:900], "result.json is damaged or cut short"),
        ("result.json", lambda text: text.replace('"format": 1', '"format": 9'), "format 9, from a newer testbed"),
        ("result.json", lambda text: text.replace('"pause_tx"', '"x"'), "is damaged: 'pause_tx' is missing"),
        ("result.json", None, "The folder is incomplete"),
        ("scenario.yaml", None, "scenario.yaml is missing"),
        ("scenario.yaml", lambda text: text[: text.index("switch:")], "scenario.yaml is cut short"),
        ("series/flows.csv", None, "flows.csv is missing"),
        (
            "series/ports.csv",
            lambda text: "\n".join(text.splitlines()[:9]) + "\n",
            "ports.csv is cut short: it has 9 of",
        ),
        ("series/ports.csv", lambda text: text.replace("leaf1:h1,", "leaf1:h1,x", 1), "ports.csv:"),
    ],
)
def test_damage_is_named(run, tmp_path, file, change, said):
    whole = run("drop-one-packet").folder
    folder = shutil.copytree(whole, tmp_path / "copy")
    report = (folder / "report.html").read_bytes()
    edit(folder / file, change) if change else (folder / file).unlink()
    for words in (["report", folder], ["compare", whole, folder]):
        done = command(*words, cwd=tmp_path)
        assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
    assert (folder / "report.html").read_bytes() == report


def test_compare_names_what_differs(run, tmp_path):
    lossy, lossless = run("incast-lossy"), run("incast-pfc")
    compared = json.loads(command("compare", lossy.folder, lossless.folder, "--json").stdout)
    assert compared["settings"]["switch.pfc"][0] is False
    assert not [key for key in compared["settings"] if key.startswith(("topology", "flows", "expect"))]
    assert compared["figures"]["buffer drops"] == [lossy["ports.*.buffer_drops"], 0]
    assert compared["flows"]["a"] == [lossy["flows.a.fct_us"], lossless["flows.a.fct_us"]]
    assert "No setting differs" in command("compare", lossy.folder, lossy.folder, cwd=tmp_path).stdout
    (page,) = tmp_path.glob("runs/compare-*.html")
    assert command("compare", lossy.folder, lossless.folder, "-o", page).returncode == 2
    assert command("compare", lossy.folder).returncode == 2


def test_pandas_and_csv_hold_the_result(run, tmp_path):
    result = run("incast-pfc")
    assert result.frame("queues").pause_tx.sum() == result["ports.*.pause_tx"] > 0
    series = result.frame("series/ports").query("port == 'leaf2:h4'")
    assert (series.tx_gbps * series.interval_us).sum() * 125 == approx(result["ports.leaf2:h4.tx_bytes"], rel=1e-4)
    with pytest.raises(testbed.InputError, match="Did you mean"):
        result.frame("flow")
    assert command("export", result.folder, "-o", tmp_path).returncode == 0
    with (tmp_path / "flows.csv").open(newline="") as file:
        assert [float(row["fct_us"]) for row in csv.DictReader(file)] == list(result.frame("flows").fct_us)
    assert command("export", result.folder, "-o", tmp_path).returncode == 2


def test_cells_stay_text(run, tmp_path):
    assert [spreadsheet.as_text(cell) for cell in ("=1+1", " @x", "-2+3", -2, "a=b")] == [
        "'=1+1",
        "' @x",
        "'-2+3",
        -2,
        "a=b",
    ]
    result = run(fabric(flow(size="100KB", name="NA"), commands=[{"host": "h1", "run": "echo =cmd"}]))
    assert set(result.frame("series/flows").flow) == {"NA"}
    tables.export(result.data, result.folder, tmp_path)
    with (tmp_path / "commands.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["stdout"] == "'=cmd\n"


@pytest.mark.parametrize(
    "words",
    [
        "export {run} -o {run}/series",
        "export {run} -o link --force",
        "report {run} -o {run}/result.json --force",
        "report {run} -o link/ports.csv --force",
        "report {run} -o . --force",
        "compare {run} {run} -o {run}/scenario.yaml --force",
        "run {run}/scenario.yaml -o {run} --force",
        "run one-flow -o {run}/series/inner",
    ],
)
def test_no_command_writes_over_its_input(cli, tmp_path, words):
    folder = released_copy(tmp_path)
    (tmp_path / "link").symlink_to(folder / "series")
    files = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    with pytest.raises(testbed.InputError) as refusal:
        cli(*words.format(run=folder).split())
    assert "--force" not in str(refusal.value)
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == files
