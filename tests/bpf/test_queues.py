"""Each queue's own settings, and how packets come by their priorities."""

import pytest
from pytest import approx

from tests.support.scenarios import NO_DCQCN, fabric, findings, flow, tshark, two_to_one

FRAME = 4154
STUCK = [{"host": "h4", "pause_forever": True, "end": "100us"}]
LOW = {"kmin": "20KB", "kmax": "40KB"}


def test_a_limit_below_xoff_drops_and_never_pauses(run):
    limited, control = (
        run("drop-before-xoff"),
        run("drop-before-xoff", {"switch.classes.3.limit": "unlimited", "expect": []}),
    )
    assert limited["ports.leaf1:h2.peak_queue_bytes"] == approx(100_000, abs=FRAME)
    assert "its queue has a limit of 100 KB" in findings(limited, "buffer-overflow")[0]["text"]
    assert limited["ports.leaf1:h1.pause_tx"] == control["ports.*.buffer_drops"] == 0
    assert control["ports.leaf1:h1.pause_tx"] > 0


def test_pauses_on_an_empty_queue_are_a_storm_only_if_they_count(run):
    ignoring = run("watchdog-empty-queue")
    control = run("watchdog-empty-queue", {"switch.watchdog.ignore_empty": False, "expect": []})
    assert ignoring["queues.leaf1:h2.3.storms"] == ignoring["ports.*.watchdog_drops"] == 0
    assert control["queues.leaf1:h2.3.storms"] == 1
    assert control["ports.*.watchdog_drops"] > 0


def test_each_queue_has_its_own_marking_and_watchdog(run):
    """Three lossless queues are stuck from 0 to 100 us, and fill from 10 us on."""
    classes = {
        3: {"ecn": False, "watchdog": {"ignore_empty": True, "detect": "80us"}},
        4: {"ecn": {"kmin": "10KB", "kmax": "10KB"}, "watchdog": {"ignore_empty": True, "detect": "95us"}},
        5: {"watchdog": False},
    }
    switch = {"pfc": {"priorities": [3, 4, 5]}, "ecn": {"kmin": "90KB", "kmax": "90KB"}, "classes": classes}
    switch["watchdog"] = {"detect": "20us", "action": "forward"}
    flows = [flow("h5", size="100KB", name=f"p{each}", dscp=8 * each, start="10us") for each in classes]
    queues = run(fabric(*flows, switch=switch, nic=NO_DCQCN, faults=STUCK)).data["queues"]["leaf2:h4"]
    assert [queues[each]["storms"] for each in "345"] == [1, 0, 0]
    # 25 packets leave: 22 with more than 10 KB in the queue, and 3 with more than 90 KB.
    assert [queues[each]["ecn_marked"] for each in "345"] == [0, approx(22, abs=1), approx(3, abs=1)]


def test_wred_drops_only_what_its_queue_cannot_mark(run):
    flows = [flow("h5", size="100KB", name=f"p{each}", dscp=8 * each, start="5us") for each in (3, 4)]
    classes = {3: {"wred": LOW}, 4: {"wred": LOW, "ecn": False}}
    switch = {"pfc": {"priorities": [3, 4]}, "classes": classes}
    queues = run(fabric(*flows, switch=switch, nic=NO_DCQCN, faults=STUCK, limit="90us")).data["queues"]["leaf2:h4"]
    assert queues["3"]["buffer_drops"] == 0 < queues["4"]["buffer_drops"]
    assert queues["3"]["peak_queue_bytes"] > 100_000
    assert queues["4"]["peak_queue_bytes"] == approx(40_000, abs=FRAME)


@pytest.mark.parametrize("place", ["leaf2:h4", "h5"])
def test_a_rate_limit_holds_its_class_and_leaves_the_rest_to_others(run, place):
    flows = [flow("h5", name="limited", size="500KB"), flow("h5", name="free", size="2MB", dscp=8)]
    result = run(fabric(*flows, nic=NO_DCQCN, overrides={place: {"classes": {3: {"rate": "10G"}}}}))
    assert result["flows.limited.goodput_gbps"] == approx(10 * 4096 / 4178, rel=0.02)
    assert result["flows.free.goodput_gbps"] > (50 if place == "leaf2:h4" else 84)


