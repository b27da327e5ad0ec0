"""How long `testbed validate` takes on the largest scenarios: ten times the usual size, or at the limits."""

import json
import subprocess
import sys
import tempfile
from itertools import islice, permutations, product
from pathlib import Path
from typing import Any

from benchmarks.measuring import Figure, timed

_WIDE = {"leaves": 50, "spines": 14, "hosts_per_leaf": 5}
_DEEP = {"pods": 4, "leaves": 8, "spines": 4, "cores": 16, "hosts_per_leaf": 8}
_FLOWS = [
    {"from": f"h{a}", "to": f"h{b}", "bytes": "10KB"} for a, b in islice(permutations(range(1, 251), 2), 0, None, 16)
]
_PORTS = [f"leaf{leaf}:spine{spine}" for spine, leaf in product(range(1, 15), range(1, 51))]


def _outages(count: int) -> list[dict[str, Any]]:
    return [
        {"link": link, "down": True, "start": f"{10 + n}us", "end": f"{5000 + n}us"}
        for n, link in enumerate(_PORTS[:count])
    ]


# Each with the exit status that it must give.
_CASES: dict[str, tuple[dict[str, Any], int]] = {
    "a ring of 256": ({"topology": _DEEP, "workloads": [{"kind": "all-reduce", "bytes": "1MB"}]}, 0),
    "3,891 flows": ({"topology": _WIDE, "flows": _FLOWS}, 0),
    "those under SRv6": ({"topology": _DEEP, "flows": _FLOWS, "switch": {"routing": "srv6"}}, 0),
    "700 overrides": ({"topology": _WIDE, "overrides": {port: {"ecn": False} for port in _PORTS}}, 0),
    "28 outages": ({"topology": _WIDE, "faults": _outages(28)}, 0),
    "refusing 64": ({"topology": _WIDE, "faults": _outages(64)}, 2),
    "refusing 38,910 flows": ({"topology": _WIDE, "flows": 10 * _FLOWS}, 2),
    "refusing an all-to-all": ({"topology": _DEEP, "workloads": [{"kind": "all-to-all", "bytes": "1KB"}]}, 2),
}


def _validate_s(scenario: dict[str, Any], status: int) -> float:
    def validate() -> None:
        done = subprocess.run([sys.executable, "-m", "testbed", "validate", path], capture_output=True, text=True)
        if done.returncode != status:
            raise RuntimeError(done.stdout + done.stderr)

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "case.json")).write_text(json.dumps(scenario))
        return timed(validate)


def validate_largest() -> Figure:
    usual = _validate_s({"topology": {}}, 0)
    seconds = {name: _validate_s(*case) for name, case in _CASES.items()}
    details = ", ".join(f"{name} {each:.1f} s" for name, each in seconds.items())
    return Figure(max(seconds.values()) / usual, 10, f"the default scenario takes {usual:.1f} s; {details}")
