"""`testbed cli` on both engines, and Mininet topologies on a native host that has no QEMU."""

import json
import os
import pty
import re
import select

import pytest

from testbed.results.views import VIEWS
from tests.experiment.test_live_commands import Lab
from tests.support.machine import debian_machine

TESTBED = "python3 -m testbed"
SESSION = """
net
h4 ib_write_bw -F -n 5 &
h1 ib_write_bw -F -n 5 h4
link leaf1 spine1 down
links
source pings.cli
link spine1 leaf1 up
h1 ping -c1 h4
dpctl dump-flows
leaf1 ifconfig
exit
h1 echo too late
"""
PINGS = "# over the dead link, and beside it\r\npy net.ping([h1, h2, h4])\r\n"
# In one process, as each takes ten seconds to start there.
TOPOLOGIES = """
import os, testbed
from mininet.topolib import TreeTopo
from typer.testing import CliRunner
from testbed.cli.main import app

def invoke(line):
    return CliRunner().invoke(app, line, catch_exceptions=False).output

os.chdir("/tmp")
answer = {}
try:
    testbed.load({"topology": {"mininet": "mine.py"}})
except testbed.MachineError as error:
    answer = {"refusal": error.exit_status, "ran": [os.path.exists("ran")]}
invoke("import mininet mine.py -o mine.yaml")
answer["ran"].append(os.path.exists("ran"))
answer["hosts"] = len(testbed.load("mine.yaml").to_dict()["topology"]["hosts"])
topo = TreeTopo(2, 2, lopts={"bw": 1000})
graphs = [testbed.load(each).to_dict()["topology"] for each in (topo, {"topology": topo})]
answer["rates"] = [[link["rate"] for link in graph["links"]] for graph in graphs]
"""


def check_session(printed, faults):
    assert "leaf1 leaf1-eth1:h1-eth0 leaf1-eth2:h2-eth0 leaf1-eth3:h3-eth0 leaf1-eth4:spine1-eth1\n" in printed
    assert re.search(r"^ 65536 +5 +\d", printed, re.M), printed
    assert re.findall(r"(\S+) \(DOWN DOWN\)", printed) == ["leaf1-eth4<->spine1-eth1"]
    assert "h1 -> h2 X \nh2 -> h1 X \nh4 -> X X \n" in printed
    assert "1 packets transmitted, 1 received" in printed
    assert "no OpenFlow" in printed and "runs no commands" in printed and "too late" not in printed
    ((kind, place, end),) = ((fault["kind"], fault["at"], fault["end_us"]) for fault in faults)
    assert (kind, place, end is not None) == ("down", "leaf1:spine1", True)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    made = Lab(f"mininet-{os.getpid()}", tmp_path_factory.mktemp("prompt") / "run")
    yield made.up()
    made("down")


def test_from_a_pipe(lab, tmp_path):
    (tmp_path / "pings.cli").write_text(PINGS)
    done = lab("cli", input=SESSION, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    check_session(done.stdout, lab.shown("faults"))
    assert json.loads(lab("status", "--json").stdout), "the fabric stays up"


def test_parallel_cables_and_several_nics(tmp_path):
    (tmp_path / "rails.yaml").write_text("topology: {nics: 2, hosts_per_leaf: 2, cables: 2}")
    lab = Lab(f"mininet-rails-{os.getpid()}", tmp_path / "run")
    assert lab("up", tmp_path / "rails.yaml", "-o", lab.folder, input="").returncode == 0
    try:
        printed = lab("cli", input="py h2.IP('h2-eth1')\npingall\nlink leaf2 spine1 down\nlinks\n").stdout
        assert "10.2.0.2" in printed and "0% dropped" in printed
        assert len(re.findall(r"leaf2-\S+ \(DOWN DOWN\)", printed)) == 2
        assert [fault["at"] for fault in lab.shown("faults")] == ["leaf2:spine1/1", "leaf2:spine1/2"]
        assert lab("exec", "h1/rail2", "--", "printenv", "TESTBED_DEVICE").stdout == "rxe_h1.rail2\n"
        for topic in VIEWS:
            assert lab("show", topic).returncode == 0, topic
    finally:
        lab("down")


def test_ctrl_c_on_a_terminal_ends_only_the_command(lab):
    ours, theirs = pty.openpty()

    def answer(typed, awaited):
        os.write(ours, typed)
        seen = b""
        while awaited not in seen:
            assert select.select([ours], [], [], 120)[0], seen
            seen += os.read(ours, 4096)
        return seen

    with lab.background("cli", stdin=theirs, stdout=theirs) as prompt:
        try:
            answer(b"", b"mininet> ")
            answer(b"h1 ping h2\r", b"from 10.0.0.2")
            assert b"packet loss" in answer(b"\3", b"mininet> ")
            answer(b"h1 echo go | tr go GO; head -1 | tr a-z A-Z\r", b"GO\r")
            assert b"PASTED" in answer(b"pasted\r", b"mininet> ")
            answer(b"\3", b"Interrupt")
            os.write(ours, b"exit\r")
            assert prompt.wait(60) == 0
        finally:
            prompt.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.xdist_group("native")
def test_on_a_native_host_without_qemu(tmp_path):
    with debian_machine(tmp_path / "console.log", real_time_cpus=2) as host:
        host.check("cat >mine.py", "from mininet.topo import *\nopen('ran', 'w')\ntopos = {'mine': LinearTopo}")
        assert host.python(TOPOLOGIES) == {"refusal": 3, "ran": [False, True], "hosts": 2, "rates": [["1G"] * 6] * 2}

        host.check("cat >pings.cli", PINGS)
        host.check(f"{TESTBED} up one-flow --set slowdown=256 --set switch.reroute=0")
        printed = host.check(f"{TESTBED} cli", SESSION)
        faults = host.python("answer = invoke('show faults --json'); invoke('down')")
        check_session(printed, json.loads(faults))
