"""Unmodified programs send with their workload's DSCP and the topology's version of IP, as tshark reads them."""

import pytest

from tests.support.scenarios import tshark

PROGRAMS = [
    {"kind": "rping"},
    {"kind": "pingpong"},
    {"kind": "perftest", "test": "ib_write_lat", "connection": "uc"},
    {"kind": "perftest", "test": "ib_send_lat", "connection": "ud", "rdma_cm": True},
]
PAYLOAD_BYTES = 1000  # longer than any message by which they connect


@pytest.mark.parametrize(
    ("ip", "source", "dscp"), [(4, "ip.src", "ip.dsfield.dscp"), (6, "ipv6.src", "ipv6.tclass.dscp")]
)
def test_both_ends_send_with_the_workloads_dscp(run, ip, source, dscp):
    shared = {"from": "h1", "to": "h4", "iterations": 5, "size": PAYLOAD_BYTES}
    workloads = [each | shared | {"dscp": number} for number, each in enumerate(PROGRAMS, 10)]
    result = run({"topology": {"leaves": 2, "ip": ip}, "workloads": workloads, "capture": ["h1:leaf1", "h4:leaf2"]})
    assert result.problems == []
    seen = {tuple(row) for row in tshark(result, f"infiniband && frame.len > {PAYLOAD_BYTES}", source, dscp)}
    addresses = [result.data["devices"][host]["address"] for host in ("h1", "h4")]
    assert seen == {(address, str(each["dscp"])) for address in addresses for each in workloads}
