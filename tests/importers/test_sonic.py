import pytest

import testbed
from testbed.scenario.values.fields import MOST_SIZE
from tests.importers.originals import PORTS, config_db

EVERY = ",".join(PORTS)


def test_qos_buffers_wred_and_watchdog(imported):
    done = imported("sonic", {"db.json": config_db()})
    assert (done.data["topology"]["hosts"], done.data["topology"]["delay"]) == (list(PORTS), "200ns")
    assert done.data["switch"] == {
        "buffer": "200KB",
        "dscp_map": {"10": 4, "48": 6},
        "pfc": {"priorities": [4], "alpha": "1/4", "headroom": "30KB"},
        "ecn": {"kmin": "20KB", "kmax": "90KB", "pmax": "5%"},
        "watchdog": {"detect": "200ms", "restore": "400ms", "action": "forward"},
        "classes": {"0": {"weight": 25}, "4": {"reserve": "1KB", "weight": 75}, "6": {"strict": True}},
    }
    for words in ("not up, with their settings: Ethernet12", "Of BUFFER_PROFILE: xon.", "Whole tables: VLAN."):
        assert words in done.told("Not carried over")


def test_flat_keys_read_like_nested_ones(imported):
    flat = {f"{name}|{key}": fields for name, table in config_db().items() for key, fields in table.items()}
    assert imported("sonic", {"db.json": flat}).data == imported("sonic", {"db.json": config_db()}).data


def test_only_some_ports_are_lossless(imported):
    ports = {f"Ethernet{number}": {"admin_status": "up"} for number in range(0, 20, 4)}
    qos = {"Ethernet0,Ethernet4": {"pfc_enable": "4"}}
    done = imported("sonic", {"db.json": config_db(PORT=ports, PORT_QOS_MAP=qos)})
    by_port = done.resolved.devices.ports
    assert (by_port["tor:Ethernet4"].pfc.priorities, by_port["tor:Ethernet4"].pfc.headroom) == ([4], 30_000)
    assert not by_port["tor:Ethernet8"].pfc
    assert done.data["flows"] == [{"from": "Ethernet0", "to": "Ethernet4", "bytes": "2MB", "dscp": 10}]


def test_a_field_that_counts_in_one_entry_is_listed_for_the_other(imported):
    tables = config_db()
    tables["BUFFER_PROFILE"]["lossy"] = {"pool": "in", "dynamic_th": "3"}
    tables["BUFFER_PG"]["Ethernet0|0"] = {"profile": "lossy"}
    assert "dynamic_th of lossy" in imported("sonic", {"db.json": tables}).told("Not carried over")


def test_a_line_card_of_a_chassis(imported):
    queues = {f"tor|asic0|{port}|4": {"wred_profile": "red"} for port in PORTS}
    queues |= {f"other|asic0|{port}|4": {"wred_profile": "NULL"} for port in PORTS}
    done = imported("sonic", {"db.json": config_db(QUEUE=queues, BUFFER_POOL={"in": {"size": "6000000000"}})})
    assert (done.data["switch"]["ecn"]["kmin"], done.data["switch"]["buffer"]) == ("20KB", MOST_SIZE)
    for words in ("line cards other than tor: other", "a buffer of 6 GB"):
        assert words in done.told("Not carried over")


def edited(table, key, **fields):
    tables = config_db()
    tables[table][key] |= fields
    return tables


def dynamic(**changes):
    """With dynamic buffers, SONiC works out the ingress pool and the lossless profiles."""
    pools = {"ingress_lossless_pool": {"type": "ingress"}, "egress_lossless_pool": {"size": "60817392"}}
    tables = {"BUFFER_POOL": pools, "DEFAULT_LOSSLESS_BUFFER_PARAMETER": {"LAB": {"default_dynamic_th": "0"}}}
    return config_db(**tables | changes)


