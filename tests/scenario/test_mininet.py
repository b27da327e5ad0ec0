"""Topologies written for Mininet. Debian's own Mininet builds each of them, in the guest."""

import json
import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

import testbed
from testbed.engines.mininet import reader
from testbed.labs import lab as labs
from testbed.labs import tasks
from testbed.scenario.loading import resolved
from testbed.scenario.mininet.translation import translate
from testbed.studies.sweep import job as jobs
from tests.support.machine import CHECKOUT
from tests.support.scenarios import released_copy

pytestmark = pytest.mark.xdist_group("mininet")  # they share the topologies that a guest has read
PAGE = (CHECKOUT / "docs" / "mininet.md").read_text()
UNTHROTTLED = {"nic.congestion_control": "none"}  # so that the slow link is never idle
LINEAR = "from mininet.topo import LinearTopo\nt = LinearTopo()\ntopos = {'a': lambda: t}\n"
OPTIONS = """
from mininet.link import TCLink
from mininet.node import CPULimitedHost
from mininet.topo import Topo

class Mine(Topo):
    def __init__(self):
        Topo.__init__(self, lopts={"bw": 2.5, "delay": 7})
        self.addSwitch("s1", dpid="7")
        self.addLink(self.addHost("h10", ip="10.9.9.9"), "s1")
        self.addLink(self.addHost("h2", cls=CPULimitedHost), "s1", loss=1.5, jitter="1ms", cls=TCLink, port2=9)

print("this is no part of the reply")
topos = {"mine": lambda: Mine()}
controllers = {}
if __name__ == "__main__":
    raise SystemExit("mn does not run this")
"""


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_guest(monkeypatch):
    return lambda: monkeypatch.setattr(reader, "_run_in_guest", lambda *_: pytest.fail("the file was run"))


def load(code, **topology):
    Path("mine.py").write_text(code)
    return testbed.load({"topology": {"mininet": "mine.py", **topology}})


def test_the_example_runs_and_its_folder_and_sweeps_need_no_code(no_guest):
    for language, name in (("py", "dumbbell.py"), ("yml", "dumbbell.yaml")):
        Path(name).write_text(re.search(rf"```{language}\n(.*?)```", PAGE, re.S)[1])
    result = testbed.run(testbed.load("dumbbell.yaml", changes=UNTHROTTLED), "run", engine="guest")
    # 245 packets, each with 82 bytes around it, through 10G; and 7 us of cable each way.
    assert result["duration_us"] == approx((1e6 + 245 * 82) * 8 / 10e3 + 14, rel=0.01)
    no_guest()
    scenario = testbed.load("dumbbell.yaml", changes=UNTHROTTLED)  # from the cache
    assert scenario.warnings == []
    Path("dumbbell.py").unlink()
    assert testbed.load("run/scenario.yaml").to_dict() == scenario.to_dict()
    assert jobs.attempt(jobs.pack(scenario, "guest", Path.read_bytes), Path("again").absolute(), lambda: False) is None
    assert testbed.Result("again")["duration_us"] == result["duration_us"]


def test_megabits_and_milliseconds_get_a_timeout_that_suits_them():
    code = LINEAR.replace("LinearTopo()", "LinearTopo(lopts={'bw': 10, 'delay': '5ms'})")
    assert load(code).to_dict()["nic"]["timeout"] == "960ms"
    assert (
        testbed.load({"topology": {"mininet": "mine.py"}, "nic": {"timeout": "2ms"}}).to_dict()["nic"]["timeout"]
        == "2ms"
    )


def test_opening_a_run_never_runs_a_topo(cli, tmp_path, no_guest):
    no_guest()
    folder = released_copy(tmp_path)
    (folder / "mine.py").write_text(LINEAR)
    (folder / "scenario.yaml").write_text("topology: {mininet: mine.py}")
    with pytest.raises(testbed.InputError, match="a stored run holds its graph"):
        cli("report", folder)


@pytest.mark.parametrize(
    ("topo", "hosts", "switches", "links"),
    [("single,3", 3, 1, 3), ("linear,3,n=2", 6, 3, 8), ("tree,depth=2,fanout=3", 9, 4, 12), ("torus,3,4", 12, 12, 36)],
)
def test_mininets_own_topologies(cli, topo, hosts, switches, links):
    graph = testbed.load({"topology": {"topo": topo}}).to_dict()["topology"]
    assert [len(graph[key]) for key in ("hosts", "switches", "links")] == [hosts, switches, links]
    cli("import", "mininet", "--topo", topo, "-o", "imported.yaml")
    assert testbed.load("imported.yaml").to_dict()["topology"] == graph


