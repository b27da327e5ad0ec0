"""What really crosses the links, as tshark and scapy read it."""

import pytest
from scapy.all import IP, Ether, rdpcap
from scapy.contrib.roce import BTH

import testbed
from tests.support.icrc import icrc_of
from tests.support.scenarios import SAMPLES, fabric, flow, needs_samples, tshark, two_to_one


@pytest.fixture(scope="module")
def captured(run):
    switch = {
        "pfc": {"xoff": "30KB"},
        "ecn": {"kmin": "5KB", "kmax": "20KB"},
        "dcbx": "on",
        "classes": {3: {"weight": 70}, 0: {"weight": 30}},
    }
    return run(two_to_one("500KB", switch=switch, nic={}, capture=["h5:leaf2", "leaf2:h5", "leaf2:h4"]))


def roce_frames(result):
    return [frame for frame in rdpcap(str(result.folder / "capture.pcapng")) if BTH in frame]


def test_tshark_has_no_complaint(captured):
    assert tshark(captured, "_ws.malformed or _ws.expert") == []
    assert tshark(captured, "not (infiniband or macc or lldp)") == []
    on_last_hop = tshark(captured, 'infiniband and frame.interface_name == "leaf2:h4"')
    assert len(on_last_hop) == captured["ports.leaf2:h4.tx_packets"]


def test_pause_frames_are_802_1qbb(captured):
    frames = tshark(
        captured, "macc", "eth.dst", "macc.opcode", "macc.cbfc.enbv", "frame.len", "macc.cbfc.pause_time.c3"
    )
    assert {tuple(frame[:4]) for frame in frames} == {("01:80:c2:00:00:01", "0x0101", "0x0008", "60")}
    quanta = [frame[4] for frame in frames]
    assert quanta.count("65535") == captured["ports.leaf2:h5.pause_tx"] == captured["ports.h5:leaf2.pause_rx"] > 0
    assert quanta.count("0") == captured["ports.leaf2:h5.resume_tx"] > 0


def test_dscp_26_with_ect0_is_tos_106(captured):
    sent = tshark(captured, 'infiniband and frame.interface_name == "h5:leaf2"', "ip.dsfield", "ip.ttl")
    assert {(int(tos, 16), ttl) for tos, ttl in sent} == {(106, "64")}


def test_switches_route(captured):
    assert {ttl for (ttl,) in tshark(captured, 'ip and frame.interface_name == "leaf2:h4"', "ip.ttl")} == {"63"}


def test_every_icrc_is_what_scapy_computes(captured):
    frames = roce_frames(captured)
    assert {frame[BTH].opcode for frame in frames} >= {0x06, 0x07, 0x08, 0x11, 0x81}
    for frame in frames:
        rebuilt = Ether(bytes(frame))
        rebuilt[BTH].icrc = None
        assert bytes(rebuilt)[-4:] == bytes(frame)[-4:]


def test_a_cnp_names_the_senders_queue_pair(captured):
    to_sender = [frame[BTH] for frame in roce_frames(captured) if frame[IP].dst == "10.0.0.5"]
    cnps, acks = ({header.dqpn for header in to_sender if header.opcode == opcode} for opcode in (0x81, 0x11))
    assert cnps == acks != set()


@needs_samples
def test_our_cnp_matches_a_connectx(captured):
    def fields(frame):
        ip = frame[IP]
        # All but addresses, the queue pair, the IP ID and the checksums over them.
        header = {name: value for name, value in frame[BTH].fields.items() if name not in ("dqpn", "icrc")}
        network = (ip.version, ip.ihl, ip.tos, ip.len, ip.flags, ip.proto, ip.sport, ip.dport, ip.payload.chksum)
        return len(frame), network, header, bytes(frame[BTH].payload)

    ours = next(frame for frame in roce_frames(captured) if frame[BTH].opcode == 0x81)
    assert fields(ours) == fields(rdpcap(str(SAMPLES / "pcap" / "cnp_and_rocev1.pcap"))[0])


def raw_frames(result):
    return [bytes(frame) for frame in rdpcap(str(result.folder / "capture.pcapng"))]


def test_ipv6_frames_marks_and_cnps(run):
    switch = {"ecn": {"kmin": "5KB", "kmax": "20KB"}}
    result = run(two_to_one("500KB", topology={"ip": 6}, switch=switch, nic={}, capture=["leaf2:h4", "leaf2:h5"]))
    assert tshark(result, "not (ipv6 and infiniband) or _ws.malformed") == []
    assert len(tshark(result, "ipv6.tclass.ecn == 3 and ipv6.hlim == 63")) == result["ports.leaf2:h4.ecn_marked"] > 0
    assert len(tshark(result, "infiniband.bth.opcode == 129")) == result["hosts.h5.rp_cnp_handled"] > 0
    assert all(frame[-4:] == icrc_of(frame) for frame in raw_frames(result))


@pytest.mark.parametrize("sections", [{"profile": "mrc-like"}, {"switch": {"routing": "srv6"}}])
def test_the_modern_mechanisms_carry_ipv6(run, sections):
    result = run(
        two_to_one("500KB", topology={"ip": 6}, nic={}, faults=[{"port": "leaf2:h4", "loss": "2%"}], **sections)
    )
    assert (result.problems, result["faults.0.hits"] > 0) == ([], True)


def test_roce_v1_frames(run):
    result = run("roce-v1")
    rows = tshark(result, "infiniband.grh and not _ws.expert", "eth.type", "eth.src", "eth.dst", "infiniband.grh.dgid")
    assert rows == [["0x8915", "02:00:00:00:00:01", "02:00:00:00:00:02", "::ffff:10.0.0.2"]] * 245
    assert all(frame[-4:] == icrc_of(frame) for frame in raw_frames(result))


@needs_samples
def test_our_v1_icrc_is_a_connectxs():
    v1 = [bytes(frame) for frame in rdpcap(str(SAMPLES / "pcap" / "cnp_and_rocev1.pcap")) if frame.type == 0x8915]
    assert [frame[-4:] for frame in v1] == list(map(icrc_of, v1)) != []


def test_tshark_reads_the_dcbx_tlvs(captured):
    fields = ("feature.pfc.prio3", "feature.pfc.prio4", "feature.pg.per0", "feature.pg.per3", "ieee.willing")
    rows = tshark(captured, 'lldp and frame.interface_name == "leaf2:h5"', *(f"lldp.dcbx.{name}" for name in fields))
    assert [each.replace("True", "1").replace("False", "0") for each in rows[0]] == ["1", "0", "30,30", "70,70", "0,0"]
    assert tshark(captured, "lldp.dcbx.feature.app.proto == 4791")


def test_ipv6_carries_a_payload_that_is_smaller_than_its_least_mtu(run):
    result = run(fabric(flow(size=5120), topology={"ip": 6, "mtu": 512}, capture=["h1:leaf1"]))
    assert len(tshark(result, "ipv6 && infiniband")) == 10
    assert result["flows.a.status"] == "ok"


def test_programs_are_refused_an_mtu_that_ipv6_cannot_give_them():
    commands = [{"host": "h1", "run": "true"}]
    testbed.load(fabric(topology={"ip": 6, "mtu": 1024}, commands=commands))
    with pytest.raises(testbed.InputError, match=r"topology\.mtu: IPv6 needs"):
        testbed.load(fabric(topology={"ip": 6, "mtu": 512}, commands=commands))
