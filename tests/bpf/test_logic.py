"""The data path's logic in the real kernel, on frames that scapy crafts."""

import base64
import itertools
import random
from pathlib import Path

import pytest
from pytest import approx
from scapy.all import IP, TCP, UDP, Ether, Raw
from scapy.contrib.mac_control import MACControlClassBasedFlowControl as Pause
from scapy.contrib.roce import BTH
from scapy.contrib.roce import cnp as scapy_cnp

import testbed
from testbed.engines import programs
from testbed.engines.guest import image
from testbed.scenario.loading import resolved
from tests.support.icrc import icrc_of
from tests.support.machine import debian_machine

pytestmark = pytest.mark.xdist_group("bpf")
ECT, CE, ACK_REQUEST = 1, 2, 4
START, ADVANCE, NOTIFIED, SENT = range(4)
ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
EXPOSED = Path(__file__).with_name("exposed.bpf.c")
MAKEFILE = b"""
$(OUT)/exposed.bpf.o:
\tclang -target bpf -mcpu=v3 -O2 -g -fno-strict-aliasing -Ibpf -I/usr/include/$(MULTIARCH) -c exposed.bpf.c -o $@
"""


class Kernel:
    def __init__(self, machine):
        self._machine = machine

    def set(self, path, **values):
        table, _, rest = path.partition("[")
        self._machine.python(f"assign(tables[{table!r}][{rest}, **{values!r})")

    def run(self, program, calls):
        """Each call is a frame and its arguments. Returns the values, and the frames."""
        written = [(bytes(frame).hex(), *arguments) for frame, *arguments in calls]
        answers = self._machine.python(f"answer = [run({program!r}, *call) for call in {written!r}]")
        return [value for value, _ in answers], [bytes.fromhex(frame) for _, frame in answers]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    built, sources = image.ensure(print), programs.sources()
    sources |= {"Makefile": MAKEFILE + sources["Makefile"], "exposed.bpf.c": EXPOSED.read_bytes()}
    objects = image.compiled(built.system, built.architecture, print, "the tests' data path", sources)
    with debian_machine(tmp_path_factory.mktemp("bpf") / "console.log") as machine:
        packed = base64.b64encode((objects / "exposed.bpf.o").read_bytes()).decode()
        machine.check("base64 -d >/tmp/exposed.bpf.o", packed)
        machine.python("import sys; sys.path.append('/opt/kit/checkout/tests/bpf'); from runner import *")
        made = Kernel(machine)
        made.set("ports[1].set", node=1, rate=10**8, lossless=0b11000, priority_of=tuple(n >> 3 for n in range(64)))
        made.set("ports[2].set", node=1)
        yield made


def roce(size=100, tos=104, ttl=64, ackreq=0, **more):
    ip = IP(src="10.0.0.1", dst="10.0.0.4", tos=tos, ttl=ttl, **more)
    header = BTH(opcode=7, dqpn=17, psn=5, ackreq=ackreq)
    return ETHER / ip / UDP(sport=50000, dport=4791, chksum=0) / header / Raw(random.Random(size).randbytes(size))


@pytest.mark.parametrize(
    ("edits", "hops", "changed"),
    [(ECT, 0, {"tos": 106}), (CE, 0, {"tos": 107}), (0, 1, {"ttl": 63}), (ACK_REQUEST, 3, {"ackreq": 1, "ttl": 61})],
)
def test_edits_leave_both_checksums_right(kernel, edits, hops, changed):
    cases = [{"size": size, "id": number} for size in (4, 256, 1024, 3000) for number in (0, 9863, 0xFFFF)]
    _, edited = kernel.run("edit", [(roce(**case), edits, hops) for case in cases])
    assert edited == [bytes(roce(**case, **changed)) for case in cases]


def test_new_headers_leave_the_icrc_right_or_wrong_as_it_was(kernel):
    entropy, to_v1, from_v1 = 2, 8, 16
    plain = [roce(size, id=0, flags="DF") for size in (4, 256, 3000)]
    wanted = [frame.copy() for frame in plain]
    for frame in wanted:
        frame[UDP].sport = 0xC123
    assert kernel.run("rework", [(frame, entropy, 0xC123) for frame in plain])[1] == list(map(bytes, wanted))
    _, v1 = kernel.run("rework", [(frame, to_v1) for frame in plain])
    assert [frame[-4:] for frame in v1] == list(map(icrc_of, v1))
    _, back = kernel.run("rework", [(frame, from_v1, 50000) for frame in v1])
    assert [frame[12:] for frame in back] == [bytes(frame)[12:] for frame in plain]
    _, (damaged,) = kernel.run("rework", [(v1[1][:99] + b"?" + v1[1][100:], from_v1)])
    assert damaged[-4:] != icrc_of(damaged)


