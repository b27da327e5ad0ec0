"""Hosts with several NICs. h1 and h2 have rail1 on leaf1, rail2 on leaf2, and a NIC of 25G on the front end."""

import pytest
from pytest import approx

import testbed
from testbed.results.views import VIEWS
from tests.support.scenarios import NO_DCQCN, findings, flow, tshark

JOINED = {"nics": 2, "spines": 1, "hosts_per_leaf": 2, "networks": {"front": {"rate": "25G"}}}
RAIL_ONLY = JOINED | {"spines": 0}
LINK_GBPS = 100 * 4096 / 4178
EACH_NIC = [flow("h1", "h2", "2MB", nic, nic=nic) for nic in ("rail1", "rail2", "front")]
ACROSS = flow("h1/rail1", "h2/rail2", "100KB")


def test_each_nic_has_its_own_link_device_and_counters(run):
    result = run({"topology": JOINED, "flows": EACH_NIC, "capture": ["h1:*"]})
    assert [each["goodput_gbps"] for each in result.data["flows"]] == approx(
        [LINK_GBPS, LINK_GBPS, LINK_GBPS / 4], rel=0.04
    )
    assert [result[f"hosts.h2/{nic}.rcvd_pkts"] for nic in ("rail1", "rail2", "front")] == [489] * 3
    assert (result["hosts.h2.rcvd_pkts"], result["ports.leaf1:spine1.tx_packets"]) == (3 * 489, 0)
    assert set(map(tuple, tshark(result, "infiniband", "frame.interface_name", "ip.src", "ip.dst"))) == {
        ("h1:leaf1", "10.0.0.1", "10.0.0.2"),
        ("h1:leaf2", "10.2.0.1", "10.2.0.2"),
        ("h1:front-leaf1", "10.3.0.1", "10.3.0.2"),
    }
    sent = {row["host"]: row["value"] for row in VIEWS["nic"](result.data) if row["counter"] == "tx_prio3_packets"}
    assert [sent[f"h1/{nic}"] for nic in ("rail1", "rail2", "front")] == [489] * 3


def test_a_nic_has_its_own_settings_and_faults(run):
    """Only rail2's receiver is slow, and only rail1's sender has a short window."""
    result = run(
        {
            "topology": JOINED,
            "flows": EACH_NIC,
            "nic": NO_DCQCN,
            "overrides": {"h1/rail1": {"max_in_flight": 4}},
            "faults": [{"host": "h2/rail2", "receive_rate": "40G"}],
        }
    )
    rail1, rail2, front = (each["goodput_gbps"] for each in result.data["flows"])
    assert rail1 < 30 < rail2 < 50
    assert front == approx(LINK_GBPS / 4, rel=0.04)
    assert [each["ports"][0] for each in findings(result, "slow-receiver")] == ["h2:leaf2"]


def test_cnps_come_from_and_go_to_the_right_nic(run):
    marks = [{"port": "leaf2:h2", "mark": {"psn": 9}}]
    result = run({"topology": JOINED, "flows": EACH_NIC, "faults": marks, "capture": ["h2:*"]})
    assert tshark(result, "infiniband.bth.opcode == 0x81", "ip.src", "ip.dst") == [["10.2.0.2", "10.2.0.1"]]
    assert (result["hosts.h1/rail2.rp_cnp_handled"], result["hosts.h1.rp_cnp_handled"]) == (1, 1)


def test_a_connection_across_rails_needs_a_spine(run):
    assert run({"topology": JOINED, "flows": [ACROSS]})["ports.leaf1:spine1.tx_roce_bytes"] > 100_000
    result = run({"topology": RAIL_ONLY, "flows": [ACROSS, flow("h1/rail2", "h2/front", "100KB", "b")]})
    assert all("retry counter exceeded" in each["error"] for each in result.data["flows"])
    rails, networks = findings(result, "unreachable")
    assert "No switch joins rail1 to rail2" in rails["text"]
    assert "do not lead from back to front" in networks["text"]


