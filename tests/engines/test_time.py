"""One clock: whatever a program or the kernel waits for takes the fabric time that it would take on a real host.

Each wait is timed twice where it can be: by the program's own clock, and by the fabric's (`time_us`, or a capture).
"""

import re
from itertools import pairwise
from pathlib import Path

import pytest
from pytest import approx

from tests.support.icrc import icrc_of
from tests.support.probe import SETUP, outcome, send, serve
from tests.support.scenarios import series, tshark

TIMERS = Path(__file__).parents[1] / "programs" / "timers.c"
WITH_TIMERS = {"topology": {"leaves": 2}, "setup": {"files": [str(TIMERS)], "build": "gcc -w -O1 -static timers.c"}}
WITH_PROBE = {"topology": {"leaves": 2}, "setup": SETUP}
WITH_TOOLS = {"topology": {"leaves": 2}, "setup": {"packages": ["fio", "hey", "nftables", "tcpdump"]}}
ROUND_TRIP_US = 4 * (2 + (1082 + 86) * 8e-5)  # of the probe's message and its ACK
RETRY_EXCEEDED, RNR_RETRY_EXCEEDED = 12, 13
SPINS_IN_THE_KERNEL = "--ioengine=io_uring --sqthread_poll=1 --filename=/dev/shm/file --size=1M --runtime=20ms"
WAITS_US = {
    **dict.fromkeys(["usleep", "poll", "select", "epoll", "timerfd", "semaphore"], 10_000),
    **dict.fromkeys(["spin-on-clock", "spin-on-cpu-time", "spin-on-cycles", "call-until-signal"], 3000),
    **dict.fromkeys(["alarm", "spin-until-signal", "spin-until-thread"], 2_000_000),
}


def on_time(us):
    return approx(us, rel=0.02, abs=5)


def times_us(fabric, commands):
    moved = fabric.run(commands=[{"name": name, "host": "h1", "run": run} for name, run in commands.items()])
    return {each["name"]: (each["time_us"], each["stdout"]) for each in moved.data["commands"]}


@pytest.mark.fabric(WITH_TIMERS)
def test_every_wait_of_a_static_program_is_in_fabric_time(fabric):
    ended = times_us(fabric, {way: ["./a.out", way, us] for way, us in WAITS_US.items()})
    expected = {way: on_time(us) for way, us in WAITS_US.items()}
    assert {way: by_fabric for way, (by_fabric, _) in ended.items()} == expected
    assert {way: float(printed) for way, (_, printed) in ended.items()} == expected
    # On arm64 the kernel shows twice the counter's rate.
    assert re.search(r"cpu MHz\s*: 1000\.000|BogoMIPS\s*: 2000\.00", fabric.exec("h1", "cat /proc/cpuinfo").stdout)


@pytest.mark.fabric(WITH_TIMERS)
def test_the_kernel_sleeps_for_a_lock_that_a_sleeping_reader_holds(fabric):
    """A stock kernel would first spin for 10 us of a clock that stands still meanwhile."""
    program = TIMERS.with_name("contended_lock.py").read_text()
    assert float(fabric.exec("h1", ["python3", "-IS", "-c", program]).stdout) == approx(1000, rel=0.1)


@pytest.mark.fabric(WITH_TIMERS)
def test_short_waits_are_right_too(fabric):
    for way in ("usleep", "spin-on-clock", "spin-until-thread"):
        assert float(fabric.exec("h1", ["./a.out", way, 100]).stdout) == approx(100, abs=2)


@pytest.mark.fabric(WITH_TIMERS)
def test_computation_takes_the_stated_time_however_many_compute(fabric):
    """Four million instructions are free. Each further one takes a nanosecond."""
    assert float(fabric.exec("h1", ["./a.out", "compute", 3_000_000, 1]).stdout) == 0
    assert float(fabric.exec("h1", ["./a.out", "compute-after-spin", 3_000_000]).stdout) == 0
    alone = float(fabric.exec("h1", ["./a.out", "compute", 54_000_000, 1]).stdout)
    assert alone == on_time(50_000)
    crowd = [{"host": f"h{n}", "run": ["./a.out", "compute", 54_000_000, 2]} for n in (1, 2, 3)]
    assert list(map(float, fabric.run(commands=crowd)["commands.*.stdout"])) == [on_time(alone)] * 3


