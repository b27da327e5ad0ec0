"""Numbers taken from what a command prints."""

import pytest

import testbed
from testbed.experiment.measuring import printed
from testbed.results import comparison
from testbed.scenario.traffic.figures import Figure
from testbed.studies.sweep import measures

FIO = """note: a line before it
[rank 0] and another
{
  "jobs": [
    {"read": {"iops": 10.5, "percentile": {"99.000000": 40704}}, "direct": true},
    {"read": {"iops": 2, "percentile": {"99.000000": 90000}}, "size": "64"}
  ]
}
a line after it
"""
TABLE = "# size latency\n8 4.10\r\n16 4.25\r1024 1e3\n"


def taken(text, **keys):
    return printed.take(Figure.model_validate({"name": "x", **keys}), text)


def printing(text, *figures, **sections):
    command = {"name": "say", "host": "h1", "run": ["echo", text], "figures": list(figures)}
    return {"topology": {}, "commands": [command], **sections}


@pytest.mark.parametrize(
    ("text", "keys", "wanted"),
    [
        (FIO, {"json": "jobs.0.read.percentile.99.000000", "scale": 0.001}, 40.704),
        (FIO, {"json": "jobs.*.read.iops", "take": "sum"}, 12.5),
        (FIO, {"json": "jobs.1.size"}, 64),
        ('{"loss": 3}\n{"loss": 1}\n', {"json": "loss", "take": "last"}, 1),
        ('[{"mtu": 9000}]', {"json": "0.mtu"}, 9000),
        (TABLE, {"pattern": r"^16 (\S+)$"}, 4.25),
        *(
            (TABLE, {"pattern": r"^\d+ (\S+)$", "take": take}, wanted)
            for take, wanted in {"first": 4.1, "last": 1000, "min": 4.1, "max": 1000, "sum": 1008.35}.items()
        ),
        ("1 2 6", {"pattern": r"(\d)", "take": "mean"}, 3),
    ],
)
def test_a_figure_is_found(text, keys, wanted):
    assert taken(text, **keys) == wanted


@pytest.mark.parametrize(
    ("text", "keys", "why"),
    [
        (FIO, {"json": "jobs.2.read.iops"}, "finds nothing"),
        (FIO, {"json": "jobs.0.read.percentile.99"}, "finds nothing"),
        (FIO, {"json": "jobs.*.read.iops"}, "finds 2 values"),
        (FIO, {"json": "jobs.0.read"}, "not a finite number"),
        (FIO, {"json": "jobs.0.direct"}, "not a finite number"),
        (FIO[:-30], {"json": "jobs.0.read.iops"}, "cut short"),
        ("loss 1\nloss nan\n", {"pattern": r"loss (\S+)", "take": "min"}, "'nan', which is not a finite number"),
        ("1,234", {"pattern": r"(\S+)"}, "not a finite number"),
        ("1e308", {"pattern": r"(\S+)", "scale": 10}, "too large"),
    ],
)
def test_no_figure_is_made_up(text, keys, why):
    with pytest.raises(printed.NoFigureError, match=why):
        taken(text, **keys)


@pytest.mark.parametrize(
    ("figures", "why"),
    [
        ([{"name": "x"}], "one of pattern and json"),
        ([{"name": "x", "pattern": "(a)", "json": "a"}], "one of pattern and json"),
        ([{"name": "x", "pattern": "a"}], "pattern: .*one group"),
        ([{"name": "x", "pattern": "(a"}], "pattern: .*not a regular expression"),
        ([{"name": "status", "json": "a"}], "name: .*already"),
        ([{"name": "p99.9", "json": "a"}], "name: .*cannot name a figure"),
        ([{"name": "x", "json": "a"}] * 2, "two figures"),
        ([{"name": "xx", "json": "a"}], "unknown key 'x'. Did you mean 'xx'"),
    ],
)
def test_a_mistake_is_refused_before_the_run(figures, why):
    with pytest.raises(testbed.InputError, match=why):
        testbed.load(printing("", *figures, expect=[{"value": "commands.say.x", "min": 0}]))


def test_a_figure_reaches_every_tool_and_a_missing_one_fails_the_run(run, cli):
    figure = {"name": "rate", "pattern": r"rate (\S+)"}
    # It is further from the end than the 4,000 bytes that result.json keeps.
    found = run(printing("rate 12.75 " + "." * 5000, figure, expect=[{"value": "commands.say.rate", "is": 12.75}]))
    missing = run(printing("no such number", figure))
    assert found.passed
    assert missing["commands.say.status"] == "failed"
    assert "figure rate: " in missing.problems[0]
    assert comparison.compare([found, missing]).figures["say: rate"] == [12.75, None]
    assert measures.take(found.data, [])["commands.say.rate"] == 12.75
    assert testbed.load(found.folder / "scenario.yaml").to_dict()["commands"][0]["figures"][0]["name"] == "rate"
    cli("report", found.folder)
    assert "<td>12.75</td>" in (found.folder / "report.html").read_text()
