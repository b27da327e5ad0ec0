"""`testbed show`, the series and captures, each against another account of the same packets."""

import json

from pytest import approx

import testbed
from testbed.scenario.counters import SECTIONS
from tests.support.scenarios import command, tshark, two_to_one


def shown(topic, result):
    return json.loads(command("show", topic, result.folder, "--json").stdout)


def printed(topic, result):
    return [line.split() for line in command("show", topic, result.folder).stdout.splitlines()]


def test_pauses_and_cnps_match_a_capture(tmp_path):
    switch = {"pfc": {"xoff": "30KB"}, "ecn": {"kmin": "10KB", "kmax": "50KB"}}
    (tmp_path / "s.yaml").write_text(json.dumps(two_to_one("500KB", switch=switch, nic={})))
    done = command("run", "s.yaml", "-o", "run", "--capture", "*:h5", "--capture", "h5:leaf2", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = testbed.Result(tmp_path / "run")
    pauses, cnps = (
        len(tshark(result, each)) for each in ("macc.cbfc.pause_time.c3 > 0", "infiniband.bth.opcode == 0x81")
    )
    nic = {row["counter"]: row["value"] for row in shown("nic", result) if row["host"] == "h5"}
    assert (nic["rx_prio3_pause"], nic["rp_cnp_handled"], nic["tx_prio3_pause"]) == (pauses, cnps, 0)
    assert pauses and cnps
    assert ["Port", "Rx", *(f"PFC{n}" for n in range(8))] in printed("pfc", result)
    assert ["h5:leaf2", "0", "0", "0", str(pauses), "0", "0", "0", "0"] in printed("pfc", result)

    sent = tshark(result, 'frame.interface_name == "h5:leaf2"', "frame.time_epoch", "infiniband.bth.psn")
    arrivals = {(int(psn) - int(sent[0][1])) % 2**24: float(time) * 1e6 for time, psn in sent}
    points = result.frame("series/psn").query("flow == 'a'")
    assert points.psn.max() == max(arrivals)
    for time, psn in zip(points.time_us[:-1], points.psn[:-1], strict=True):
        assert arrivals[psn] - time == approx(1 + 0.335, abs=0.005)  # the cable, and the frame's own time

    held = result.frame("series/ports").query("port == 'leaf2:h5'")
    (buffer,) = (row for row in shown("buffers", result) if (row["port"], row["priority"]) == ("leaf2:h5", 3))
    assert held.held_bytes.max() == buffer["peak_held_bytes"] > held.xoff_bytes.max() == 30_000
    assert 30_000 < buffer["pool_peak_bytes"] <= 61_000
    assert command("run", "s.yaml", "--capture", "leaf9:*", cwd=tmp_path).returncode == 2


def test_the_watchdog_and_its_control(run):
    result = run("deadlock-ring-watchdog")
    rows = shown("watchdog", result)
    assert sum(row["storm_tx_drops"] + row["storm_rx_drops"] for row in rows) == result["ports.*.watchdog_drops"] > 0
    assert {row["status"] for row in rows} == {"operational"}
    assert [row["status"] for row in shown("watchdog", run("pause-storm-watchdog"))] == ["stormed"]
    assert shown("watchdog", run("deadlock-ring")) == []


def test_fec_is_counted_where_it_is_received(run):
    result = run("fec-over-budget")
    (bad,) = (row for row in shown("fec", result) if row["fec_uncorrected"])
    assert bad["port"] == result["faults.0.at"]
    assert [bad["received_by"], bad["port"], f"{bad['fec_corrected']:,}", f"{bad['fec_uncorrected']:,}"] in printed(
        "fec", result
    )


def test_routes_leave_a_dead_spine(run):
    def uplinks(result):
        far = result.data["flows"][0]
        (via,) = (row["via"] for row in shown("routes", result) if (row["switch"], row["host"]) == ("leaf1", far["to"]))
        return set(via)

    dead = run("spine-dies-lossless")
    assert uplinks(dead) == {f"spine{n}" for n in range(1, 5)} - {dead["faults.0.at"]}


def test_a_commands_queue_pair_has_series(run):
    result = run("pingpong")
    series = result.frame("series/flows")
    assert (series.goodput_gbps * series.interval_us).sum() > 0
    assert set(series.flow) == {each["name"] for each in result.data["flows"] + result.data["queue_pairs"]}
    assert shown("gids", result)[0]["gid"] == "0000:0000:0000:0000:0000:ffff:0a00:0001"


def test_every_counter_is_declared_and_shown(run, cli):
    result = run("incast-pfc")
    declared = {section: {each.name for each in counters} for section, counters in SECTIONS.items()}
    assert set(result.data["ports"]["leaf1:h1"]) == declared["ports"]
    assert set(result.data["queues"]["leaf1:h1"]["3"]) == declared["queues"]
    assert set(result.data["hosts"]["h1"]) == declared["hosts"]
    rows = {
        (row["section"], row["counter"]): row for row in json.loads(cli("show", "counters", result.folder, "--json"))
    }
    assert rows["ports", "pause_tx"]["value"] == result["ports.*.pause_tx"]
    assert rows["ports", "peak_queue_bytes"]["value"] == max(
        port["peak_queue_bytes"] for port in result["ports"].values()
    )
    assert ("ports", "buffer_drops") not in rows
    assert rows["ports", "pause_tx"]["meaning"] in (result.folder / "report.html").read_text()
