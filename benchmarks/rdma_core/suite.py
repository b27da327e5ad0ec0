"""rdma-core's own test suite on Debian's rxe, and then across a fabric that pauses and one that loses packets.

The suite gives both ends of a connection one device. So h1 runs `hairpin`, and every packet goes out to leaf1 and back:

    h1 ==> leaf1 ==> h1        the suite
    h1 ==> leaf1 ==> h2        in the PFC run, a rival. h2 is slow, so h1's port is paused nearly all the time
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import testbed
from benchmarks.measuring import Figure
from benchmarks.soak.outcome import Outcome as SoakOutcome
from tests.support.machine import CHECKOUT, debian_machine

_RUNNER = Path(__file__).with_name("runner.py")
_PACKAGES = ["python3-pyverbs"]
_BARE_DEVICE = """
ip link set lo up; ip link add eth0 mtu 4200 type veth peer name other mtu 4200
ip address add 10.0.0.1/24 dev eth0; ip link set eth0 up; ip link set other up
rdma link add bare type rxe netdev eth0; sleep 3
"""
_SHARED: dict[str, Any] = {
    "topology": {"leaves": 1, "spines": 0, "hosts_per_leaf": 2, "rate": "10G", "delay": "200ns"},
    "setup": {"packages": _PACKAGES, "files": [str(_RUNNER)]},
}
# The suite sets no traffic class, so its packets have priority 0.
_PAUSING = _SHARED | {
    "switch": {"pfc": {"priorities": [0], "xoff": "12KB", "xon": "8KB"}, "ecn": False},
    "nic": {"pfc": {"xoff": "12KB", "xon": "8KB"}},
    "faults": [{"host": "h2", "receive_rate": "100M"}],
}
_RIVAL = "ib_send_bw --CPU-freq --events --gid-index=1 --size=1048576 --tx-depth=2 --rx-depth=16 --iters=10000"
_LOSING = _SHARED | {
    "switch": {"pfc": False},
    "nic": {"recovery": "selective"},
    "faults": [{"port": "leaf1:h1", "loss": "20%", "only": "rc"}],
}
_MOST_TRIES = 40  # for a test with so few packets that it may lose none
_PATIENCE: dict[str, Any] = {"deadline": "600s", "timeout": "900s"}


class Outcome(NamedTuple):
    verdict: str
    reason: str
    sent_packets: int


Outcomes = dict[str, Outcome]


def _parsed(line: str) -> Outcomes:
    return {name: Outcome(*each) for name, each in json.loads(line).items()}


def on_stock_rxe(folder: Path) -> Outcomes:
    """Debian's own module in the guest's kernel, with no fabric."""
    runner = Path("/opt/kit/checkout") / _RUNNER.relative_to(CHECKOUT)
    with debian_machine(folder / "stock.log", packages=_PACKAGES) as machine:
        return _parsed(machine.check(f"{_BARE_DEVICE} python3 {runner} --dev bare --gid 1 2>/dev/null", "all\n"))


@dataclass
class Comparison:
    """One fabric against stock rxe."""

    name: str
    stock: Outcomes
    outcomes: Outcomes = field(default_factory=dict)
    crossed: dict[str, int] = field(default_factory=dict)
    """The packets of each test that came back out of the switch."""
    disturbed: dict[str, int] = field(default_factory=dict)
    """The pauses that h1 got during each test, or the packets that its NIC resent. Only tests that could have any."""
    problems: list[str] = field(default_factory=list)

    def faults(self) -> Iterator[str]:
        yield from (f"{self.name}: {problem}" for problem in self.problems)
        for test, usual in self.stock.items():
            own, place = self.outcomes[test], f"{self.name}: {test}"
            if own.verdict != usual.verdict:
                yield f"{place} {own.verdict}, and {usual.verdict} on stock rxe: {own.reason or usual.reason}"
            elif usual.sent_packets and not self.crossed[test] and not _is_multicast(test):
                yield f"{place} sent nothing through the switch"
            elif self.disturbed.get(test) == 0:
                yield f"{place} met no pause or loss"

    def summary(self, disturbance: str) -> str:
        return (
            f"{self.name}: {_counts(self.outcomes)}; {sum(map(bool, self.crossed.values()))} sent "
            f"{sum(self.crossed.values()):,} packets through the switch, and {sum(map(bool, self.disturbed.values()))} "
            f"met {sum(self.disturbed.values()):,} {disturbance}"
        )


def _is_multicast(test: str) -> bool:
    """The fabric has no multicast. The host itself gives these datagrams to the group's members, as with stock rxe."""
    return "multicast" in test


