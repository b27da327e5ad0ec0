"""The bundled cluster of 64 hosts, with one cable lost. test_bundled.py holds the healthy one to its closed form."""

import re

from testbed.paths import DATA
from tests.support.scenarios import findings


def test_one_dead_cable_holds_up_the_whole_all_reduce_until_the_routes_leave_it(run):
    text = (DATA / "topologies" / "rail-cluster.yaml").read_text()
    cable = re.search(r'link: "(.*?)"', text)[1]
    result = run("rail-cluster", {"faults": [{"link": cable, "down": True, "start": "10us"}]})
    assert len(text.splitlines()) < 30
    assert result["workloads.all-reduce.status"] == "ok"
    assert result["workloads.all-reduce.time_us"] > 1000  # `switch.reroute`
    assert cable in [port for each in findings(result, "link-down") for port in each["ports"]]
    assert result[f"ports.{cable.partition('/')[0]}.link_down_drops"] == result[f"ports.{cable}.link_down_drops"]
