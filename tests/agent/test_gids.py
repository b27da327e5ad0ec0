"""Programs that use GID 0, which is link-local, and queue pairs whose peer is on their own NIC."""

import pytest

from tests.support.scenarios import tshark

ROUNDS, BYTES = 5, 1000
H1, H4 = "fe80::ff:fe00:1", "fe80::ff:fe00:4"


def pingpong(transport, client="h1", server="h4", port=1000, gid=0, before="", address=None):
    """A server and its client. Each sends ROUNDS packets."""
    line = f"with-dscp 26 ibv_{transport}_pingpong -c -d $TESTBED_DEVICE -g {gid} -n {ROUNDS} -s {BYTES} -p {port}"
    return [
        {"name": f"server{port}", "host": server, "run": before + line, "ready": {"port": port}},
        {"name": f"client{port}", "host": client, "run": f"{line} {address or server}"},
    ]


def payloads(result, *fields):
    return sorted(map(tuple, tshark(result, f"infiniband && frame.len > {BYTES}", *fields)))


@pytest.fixture(scope="module")
def three_pairs(run):
    """h1 talks to h4 by GID 0. h2 talks to itself through its switch, and h3 to itself within its NIC."""
    commands = [
        *pingpong("ud"),
        *pingpong("rc", "h2", "h2", 1001, "$TESTBED_GID_INDEX", before="hairpin && "),
        *pingpong("rc", "h3", "h3", 1002, "$TESTBED_GID_INDEX"),
    ]
    result = run({"topology": {"leaves": 2}, "commands": commands, "capture": ["leaf1:h1", "leaf2:h4"]})
    assert result.problems == []
    return result


def test_gid_0_crosses_a_default_fabric_in_the_chosen_class(three_pairs):
    seen = payloads(three_pairs, "ipv6.src", "ipv6.dst", "ipv6.tclass.dscp")
    assert seen == [(H1, H4, "26")] * ROUNDS + [(H4, H1, "26")] * ROUNDS


def test_hairpin_takes_a_nics_packets_to_itself_through_the_switch(three_pairs):
    packets = 2 * ROUNDS * 2  # both ends' messages, and an ACK for each
    assert three_pairs["ports.h2:leaf1.tx_packets"] == three_pairs["ports.leaf1:h2.tx_packets"] == packets
    assert three_pairs["ports.h3:leaf1.tx_packets"] == 0
    assert three_pairs["hosts.h3.sent_pkts"] == three_pairs["hosts.h2.sent_pkts"] == packets


@pytest.mark.parametrize(
    ("sections", "server"),
    [
        ({"topology": {"leaves": 2, "ip": 6}}, "h4"),
        ({"switch": {"routing": "srv6"}}, "h4"),
        ({"nic": {"roce": "v1"}}, "h2"),
        (
            {
                "nic": {"recovery": "selective", "paths": 8},
                "faults": [{"port": "leaf2:h4", "loss": "30%", "only": "rc"}],
            },
            "h4",
        ),
    ],
    ids=["ipv6", "srv6", "v1", "selective"],
)
def test_gid_0_works_with_every_framing(run, sections, server):
    commands = [*pingpong("rc", server=server), *pingpong("ud", server=server, port=1001)]
    result = run({"topology": {"leaves": 2}, "commands": commands, **sections})
    assert result.problems == []
    assert result["ports.h1:leaf1.tx_roce_bytes"] > 2 * ROUNDS * BYTES
    assert bool(result["hosts.h1.selective_resends"]) == ("faults" in sections)


def test_gid_0_joins_two_nics_of_one_host_through_the_fabric(run):
    topology = {"nics": 2, "spines": 1, "hosts_per_leaf": 2}
    commands = pingpong("rc", "h1/rail1", "h1/rail2", address="localhost")
    result = run({"topology": topology, "commands": commands})
    assert result.problems == []
    assert result["ports.spine1:leaf2.tx_packets"] == result["ports.spine1:leaf1.tx_packets"] == 2 * ROUNDS