@pytest.mark.parametrize("ip", [4, 6])
def test_packets_for_another_rail_leave_by_their_own_nic(run, ip):
    pairs = [("h1/rail1", "h2/rail2"), ("h1/rail2", "h2/rail1"), ("h1/rail1", "h1/rail2")]
    flows = [flow(*pair, "40KB", f"f{number}") for number, pair in enumerate(pairs)]
    result = run({"topology": JOINED | {"ip": ip}, "flows": flows})
    assert result.problems == []
    assert [result[f"ports.leaf{leaf}:spine1.tx_roce_bytes"] // 40_000 for leaf in (1, 2)] == [2, 1]


def test_one_rail_needs_a_spine_between_its_leaves(run):
    result = run({"topology": RAIL_ONLY | {"leaves": 4, "hosts_per_leaf": 1}, "flows": [flow("h1", "h2", "10KB")]})
    (unreachable,) = findings(result, "unreachable")
    assert "from h1/rail1 to h2/rail1. Both are on rail1" in unreachable["text"]


def test_roce_v1_fails_across_a_spine_for_its_own_reason(run):
    result = run({"topology": JOINED, "nic": NO_DCQCN | {"roce": "v1"}, "flows": [ACROSS]})
    assert (len(findings(result, "no-route")), findings(result, "unreachable")) == (1, [])


def test_rdma_cm_across_rails_fails_with_a_finding(run):
    result = run({"topology": RAIL_ONLY, "workloads": [{"kind": "rping", "from": "h1/rail1", "to": "h2/rail2"}]})
    assert result["workloads.rping.status"] != "ok"
    assert [each["ports"] for each in findings(result, "unreachable")] == [["h1:leaf1"]]


@pytest.mark.parametrize("ip", [4, 6])
def test_unmodified_programs_use_the_nic_that_they_are_given(run, ip):
    pair = {"from": "h1", "to": "h2", "nic": "rail2", "iterations": 5}
    scenario = {
        "topology": JOINED | {"ip": ip},
        "flows": [
            flow("h1", "h2", "100KB", "tcp", nic="rail2", program="iperf3"),
            flow("h1", "h2", "100KB", nic="rail2", program="ib_write_bw"),
        ],
        "workloads": [
            pair | {"kind": "perftest", "test": "ib_write_bw", "rdma_cm": True},
            pair | {"kind": "perftest", "test": "ib_read_bw"},
            pair | {"kind": "rping"},
            pair | {"kind": "pingpong"},
        ],
        "commands": [
            {"name": "look", "host": "h1/rail2", "run": "ibv_devices; with-nic front env; echo $TESTBED_DEVICE"}
        ],
    }
    result = run(scenario)
    assert result.problems == []
    assert {port for port, counters in result.data["ports"].items() if counters["tx_packets"]} == {
        *("h1:leaf2", "leaf2:h2", "h2:leaf2", "leaf2:h1")
    }
    printed = result["commands.look.stdout"].split()
    assert [word for word in printed if word.startswith("rxe_")] == [
        f"rxe_h1.{nic}" for nic in ("rail1", "rail2", "front", "rail2")
    ]
    assert "TESTBED_DEVICE=rxe_h1.front" in printed


def test_a_live_fabric_takes_nics_by_name(tmp_path):
    with testbed.Fabric({"topology": JOINED}, tmp_path / "live", engine="guest") as fabric:
        assert fabric.exec("h1/front", "echo $TESTBED_ADDRESS").stdout == "10.3.0.1\n"
        fabric.inject(link="h1:leaf1", down=True)
        assert fabric.run(flows=EACH_NIC[:2], check=False)["flows.*.status"] == ["failed", "ok"]


def test_without_its_own_network_the_front_end_is_a_short_cut(run):
    result = run("front-end-network", {"topology.networks": {}})
    assert result["ports.stripe1:spine.tx_roce_bytes"] == 0
    assert result["ports.gpu1:front.tx_roce_bytes"] > 1_000_000


def test_mpi_ranks_use_the_nics_that_they_are_given(run):
    """Two ranks on each host, each on its own rail, and each must send its 1 MB three times."""
    hosts = ["h1-h2/rail1", "h1-h2/rail2"]
    result = run("mpi-all-reduce", {"topology": JOINED, "workloads.0.hosts": hosts, "expect": []})
    assert "4 ranks: the sum is right" in result["commands.mpi:mpirun.stdout"]
    assert min(result[f"ports.h{host}:leaf{leaf}.tx_roce_bytes"] for host in (1, 2) for leaf in (1, 2)) >= 3_000_000
    assert result["ports.h1:front-leaf1.tx_packets"] == 0
