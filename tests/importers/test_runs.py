"""Imported scenarios in the guest, against what their originals say."""

import pytest

from tests.importers.originals import HPCC, HTSIM, config_db


def test_hpcc_flows_end_in_its_fct_file(imported, run):
    """The flows do not meet, so each takes the time that it would alone."""
    result = run(imported("hpcc", HPCC).path)
    rows = [line.split() for line in (result.folder / "fct.txt").read_text().splitlines()]
    assert [row[:5] for row in rows] == [
        ["0b000001", "0b000201", "10000", "100", "200000"],
        ["0b000101", "0b000201", "10000", "200", "50000"],
    ]
    for row, start_ns in zip(rows, (2_000_000_000, 2_000_200_000), strict=True):
        by_hand = int(row[4]) * (1024 + 82) / 1024 * 8 / 25 + 2 * 4000
        assert int(row[5]) == pytest.approx(start_ns, abs=1000)
        assert [int(row[6]), int(row[7])] == pytest.approx([by_hand] * 2, rel=0.05)


def test_a_triggered_htsim_flow_follows_the_one_before(imported, run):
    done = imported("htsim", HTSIM)
    first, second = run(done.path).data["flows"]
    assert (first["status"], second["status"]) == ("ok", "ok")
    assert done.resolved.traffic.flows[1].start / 10**6 == pytest.approx(5 + first["fct_us"], rel=0.05)


def test_a_sonic_switch_spares_only_its_lossless_dscp(imported, run):
    """Both senders fill the queue to Ethernet8 with DSCP 10, and later with 26, which this switch does not map."""
    done = imported("sonic", {"db.json": config_db()})
    lossless = [flow | {"name": f"kept{n}", "bytes": "300KB"} for n, flow in enumerate(done.data["flows"])]
    lossy = [flow | {"name": f"lost{n}", "dscp": 26, "start": "300us"} for n, flow in enumerate(lossless)]
    result = run(done.path, {"flows": lossless + lossy, "limit": "500us", "nic.congestion_control": "none"})
    flows = result.data["flows"]
    assert [(each["status"], each["dropped_packets"]) for each in flows[:2]] == [("ok", 0)] * 2
    assert sum(each["dropped_packets"] for each in flows[2:]) > 0
    assert result["ports.tor:Ethernet0.pause_tx"] > 0
    assert result["ports.tor:Ethernet8.ecn_marked"] > 0


def test_a_sonic_switch_without_headroom_drops(imported, run):
    """The test above is its control: with the profile's own xoff, the same flows lose nothing."""
    tables = config_db()
    tables["BUFFER_PROFILE"]["pg"] |= {"xoff": "0", "size": "0"}
    done = imported("sonic", {"db.json": tables})
    flows = [flow | {"bytes": "300KB"} for flow in done.data["flows"]]
    result = run(done.path, {"flows": flows, "limit": "200us", "nic.congestion_control": "none"})
    assert result["ports.tor:Ethernet0.headroom_drops"] + result["ports.tor:Ethernet4.headroom_drops"] > 0