def test_a_cnp_is_scapys_byte_for_byte(kernel):
    _, (made,) = kernel.run("cnp", [(roce(), 4, 1, 0xABCDEF)])
    ip = IP(src="10.0.0.4", dst="10.0.0.1", tos=48 << 2 | 2, id=0, flags="DF")
    assert made[14:] == bytes(ip / UDP(sport=0, dport=4791, chksum=0) / scapy_cnp(0xABCDEF))


def test_frames_are_classified_by_dscp_and_port(kernel):
    others = [ETHER / IP(tos=26 << 2) / layer / Raw(bytes(40)) for layer in (TCP(dport=4791), UDP(dport=4792))]
    values, _ = kernel.run("classify", [(frame,) for frame in [roce(tos=0), roce(tos=106), roce(tos=255), *others]])
    assert values == [0x100, 0x103, 0x107, 3, 3]


def test_marking_follows_red(kernel):
    kernel.set("ports[2].set.classes[3].ecn", on=1, kmin=100_000, kmax=400_000, pmax=round(0.2 * 2**48))
    frame = bytes(roce(4, tos=106))
    for depth, chance, spread in ((100_000, 0, 0), (250_000, 0.1, 0.03), (400_000, 0.2, 0.04), (400_001, 1, 0)):
        assert sum(kernel.run("mark", [(frame, depth)] * 1000)[0]) / 1000 == approx(chance, abs=spread)
    assert kernel.run("mark", [(roce(tos=tos), 10**6) for tos in (104, 105, 106)])[0] == [0, 1, 1]


def test_xoff_headroom_and_xon(kernel):
    kernel.set("nodes[1].pools[0]", size=10**6)
    kernel.set("ports[1].set", xoff=5000, xon=2000, headroom=3000)
    fits, pausing = 1, 2
    assert kernel.run("admit", [(roce(1000 - 58),)] * 9)[0] == [fits] * 5 + [fits | pausing] * 3 + [pausing]
    assert kernel.run("release", [(roce(), 3)] * 8)[0] == [1] * 5 + [0] * 3


def test_a_pause_holds_only_enabled_lossless_priorities(kernel):
    frames = [
        Pause(c3_enabled=1, c3_pause_time=100, c4_pause_time=100),
        Pause(c4_enabled=1, c4_pause_time=1, c5_enabled=1, c5_pause_time=100),
        Pause(c3_enabled=1, c3_pause_time=0),
    ]
    assert kernel.run("obey", [(ETHER / frame,) for frame in frames])[0] == [0b01000, 0b11000, 0b10000]


def expected_rates(given, cnp_times, end_us):
    """DCQCN in floating point with real timers, a microsecond at a time, while nothing is sent. Rates are in Mb/s."""
    preset, g, initial_alpha, alpha_period, increase_period, steps, additive, hyper, floor, cut_period = given
    rate = target = 100_000.0
    alpha, stage, first, flagged, cut_due, alpha_at, increase_at = initial_alpha, 0, None, False, False, None, None
    for now in range(end_us):
        if now == alpha_at:
            alpha, flagged, alpha_at = (1 - g) * alpha + g * flagged, False, now + alpha_period
        cuts = cut_due and (now - first) % cut_period == 0
        if now == increase_at and not cuts:
            stage += 1
            # The others also want their byte counter past F for the hyper step.
            target += hyper if preset == "hpcc" and stage > steps + 1 else additive if stage > steps else 0
            target = min(target, 100_000) if preset == "hpcc" else target
            rate, increase_at = min((rate + target) / 2, 100_000), now + increase_period
            if preset == "mlx5" and rate == 100_000:
                target, alpha, stage, first, alpha_at, increase_at = rate, initial_alpha, 0, None, None, None
        if cuts or (now in cnp_times and not cut_period):
            target = rate if stage or not cut_period else target
            rate, stage, cut_due, increase_at = max(rate * (1 - alpha / 2), floor), 0, False, now + increase_period
        if now in cnp_times and not cut_period:
            alpha, alpha_at = (1 - g) * alpha + g, now + alpha_period
        elif now in cnp_times:
            flagged, cut_due = first is not None, True
            first, alpha_at = (now, now + alpha_period) if first is None else (first, alpha_at)
        yield rate