def test_two_links_between_a_pair_are_parallel_cables():
    scenario = load(LINEAR + "t.addLink('s1', 's2', bw=10, loss=1)")
    ports = resolved(scenario).graph.ports_named("s1:s2")
    assert [(port.name, port.rate) for port in ports] == [("s1:s2/1", 100e9), ("s1:s2/2", 10e6)]
    assert [fault["link"] for fault in scenario.to_dict()["faults"]] == ["s1:s2/2"]


def test_options_are_carried_over_or_named(cli):
    scenario = load(OPTIONS, rate="40G")
    spelled = scenario.to_dict()
    assert spelled["topology"]["hosts"] == ["h2", "h10"]
    assert spelled["topology"]["links"] == [
        {"between": ["h10", "s1"], "rate": "2500K", "delay": "7us"},
        {"between": ["h2", "s1"], "rate": "40G", "delay": "1us"},  # any option of its own displaces all of `lopts`
    ]
    assert [(fault["link"], fault["loss"]) for fault in spelled["faults"]] == [("h2:s1", "1.5%")]
    left_out = [
        *("cls=mininet.node.CPULimitedHost of h2", "ip of h10", "dpid of s1", "jitter of h2:s1"),
        *("port numbers of s1", "the file's `controllers`"),
    ]
    assert scenario.warnings == [f"not carried over from Mininet: {each}" for each in left_out]
    report = cli("import", "mininet", "mine.py", "-o", "imported.yaml")
    assert [each for each in left_out if each not in report] == []
    assert testbed.load("imported.yaml").to_dict()["faults"] == spelled["faults"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def build():\n    return 1 / 0\ntopos = {'a': build}", "mine.py:2: ZeroDivisionError"),
        ("\nprint 'old'", "mine.py:2: SyntaxError"),
        ("\n\nwhile True: pass", "mine.py:3: it was still running after 2 s"),
        ("import os\nos._exit(0)", "mine.py: it ended Python"),
        ("topos = {'b': dict}", "mine.py: there is no topo 'a'. Choose from b, minimal"),
        (LINEAR + "t.addHost('h3')", "no link leads to h3"),
        ("", "mine.py: it defines no `topos`"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_cause(monkeypatch, code, message):
    if "while" in code:
        monkeypatch.setattr(reader, "PATIENCE_S", 2)
    with pytest.raises(testbed.InputError, match=f"topology.mininet: {message}"):
        load(code, topo="a")


def test_the_file_does_not_run_on_this_machine(tmp_path):
    with pytest.raises(testbed.InputError, match=r"mine\.py:1: FileNotFoundError.*given only this one file"):
        load(f"open({str(tmp_path / 'mark')!r}, 'w')")
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("topology", "message"),
    [
        ({"topo": "single", "leaves": 2}, "topology.leaves: the Topo in `topo` gives all"),
        ({"mininet": "absent.py"}, "topology.mininet: absent.py: No such file"),
        ({"topo": ["tree", 2]}, "topology.topo: it must be text"),
    ],
)
def test_bad_keys_are_refused_before_anything_runs(no_guest, topology, message):
    no_guest()
    with pytest.raises(testbed.InputError, match=message):
        testbed.load({"topology": topology})


@pytest.mark.parametrize(
    ("near", "far", "message"),
    [
        ({"bw": 0.5}, {"bw": 0.5}, "bw=0.5: 0.5M is out of range"),
        ({"bw": "10m"}, {"bw": "10m"}, "bw='10m': it must be a plain number, in Mb/s"),
        ({"delay": "50ms"}, {"delay": "50ms"}, "delay='50ms': 50ms is out of range"),
        ({"loss": 1}, {}, "loss=1: its other end has loss=None"),
    ],
)
def test_a_link_that_cannot_be_made_is_refused(near, far, message):
    link = {"nodes": ["h1", "h2"], "ports": [0, 0], "options": [near, far]}
    with pytest.raises(ValueError, match=f"the link h1:h2 has {message}"):
        translate({"hosts": {"h1": {}, "h2": {}}, "switches": {}, "links": [link], "unused_names": []})


def test_a_students_file_is_refused(no_guest):
    no_guest()
    lab = labs.named("04", None)
    task, work = lab.definition.tasks[0], shutil.copytree(lab.starter, Path("work"))
    (work / "mine.py").write_text(OPTIONS)
    (work / task.scenario).write_text(json.dumps({"topology": {"mininet": "mine.py"}}))
    verdict = tasks.check(lab, task, work, lambda _: pytest.fail("it was run"))
    assert "topology.mininet: a Mininet topology is code, which is not run here" in str(verdict.points)
