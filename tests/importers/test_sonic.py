from testbed.scenario.values.fields import MOST_SIZE
from tests.importers.originals import PORTS, config_db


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


def test_switches_that_name_each_other_are_joined(imported):
    files = {
        f"{name}.json": config_db(
            DEVICE_METADATA={"localhost": {"hostname": name}}, DEVICE_NEIGHBOR={"Ethernet8": {"name": other}}
        )
        for name, other in ("ab", "ba")
    }
    graph = imported("sonic", files).resolved.graph
    assert graph.some_path("a-Ethernet0", "b-Ethernet4") == ["a-Ethernet0", "a", "b", "b-Ethernet4"]
    assert graph.ports["a:b"].rate == 25 * 10**9
