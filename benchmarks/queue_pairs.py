"""A live fabric that makes, uses and destroys queue pairs without end."""

import tempfile
import time

import testbed
from benchmarks.measuring import Figure
from tests.support.churn import SETUP, churn, send_states


def queue_pair_churn(rounds: int = 50_000) -> Figure:
    """The figure is the most send states in use at once. Each round has one queue pair on each of two hosts."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        with testbed.Fabric({"topology": {"leaves": 2}, "setup": SETUP}, folder) as fabric:
            churn(fabric, "destroy", rounds, packets=1, timeout="86400s", deadline="1000s")
            left, most = send_states(fabric)
        result = testbed.Result(folder)
        sent, size = result["queue_pairs.*.sent_packets"], (result.folder / "result.json").stat().st_size
        if not result.passed or left or not sent == result["hosts.h1.sent_pkts"] == rounds:
            raise RuntimeError(f"{sent} packets counted of {rounds}, and {left} states left. {result.problems}")
    listed = f"result.json has {len(result['queue_pairs']):,} entries for them, in {size / 1e6:.1f} MB"
    return Figure(most, 4, f"{2 * rounds:,} queue pairs in {time.monotonic() - began:.0f} s; {listed}")


def repeated_flows() -> Figure:
    """The figure is the most send states in use at once, over those that one run needs."""
    flows = [{"from": "h1", "to": "h4", "bytes": 100 * 1024, "qps": 100}] * 15
    with (
        tempfile.TemporaryDirectory() as folder,
        testbed.Fabric({"topology": {"leaves": 2}, "flows": flows}, folder) as fabric,
    ):
        sent = [fabric.run(flows=flows)["flows.*.sent_packets"] for _ in range(6)]
        fabric.wait("10us")  # for the data path to free the last of them
        left, most = send_states(fabric)
    if left or sent != [1500] * 6:
        raise RuntimeError(f"{sent} packets counted, and {left} states left")
    return Figure(most / 3000, 1, "six runs of 1,500 queue pairs on one live fabric")