@pytest.mark.fabric({"topology": {"leaves": 2}})
def test_a_shell_and_ping(fabric):
    ended = times_us(fabric, {"nap": "sleep 0.01", "alarm": "timeout 0.3 sleep 5; true", "ping": "ping -c1 h4"})
    assert (ended["nap"][0], ended["alarm"][0]) == (on_time(10_000), on_time(300_000))
    assert "time=0.008 ms" in ended["ping"][1]  # four links of 1 us, each way
    assert "ttl=61" in ended["ping"][1]


@pytest.mark.fabric({"topology": {"leaves": 2}})
@pytest.mark.parametrize("look", ["test -e done", "ls done"])
def test_a_script_that_never_sleeps_lets_time_pass(fabric, look):
    ((took_us, _),) = times_us(fabric, {"loop": f"(sleep 0.0001; touch done) & until {look}; do :; done"}).values()
    assert 100 <= took_us <= 200  # each charge doubles what it has paid


def test_an_idle_hour_passes_without_events_in_the_fabric(run):
    script = "ping -c1 h4; sleep 3600; ping -c1 h4; date -u +%T"
    result = run({"topology": {"leaves": 2}, "commands": [{"host": "h1", "run": script, "deadline": "4000s"}]})
    assert result["commands.0.time_us"] == approx(3600e6, abs=1000)
    assert result["commands.0.stdout"].endswith("01:00:00\n")
    assert not [row for row in series(result, "ports") if 1000 < row["time_us"] < 3599e6]


@pytest.mark.fabric(WITH_PROBE)
@pytest.mark.parametrize(
    ("rnr_timer", "rnr_retries", "status", "took_us"),
    [
        (12, 6, 0, 2 * 640 + 3 * ROUND_TRIP_US),  # the second retry finds the receive
        (12, 1, RNR_RETRY_EXCEEDED, 640 + 2 * ROUND_TRIP_US),
        (0, 6, 0, 655_360 + 2 * ROUND_TRIP_US),
    ],
)
def test_the_rnr_timer_against_a_receiver_that_posts_1_ms_late(fabric, rnr_timer, rnr_retries, status, took_us):
    serve(fabric, late_us=1000, rnr_timer=rnr_timer, rnr_retries=rnr_retries)
    assert outcome(send(fabric, pause_us=50)) == (status, approx(took_us, abs=1))
    assert fabric.counters()["hosts.h1.local_ack_timeout_err"] == 0


@pytest.mark.fabric(WITH_PROBE)
def test_timeout_20_without_retries_fails_after_4_29_s(fabric):
    serve(fabric)
    client = send(fabric, retries=0, pause_us=100, timeout=20)
    fabric.inject(port="leaf2:h4", loss="100%")
    assert outcome(client) == (RETRY_EXCEEDED, approx(4.096 * 2**20, abs=1))


def test_rdma_cm_and_tcp_retry_in_fabric_time(run):
    """Both use the kernel's timer wheel, which ticks every 4 ms and rounds long timers up by an eighth at most."""
    echo = "import socket, time; s = socket.create_{}((NAME, 9)){}"
    server = echo.format("server", "; s.accept()[0].recv(1)").replace("NAME", "''")
    client = echo.format("connection", "; time.sleep(0.1); s.send(b'x'); time.sleep(1)").replace("NAME", "'h5'")
    commands = [
        {"host": "h5", "run": ["python3", "-c", server], "ready": {"port": 9}},
        {"host": "h2", "run": ["python3", "-c", client]},
        {"host": "h1", "run": "timeout 10 rping -c -a h4; true"},
    ]
    faults = [
        {"port": "leaf2:h4", "loss": "100%"},
        {"port": "leaf2:h5", "loss": "100%", "start": "50ms", "end": "200ms"},
    ]
    result = run({"topology": {"leaves": 2}, "commands": commands, "faults": faults, "capture": ["spine1:leaf2"]})

    def gaps_ms(shown):
        times = [float(time) * 1000 for (time,) in tshark(result, shown, "frame.time_relative")]
        return [later - earlier for earlier, later in pairwise(times)]

    (retransmission,) = gaps_ms("tcp.len == 1")
    assert 200 <= retransmission <= 208  # the least timeout, and the round trip as a whole tick
    # The response timeout of 2^20 x 4.096 us and twice the packet's lifetime, both of which Linux rounds to 2^n ms.
    requests = gaps_ms("infiniband.cm.req")
    assert len(requests) == 2
    assert all(4096 + 2 * 256 <= gap <= (4096 + 2 * 256) * 9 / 8 for gap in requests), requests


