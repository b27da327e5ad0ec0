"""Running tests/programs/probe.c on a live fabric: h1 sends one message to h4 on each connection."""

import re
from pathlib import Path

PROBE = Path(__file__).parents[1] / "programs" / "probe.c"
SETUP = {"files": [str(PROBE)], "build": "gcc -O1 probe.c -o probe -lrdmacm -libverbs"}


def serve(fabric, rounds=1, late_us=0, rnr_timer=1, rnr_retries=7):
    return fabric.start("h4", ["./probe", "serve", rounds, late_us, rnr_timer, rnr_retries], ready={"rdma_port": 7000})


def send(fabric, rounds=1, retries=7, pause_us=0, timeout=8):
    arguments = ["./probe", "send", "h4", rounds, retries, pause_us, timeout]
    return fabric.start("h1", arguments, ready={"output": "connected"})


def outcome(client):
    """The completion's status, and the microseconds from the post until then."""
    status, took_us = re.search(r"status (\d+) after ([\d.]+)", client.wait(check=False).stdout).groups()
    return int(status), float(took_us)