@pytest.mark.parametrize(("profile", "alpha"), [("NULL", 1), ("own", 4)])
def test_dynamic_buffers(imported, profile, alpha):
    profiles = {"own": {"headroom_type": "dynamic", "dynamic_th": "2", "pool": "ingress_lossless_pool"}}
    tables = dynamic(BUFFER_PG={f"{EVERY}|3-4": {"profile": profile}}, BUFFER_PROFILE=profiles)
    switch = imported("sonic", {"db.json": tables}).data["switch"]
    assert (switch["buffer"], switch["pfc"]) == ("60817392B", {"priorities": [4], "alpha": alpha})


def test_no_headroom_stays_none(imported):
    done = imported("sonic", {"db.json": edited("BUFFER_PROFILE", "pg", xoff="0", xon_offset="2496")})
    pfc = done.resolved.devices.ports["tor:Ethernet0"].pfc
    assert (pfc.headroom, pfc.resume_offset) == (0, 2496)
    assert "xoff 0" in done.told("Warning")
    assert "automatic" not in done.printed


def test_one_group_without_headroom_is_not_hidden_by_another(imported):
    tables = edited("PORT_QOS_MAP", EVERY, pfc_enable="3,4")
    tables["BUFFER_PROFILE"]["none"] = {"pool": "in", "xoff": "0", "size": "0", "dynamic_th": "-2"}
    tables["BUFFER_PG"]["Ethernet4|3"] = {"profile": "none"}
    ports = imported("sonic", {"db.json": tables}).resolved.devices.ports
    assert [ports[f"tor:{port}"].pfc.headroom for port in PORTS] == [30_000, 0, 30_000]


LOSSY_GROUPS = {
    "mapped to group 0": edited("PORT_QOS_MAP", EVERY, tc_to_pg_map="M")
    | {"TC_TO_PRIORITY_GROUP_MAP": {"M": {"4": "0"}}},
    "left out of the map": edited("PORT_QOS_MAP", EVERY, tc_to_pg_map="M")
    | {"TC_TO_PRIORITY_GROUP_MAP": {"M": {"3": "3"}}},
    "a lossy profile": config_db(BUFFER_PROFILE={"pg": {"pool": "in", "size": "0", "dynamic_th": "3"}}),
    "a mistyped profile": edited("BUFFER_PG", f"{EVERY}|4", profile="gp"),
    "not listed": dynamic(BUFFER_PG={f"{EVERY}|3": {"profile": "NULL"}}),
    "a cable of 0m": config_db(BUFFER_PG={}, CABLE_LENGTH={"LAB": dict.fromkeys(PORTS, "0m")}),
}


@pytest.mark.parametrize("how", LOSSY_GROUPS)
def test_pfc_enable_does_not_make_a_lossy_group_lossless(imported, how):
    done = imported("sonic", {"db.json": LOSSY_GROUPS[how]})
    assert (done.data["switch"]["pfc"], done.data["flows"][0]["dscp"]) == (False, 10)
    assert "has no lossless profile" in done.told("Warning")


def test_a_group_that_sonic_adds_is_lossless(imported):
    done = imported("sonic", {"db.json": config_db(BUFFER_PG={f"{EVERY}|0": {"profile": "pg"}})})
    assert (done.data["switch"]["pfc"], done.told("Warning")) == ({"priorities": [4]}, "")


def test_a_port_without_a_dscp_map_gets_none(imported):
    qos = {"Ethernet0,Ethernet4": {"dscp_to_tc_map": "LAB", "pfc_enable": "4"}, "Ethernet8": {"pfc_enable": "4"}}
    done = imported("sonic", {"db.json": config_db(PORT_QOS_MAP=qos)})
    assert [done.resolved.devices.ports[f"tor:{port}"].priority_of[10] for port in PORTS] == [4, 4, 0]
    assert "traffic class 0. Ports: tor:Ethernet8." in done.told("Warning")


