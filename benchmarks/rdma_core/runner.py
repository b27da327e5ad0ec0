"""Runs in the guest: rdma-core's tests, as Debian ships them, each in a fork of this process.

It takes the suite's own options. Each line of its input names some tests, or is `all`. It answers with a line of JSON,
which has each test's outcome, the reason, and the packets that the rxe device sent meanwhile.
"""

import gc
import gzip
import importlib
import json
import os
import random
import signal
import sys
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

_SHIPPED = Path("/usr/share/doc/rdma-core/tests")
_OF_OTHER_DEVICES = ("test_mlx5", "test_efa")
_PATIENCE_S = 30


def _unpack(folder: Path) -> None:
    """Debian counts the suite as documentation, and so compresses its larger files."""
    folder.mkdir()
    for file in _SHIPPED.iterdir():
        if not file.name.startswith(_OF_OTHER_DEVICES):
            source = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            (folder / file.name.removesuffix(".gz")).write_bytes(source)


def _cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from _cases(each) if isinstance(each, unittest.TestSuite) else [each]


def _outcome(case: unittest.TestCase) -> list[str]:
    random.seed(case.id())  # the tests draw sizes and flags
    result = unittest.TestResult()
    case.run(result)
    if faults := result.errors + result.failures:
        return ["failed", faults[0][1].splitlines()[-1][:300]]
    return ["skipped", result.skipped[0][1]] if result.skipped else ["passed", ""]


def _outcome_in_fork(case: unittest.TestCase) -> list[str]:
    """pyverbs crashes when it collects the garbage of earlier tests, on stock rxe too."""
    with tempfile.TemporaryFile(buffering=0) as answer:
        if not (child := os.fork()):
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
            signal.alarm(_PATIENCE_S)
            answer.write(json.dumps(_outcome(case)).encode())
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            return ["crashed", f"with status {status}"]
        answer.seek(0)
        return list(json.load(answer))


def main() -> None:
    top = Path(tempfile.mkdtemp())
    _unpack(top / "tests")
    sys.path[:0] = [str(top), str(top / "tests")]
    parser = importlib.import_module("args_parser").parser
    parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
    cases = {case.id().removeprefix("tests."): case for case in _cases(suite)}
    counters = Path("/sys/class/infiniband", parser.args["dev"], "ports/1/hw_counters")
    (counters / "lifespan").write_text("0")  # or the kernel would answer with counts that are 10 ms old

    def run(name: str) -> list[str | int]:
        before = int((counters / "sent_pkts").read_text())
        return [*_outcome_in_fork(cases[name]), int((counters / "sent_pkts").read_text()) - before]

    gc.disable()
    print("ready", file=sys.stderr, flush=True)
    for line in sys.stdin:
        print(json.dumps({name: run(name) for name in (cases if line == "all\n" else line.split())}), flush=True)


if __name__ == "__main__":
    main()
