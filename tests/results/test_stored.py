"""Reading stored runs: those of the first release, damaged ones, and two side by side."""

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


def test_the_first_release_opens_whole(run, tmp_path):
    old = testbed.Result(released_copy(tmp_path))
    assert old.passed
    for topic in views.VIEWS:
        assert command("show", topic, old.folder).returncode == 0, topic
    assert [len(old.frame(table)) for table in ("flows", "ports", "series/psn")] == [2, 6, 0]
    again = run(old.folder / "scenario.yaml")
    assert again.passed
    assert again["flows.a.fct_us"] == approx(old["flows.a.fct_us"], rel=0.05)
    assert command("show", "routes", old.folder).stdout == command("show", "routes", again.folder).stdout
    for section in ("ports", "queues", "hosts"):
        assert set(old.frame(section)) <= set(again.frame(section))
    for series in ("series/ports", "series/flows"):
        assert list(again.frame(series))[: old.frame(series).shape[1]] == list(old.frame(series))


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