def test_a_tag_is_on_the_wire_and_takes_its_time(run):
    """The same flow, with and without tags. One link is captured, so its frames cross a veth, and the others do not."""
    scenario = fabric(flow(size="51200", message="256B"), topology={"mtu": 256}, capture=["leaf1:spine1"])
    plain, tagged = run(scenario), run(scenario, {"switch.vlan": 100, "switch.trust": "pcp"})
    rows = tshark(tagged, "infiniband", "vlan.id", "vlan.priority", "frame.len", "ip.checksum.status")
    assert {tuple(row) for row in rows} == {("100", "3", "334", "1")}
    assert tshark(plain, "vlan") == []
    assert tagged["ports.h1:leaf1.tx_bytes"] == tagged["ports.h4:leaf2.rx_bytes"] == 200 * 334
    # 200 packets on the first link, the last packet on three more, and its ACK on four.
    assert tagged["flows.a.fct_us"] - plain["flows.a.fct_us"] == approx(207 * 4 * 8e-5, abs=0.005)
    assert set(tagged.data["queues"]["leaf2:h4"]) == {"3"}


def test_a_port_that_trusts_pcp_takes_the_senders_priority_or_0(run):
    """The switches' own map would put DSCP 26 in priority 1."""
    scenario = fabric(flow(size="20KB"), switch={"dscp_map": "sonic", "trust": "pcp"}, nic={"dscp_map": "nvidia"})
    overrides = {"h1": {"vlan": 7}, "leaf2:spine1": {"trust": "dscp"}}
    queues = run(scenario | {"overrides": overrides}).data["queues"]
    sent = {port: [name for name, each in queues[port].items() if each["tx_packets"]] for port in queues}
    assert [sent[port] for port in ("h1:leaf1", "leaf1:spine1", "spine1:leaf2", "leaf2:h4")] == [
        ["3"],
        ["3"],
        ["0"],
        ["1"],
    ]


@pytest.mark.parametrize("ip", [4, 6])
def test_cnps_and_acks_carry_their_own_dscps(run, ip):
    nic = {"cnp_dscp": 8, "ack_dscp": 40}
    result = run(two_to_one("300KB", topology={"ip": ip}, switch={"ecn": LOW}, nic=nic, capture=["leaf2:h5"]))
    dscp = "ip.dsfield.dscp" if ip == 4 else "ipv6.tclass.dscp"
    rows = tshark(result, "infiniband and not ip.checksum.status == 0", "infiniband.bth.opcode", dscp)
    assert {tuple(row) for row in rows} == {("129", "8"), ("17", "40")}
    for port in ("h4:leaf2", "leaf2:h5"):
        assert {name for name, each in result.data["queues"][port].items() if each["tx_packets"]} == {"1", "5"}
    assert result["flows.a.status"] == "ok"


def test_the_responses_to_reads_stay_in_the_datas_class(run):
    result = run(fabric(flow(size="100KB", verb="read"), nic={"ack_dscp": 40}))
    assert set(result.data["queues"]["h1:leaf1"]) == {"3"}
    assert result["flows.a.retransmitted_packets"] == 0


def test_a_nic_that_trusts_pcp_without_a_tag_does_not_stop_for_its_switch(run):
    scenario = fabric(flow("h5", size="200KB"), switch={"pfc": {"xoff": "50KB"}}, faults=STUCK, limit="90us")
    result = run(scenario, {"overrides.h5.trust": "pcp"})
    assert "h5:leaf2 sends them in another priority" in findings(result, "lossy-class")[0]["text"]
    assert run(scenario, {"overrides.h5": {"trust": "pcp", "vlan": 5}})["ports.*.buffer_drops"] == 0