def rates_after(kernel, dcqcn, events):
    """A 100G queue pair's rate in Mb/s after each event. An event's value is microseconds, or MB for SENT."""
    use = resolved(testbed.load({"topology": {}, "nic": {"dcqcn": dcqcn}})).plugins.uses["h1"]["congestion_control"]
    kernel.set("nodes[1].nic.control", slot=1, handlers=0xFFFF)
    kernel.set("nodes[1].nic.control.host", parameters=tuple(use.numbers.values()))
    frame = bytes(roce(4))
    calls = [(frame, START, 10**8, 1), *((frame, event, value, 10**6) for event, value in events)]
    return [kbps / 1000 for kbps in kernel.run("react", calls)[0][1:]]


@pytest.mark.parametrize(
    "given",
    [
        ("paper", 1 / 256, 1, 55, 55, 5, 40, 200, 100, 0),
        ("mlx5", 5 / 1024, 1023 / 1024, 1, 300, 1, 5, 50, 1, 4),
        ("hpcc", 1 / 256, 1, 1, 900, 1, 50, 100, 100, 4),
    ],
    ids=lambda given: given[0],
)
def test_dcqcn_rate_curve(kernel, given):
    cnp_times, end_us = {10, 13, 71, 4402, 4403, 4777, 4790, 6001}, 12_000
    moments = sorted(cnp_times | set(range(0, end_us, 49)))
    events = [(event, now) for now in moments for event in (ADVANCE, NOTIFIED if now in cnp_times else ADVANCE)]
    rates = rates_after(kernel, given[0], events)[1::2]
    expected = list(expected_rates(given, cnp_times, end_us))
    assert rates == approx([expected[now] for now in moments], rel=1e-4)
    assert min(rates) < 0.35 * 100_000


@pytest.mark.parametrize(
    ("dcqcn", "is_released"),
    [("mlx5", True), ({"release": False}, False), ("hpcc", False), ("paper", False)],
)
def test_only_a_released_queue_pair_is_cut_again_as_at_first(kernel, dcqcn, is_released):
    events = [(event, at + wait) for at in (0, 10**5) for event, wait in ((ADVANCE, 0), (NOTIFIED, 0), (ADVANCE, 5))]
    _, _, first, recovered, _, second = rates_after(kernel, dcqcn, events)
    assert (first, recovered) == (approx(50_000, rel=0.025), 100_000)
    assert second == (first if is_released else approx(100_000, rel=5 / 1024 / 2))


def test_sending_alone_can_release_a_queue_pair(kernel):
    events = [(NOTIFIED, 0), (ADVANCE, 5), *[(SENT, 3)] * 15, (ADVANCE, 200), (NOTIFIED, 200), (ADVANCE, 205)]
    rates = rates_after(kernel, "mlx5", events)
    assert (rates[-2], rates[-1]) == (100_000, rates[1])


@pytest.mark.parametrize(
    ("changes", "steps"),
    [({}, [200, 0, 400, 600, 800]), ({"hyper_grows": False}, [200, 0, 200, 0, 200])],
)
def test_the_papers_hyper_increase_grows_and_quickens(kernel, changes, steps):
    """The byte counter is taken well past F. Then the timer's sixth expiry, at 330 us, is the first hyper step."""
    events = [*[(NOTIFIED, 0)] * 4, *[(SENT, 10)] * 12, *((ADVANCE, now) for now in (329, 330, 358, 385, 413, 440))]
    rates = rates_after(kernel, {"preset": "paper"} | changes, events)[-6:]
    target = 12_500 + (7 + 5) * 40  # the rate before the last cut, and the additive steps of both counts
    for (before, after), step in zip(itertools.pairwise(rates), steps, strict=True):
        target += step
        assert after == approx((before + target) / 2 if step else before, abs=0.01)