def _counts(outcomes: Outcomes) -> str:
    verdicts = [each.verdict for each in outcomes.values()]
    return ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts)))


def _start_runner(fabric: testbed.Fabric) -> None:
    runner = f"python3 {_RUNNER.name} --dev $TESTBED_DEVICE --gid $TESTBED_GID_INDEX"
    script = f"hairpin && mkfifo requests replies && exec {runner} 0<>requests 1<>replies"
    fabric.start("h1", script, ready={"output": "ready"}, **_PATIENCE)


def _ask(fabric: testbed.Fabric, tests: list[str]) -> Outcomes:
    script = f'echo {" ".join(tests)} >requests; read -r line <replies; printf %s "$line"'
    return _parsed(fabric.exec("h1", script, **_PATIENCE).stdout)


def _run_silent_tests(fabric: testbed.Fabric, found: Comparison) -> list[str]:
    """Runs those that sent nothing on stock rxe, and returns the others."""
    found.outcomes |= _ask(fabric, [test for test, usual in found.stock.items() if not usual.sent_packets])
    return [test for test, usual in found.stock.items() if usual.sent_packets]


def _run_counted(fabric: testbed.Fabric, found: Comparison, test: str) -> testbed.Counters:
    before = fabric.counters()
    found.outcomes |= _ask(fabric, [test])
    fabric.wait("5ms")  # for its last ACKs, and the NIC's repair of them
    moved = fabric.counters() - before
    # All else that leaf1 sends to h1 is the rival's ACKs, which came from h2.
    found.crossed[test] = moved["ports.leaf1:h1.tx_packets"] - moved["ports.leaf1:h2.rx_packets"]
    return moved


def with_pfc(folder: Path, stock: Outcomes) -> Comparison:
    found = Comparison("PFC", stock)
    with testbed.Fabric(_PAUSING, folder / "pfc", engine="guest") as fabric:
        _start_runner(fabric)
        sending = _run_silent_tests(fabric, found)
        fabric.start("h2", _RIVAL, ready={"port": 18515})
        rival = fabric.start("h1", f"{_RIVAL} h2", **_PATIENCE)
        while rival.status == "running" and not fabric.counters()["ports.h1:leaf1.pause_rx"]:
            fabric.wait("50ms")
        for test in sending:
            pauses = _run_counted(fabric, found, test)["ports.h1:leaf1.pause_rx"]
            found.disturbed |= {test: pauses} if found.crossed[test] else {}
        if rival.status != "running":
            found.problems.append(f"the rival ended early: {rival.stderr}")
        if drops := fabric.counters()["ports.*.buffer_drops"]:
            found.problems.append(f"a lossless class dropped {drops} packets")
    found.problems += testbed.Result(fabric.folder).data["invalid_because"]
    return found


def with_selective_repeat(folder: Path, stock: Outcomes) -> Comparison:
    found = Comparison("selective repeat", stock)
    with testbed.Fabric(_LOSING, folder / "selective", engine="guest") as fabric:
        _start_runner(fabric)
        for test in _run_silent_tests(fabric, found):
            for _ in range(_MOST_TRIES):
                moved = _run_counted(fabric, found, test)
                if not moved["hosts.h1.control_sent"] + moved["ports.*.injected_drops"]:
                    break  # its transport is not reliable
                found.disturbed[test] = moved["hosts.h1.selective_resends"]
                if found.disturbed[test] or found.outcomes[test].verdict != stock[test].verdict:
                    break
    found.problems += testbed.Result(fabric.folder).data["invalid_because"]
    return found


def compare(folder: Path) -> tuple[list[str], str]:
    """Returns the faults, and a summary."""
    stock = on_stock_rxe(folder)
    paused, repaired = with_pfc(folder, stock), with_selective_repeat(folder, stock)
    sent = [each.sent_packets for each in stock.values() if each.sent_packets]
    usual = f"stock rxe: {_counts(stock)}; {len(sent)} sent {sum(sent):,} packets"
    faults = [] if sent else ["stock rxe: no test sent a packet"]
    faults += [*paused.faults(), *repaired.faults()]
    return faults, ". ".join([usual, paused.summary("pauses"), repaired.summary("resends")])


def soak(folder: Path) -> SoakOutcome:
    faults, summary = compare(folder)
    return SoakOutcome(summary, faults)


def rdma_core() -> Figure:
    """The figure is the count of faults, and each is listed."""
    with tempfile.TemporaryDirectory() as folder:
        faults, summary = compare(Path(folder))
    return Figure(len(faults), 0, "\n  ".join([summary, *faults]))
