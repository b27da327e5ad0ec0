"""Small files in other tools' formats."""

HPCC = {
    "config.txt": """\
TOPOLOGY_FILE mix/topology.txt
FLOW_FILE mix/flow.txt
PACKET_PAYLOAD_SIZE 1000
CC_MODE 1
RP_TIMER 300
RATE_AI 20Mb/s
BUFFER_SIZE 2
KMIN_MAP 2 25000000000 10 100000000000 40
KMAX_MAP 2 25000000000 50 100000000000 200
PMAX_MAP 2 25000000000 0.1 100000000000 0.2
U_TARGET 0.95
""",
    "topology.txt": """\
5 2 4
3 4
0 3 25Gbps 0.001ms 0
1 3 25Gbps 1000ns 0
2 4 25Gbps 1us 0
3 4 100Gbps 0.002ms 0
""",
    "flow.txt": """\
2
0 2 3 100 200000 2.0
1 2 3 200 50000 2.0002
""",
}

HTSIM = {
    "tree.topo": """\
Nodes 4
Tiers 2
Podsize 4
Tier 0
Downlink_speed_Gbps 50
Radix_Down 2
Radix_Up 2
Downlink_Latency_ns 500
Tier 1
Downlink_speed_Gbps 100
Radix_Down 4
Bundle 2
Downlink_Latency_ns 700
""",
    "flows.cm": """\
Nodes 4
Connections 2
Triggers 1
0->2 id 1 start 5 size 200000 send_done_trigger 1
1->2 id 2 trigger 1 size 100000 prio 7
trigger id 1 oneshot
""",
}

LAB = {
    "lab.clab.yml": """\
name: lab
topology:
  defaults:
    kind: linux
  nodes:
    edge: {kind: arista_ceos}
    r1: {image: "quay.io/frrouting/frr:10"}
    alice: {exec: [ip link]}
    bob:
      kind: linux
  links:
    - endpoints: ["alice:eth1", "edge:eth1"]
    - endpoints: ["edge:eth2", "r1:eth1"]
      mtu: 1500
    - type: veth
      endpoints: [{node: r1, interface: eth2}, {node: bob, interface: eth1}]
    - endpoints: ["r1:eth3", "host:out"]
"""
}

PORTS = ("Ethernet0", "Ethernet4", "Ethernet8")


def config_db(**changes):
    """DSCP 10 is lossless, in queue 4."""
    every = ",".join(PORTS)
    return {
        "DEVICE_METADATA": {"localhost": {"hostname": "tor"}},
        "PORT": {port: {"admin_status": "up", "speed": "25000", "mtu": "9100"} for port in PORTS}
        | {"Ethernet12": {"admin_status": "down", "speed": "25000"}},
        "CABLE_LENGTH": {"LAB": dict.fromkeys(PORTS, "40m")},
        "DSCP_TO_TC_MAP": {"LAB": {"10": "4", "48": "6"}},
        "PORT_QOS_MAP": {every: {"dscp_to_tc_map": "[DSCP_TO_TC_MAP|LAB]", "pfc_enable": "4"}},
        "BUFFER_POOL": {"in": {"size": "200000", "type": "ingress"}},
        "BUFFER_PROFILE": {"pg": {"pool": "in", "xoff": "30000", "xon": "9", "size": "31000", "dynamic_th": "-2"}},
        "BUFFER_PG": {f"{every}|4": {"profile": "pg"}},
        "WRED_PROFILE": {
            "red": {
                "ecn": "ecn_all",
                "green_min_threshold": "20000",
                "green_max_threshold": "90000",
                "green_drop_probability": "5",
            }
        },
        "SCHEDULER": {"one": {"type": "DWRR", "weight": "1"}, "three": {"type": "DWRR", "weight": "3"}}
        | {"first": {"type": "STRICT"}},
        "QUEUE": {
            f"{every}|0": {"scheduler": "one"},
            f"{every}|4": {"scheduler": "three", "wred_profile": "red"},
            f"{every}|6": {"scheduler": "first"},
        },
        "PFC_WD": {every: {"action": "forward", "detection_time": "200", "restoration_time": "400"}},
        "VLAN": {"Vlan1": {"vlanid": "1"}},
    } | changes


def changed(files, name, old, new):
    assert old in files[name]
    return files | {name: files[name].replace(old, new)}


def only(files, *names):
    return {name: files[name] for name in names}