def test_wred_on_another_queue_does_not_mark_roce(imported):
    done = imported("sonic", {"db.json": config_db(QUEUE={f"{EVERY}|3": {"wred_profile": "red"}})})
    assert done.data["switch"]["ecn"] is False
    assert "The WRED profile of queue 3" in done.told("Not carried over")
    assert not done.resolved.devices.ports["tor:Ethernet0"].classes[6].strict


def test_thresholds_for_marking_go_before_those_for_dropping(imported):
    marking = {"ecn_green_min_threshold": "1000", "ecn_green_max_threshold": "2000", "ecn_green_mark_probability": "7"}
    done = imported("sonic", {"db.json": edited("WRED_PROFILE", "red", **marking)})
    assert done.data["switch"]["ecn"] == {"kmin": "1KB", "kmax": "2KB", "pmax": "7%"}


def two_switches(of_a, of_b, **far_port):
    """Their neighbours, and changes to Ethernet8 of b."""
    files = {
        f"{name}.json": config_db(DEVICE_METADATA={"localhost": {"hostname": name}}, DEVICE_NEIGHBOR=neighbours)
        for name, neighbours in (("a", of_a), ("b", of_b))
    }
    files["b.json"]["PORT"]["Ethernet8"] |= far_port
    return files


TO_B = {"Ethernet0": {"name": "b", "port": "Ethernet8"}}


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ({"Ethernet0": {"name": "b"}}, {"Ethernet8": {"name": "a"}}),
        (TO_B, {}),
        ({"Ethernet0": {"name": "B", "port": "etp3"}}, {}),
        ({}, {"Ethernet8": {"name": "a", "port": "Ethernet0"}}),
    ],
)
def test_either_side_joins_two_switches(imported, of_a, of_b):
    files = two_switches(of_a, of_b, alias="etp3")
    files["b.json"]["PORT_QOS_MAP"]["Ethernet8"] = {"pfc_enable": ""}
    resolved = imported("sonic", files).resolved
    assert resolved.graph.hosts == ["a-Ethernet4", "a-Ethernet8", "b-Ethernet0", "b-Ethernet4"]
    assert resolved.graph.ports["a:b"].rate == 25 * 10**9
    assert [resolved.devices.ports[port].lossless for port in ("a:b", "b:a")] == [[4], []]


@pytest.mark.parametrize("files", [two_switches({}, {}), two_switches(TO_B, {}, admin_status="down")])
def test_switches_that_nothing_joins(imported, files):
    assert "2 islands" in imported("sonic", files).told("Warning")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (two_switches(TO_B, {}, speed="100000"), "does not come up"),
        (two_switches(TO_B, {"Ethernet8": {"name": "a", "port": "Ethernet4"}}), "elsewhere"),
        (two_switches(TO_B, {"Ethernet8": {"name": "server"}}), "elsewhere"),
        (two_switches({"Ethernet0": {"name": "b", "port": "Ethernet9"}}, {}), "b has no port 'Ethernet9'"),
        (two_switches({"Ethernet0": {"name": "b"}}, {}), "names no `port` of b"),
    ],
)
def test_files_that_disagree_about_a_link(imported, files, words):
    with pytest.raises(testbed.InputError, match=words):
        imported("sonic", files)


def test_a_small_mtu_between_switches_stays_a_fault(imported):
    data = imported("sonic", two_switches(TO_B, {}, mtu="1500")).data
    assert (data["topology"]["mtu"], data["faults"]) == (4096, [{"link": "b:a", "mtu": 1500}])


def test_what_parallel_links_lose_is_listed(imported):
    files = two_switches(TO_B | {"Ethernet4": {"name": "b", "port": "Ethernet4"}}, {})
    files["b.json"]["PORT_QOS_MAP"]["Ethernet8"] = {"pfc_enable": ""}
    done = imported("sonic", files)
    assert done.resolved.graph.ports["a:b"].rate == 50 * 10**9
    assert "any fault in them: b:Ethernet8." in done.told("Not carried over")
