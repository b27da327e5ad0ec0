"""What only large runs meet. The bundled scenario thousand-hosts is the largest."""

import testbed
from testbed.scenario import sizing


def crowd(flows, packets):
    """Flows of 60 queue pairs on one leaf. Each queue pair sends so many small packets."""
    each = {"bytes": 60 * packets * 256, "qps": 60}
    sent = [each | {"name": f"f{n}", "from": f"h{n % 3 + 1}", "to": f"h{(n + 1) % 3 + 1}"} for n in range(flows)]
    return {"topology": {"leaves": 2, "mtu": 256}, "flows": sent}


def test_connecting_many_queue_pairs_says_how_far_it_has_got(tmp_path):
    said = []
    result = testbed.run(crowd(flows=17, packets=1), tmp_path / "run", engine="guest", progress=said.append)
    assert result.passed
    assert [text for text in said if "connecting" in text] == ["connecting", "connecting: 1,000 of 1,020 queue pairs"]


def test_the_store_grows_for_the_packets_that_wait_in_nics(run, tmp_path, monkeypatch):
    """3,300 queue pairs make 80 packets each at the start, which is more than the usual 262,144."""
    scenario = crowd(flows=55, packets=80)
    result = run(scenario)
    assert result.passed
    assert result["flows.*.sent_packets"] == 3300 * 80

    monkeypatch.setattr(sizing, "_MOST_PACKETS", sizing.USUAL_PACKETS)
    control = testbed.run(scenario | {"limit": "1us"}, tmp_path / "control", engine="guest")
    assert any("room" in reason for reason in control["invalid_because"])