def test_ib_write_bw_sends_for_its_duration(run):
    perftest = {"kind": "perftest", "test": "ib_write_bw", "from": "h1", "to": "h4", "size": 4096}
    options = ["-D", 5, "--tx-depth=8", "--cq-mod=1"]
    result = run({"topology": {"leaves": 2, "rate": "10M"}, "workloads": [perftest | {"options": options}]})
    sent = series(result, "psn")
    assert sent[-1]["time_us"] - sent[0]["time_us"] == on_time(5e6)
    assert result["hosts.h4.rcvd_pkts"] == approx(5 * 10e6 / 8 / (4096 + 98), rel=0.02)


def test_spinning_on_memory_agrees_with_polling_a_queue(run):
    tests = {"ib_write_lat": ("h1", "h4"), "ib_send_lat": ("h2", "h5")}
    workloads = [{"name": test, "kind": "perftest", "test": test, "from": a, "to": b} for test, (a, b) in tests.items()]
    result = run({"topology": {"leaves": 2}, "workloads": workloads})
    one_way_us = 4 * (1 + 102 * 8e-5)
    printed = [result[f"workloads.{test}.{key}"] for test in tests for key in ("latency_us", "latency_p99_us")]
    assert printed == approx([one_way_us] * 4, abs=0.02)


@pytest.mark.xdist_group("tools")
@pytest.mark.fabric(WITH_TOOLS)
def test_fio_and_a_go_program(fabric):
    fio = "fio --name=paced --ioengine=null --size=1G --bs=4k --rate_iops=1000 --time_based --runtime=200ms"
    ended = times_us(fabric, {"fio": fio, "go": "hey -z 300ms -c 1 -q 10 http://localhost:1"})
    assert int(re.search(r"run=(\d+)", ended["fio"][1])[1]) == on_time(200)
    assert int(re.search(r"total=(\d+)", ended["fio"][1])[1]) == on_time(200)
    assert "err= 0" in fabric.exec("h1", f"{fio} {SPINS_IN_THE_KERNEL}").stdout
    by_go_us = float(re.search(r"Total:\s*([\d.]+)", ended["go"][1])[1]) * 1e6
    assert ended["go"][0] == on_time(by_go_us)
    assert by_go_us in (on_time(300_000), on_time(400_000))  # its last request and its end fall due together


@pytest.mark.xdist_group("tools")
@pytest.mark.fabric(WITH_TOOLS)
def test_a_host_that_watches_sees_every_frame_whole(fabric):
    """Unwatched hosts take short cuts past their IP layer, and leave the ICRC out."""
    from scapy.all import Ether

    flows = [{"from": "h1", "to": "h4", "bytes": 5 * 4096}]
    watcher = fabric.start("h4", "tcpdump -Z root -i eth0 -U --immediate-mode -xx udp", ready={"output": "listening"})
    count = "add table t; add chain t c { type filter hook output priority 0; }; add rule t c udp dport 4791 counter"
    fabric.exec("h2", ["nft", count])
    fabric.run(flows=flows)
    fabric.run(flows=[flows[0] | {"from": "h2", "to": "h5"}])
    dumps = re.split(r"^\d.*\n", watcher.stop().stdout, flags=re.M)[1:]
    frames = [Ether(bytes.fromhex(re.sub(r"0x\w+:", "", dump))) for dump in dumps]
    assert [frame.ttl for frame in frames if frame.payload.src == "10.0.0.1"] == [61] * 5
    assert all(bytes(frame).endswith(icrc_of(bytes(frame))) for frame in frames)
    assert "packets 5 " in fabric.exec("h2", "nft list ruleset").stdout
