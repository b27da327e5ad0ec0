"""Schedules that are written by hand, against their closed forms. All links are 100G and 1 us."""

import pytest
from pytest import approx

import testbed
from testbed.experiment.compiler import schedules
from testbed.scenario.loading import resolved
from testbed.scenario.traffic import sections
from testbed.scenario.traffic.schedule import NO_STREAM, NOT_REACHED, Rank, Schedule
from testbed.scenario.traffic.scheduled import ScheduleWorkload
from testbed.scenario.values.clock import MS, US
from tests.support.scenarios import NO_DCQCN


def one_way_us(size, links):
    """Stored and forwarded: all the packets on one link, and the first on each of the others."""
    packets = max(1, -(-size // 4096))
    return links + (size + 82 * packets + 20 + (links - 1) * (min(size, 4096) + 98)) * 8e-5


def on_hosts(*hosts):
    return Schedule([Rank(host, (host,)) for host in hosts], inner_rate=800 * 10**9)


def move(schedule, source, target, size, after=(), channel=0, receive_after=()):
    send, receive = schedule.send(source, size, channel, after), schedule.receive(target, receive_after)
    schedule.match(send, receive)
    return send, receive


@pytest.fixture
def written(monkeypatch):
    """Gives the scenario in which a schedule is the workload `job`."""

    def scenario_of(schedule, qps=1, **more):
        class Given(ScheduleWorkload):
            def expand(self, around):
                return self.scheduled(schedule, around.graph)

        monkeypatch.setitem(sections.KINDS, "given", Given)
        job = {"kind": "given", "name": "job", "qps": qps, "start": "7us"}
        return testbed.load({"topology": {"leaves": 2}, "nic": NO_DCQCN, "workloads": [job], **more})

    return scenario_of


@pytest.fixture
def carry_out(written, tmp_path, monkeypatch):
    """Returns the result, and the times of the operations."""

    def run(schedule, **more):
        seen, read = [], schedules.times_from
        monkeypatch.setattr(schedules, "times_from", lambda data: seen.append(read(data)) or seen[0])
        result = testbed.run(written(schedule, **more), tmp_path / "run", engine="guest")
        assert result.data["valid"], result.data["invalid_because"]
        return result, seen[0]

    return run


def test_computes_are_exact_and_take_turns_only_on_one_stream(carry_out):
    """Nothing here crosses the fabric. An inner link of 800G takes 10 ps for a byte."""
    schedule = on_hosts("h1", "h1", "h2")
    first, second = (schedule.compute(0, 1_000_333) for _ in range(2))
    beside = [schedule.compute(0, 5 * MS, stream=1), schedule.compute(2, 5 * MS)]
    with_second = schedule.compute(1, 7, NO_STREAM)
    schedule.after_start(with_second, second)
    chain = first
    for _ in range(1000):  # each far shorter than a step of the kernel's clock
        chain = schedule.compute(1, 3, after=[chain])
    inner = [move(schedule, 0, 1, 1000, [second])[1] for _ in range(2)]
    result, times = carry_out(schedule)
    assert [times.ends[each] for each in (first, second, *beside)] == [1_000_333, 2_000_666, 5 * MS, 5 * MS]
    assert (times.starts[second], times.ends[with_second], times.ends[chain]) == (1_000_333, 1_000_340, 1_003_333)
    assert [times.ends[each] for each in inner] == [2_010_666, 2_020_666]
    assert (result["workloads.job.time_us"], result["workloads.job.bytes"], result.problems) == (5000, 2000, [])
    assert result["ports.*.tx_packets"] == 0


@pytest.mark.parametrize("qps", [1, 3])
def test_a_chain_takes_the_sum_of_its_hops(carry_out, qps):
    """Each rank computes for 10 us before it passes the data on. The last send is larger than its landing memory."""
    schedule, sizes, hops, after = on_hosts("h1", "h2", "h4", "h5", "h3"), [0, 1, 300_001, 8_000_000], [], []
    for rank, size in enumerate(sizes):
        hops.append(move(schedule, rank, rank + 1, size, after))
        after = [schedule.compute(rank + 1, 10 * US, after=[hops[-1][1]])]
    result, times = carry_out(schedule, qps=qps)
    wanted = [one_way_us(size, links) for size, links in zip(sizes, (2, 4, 2, 4), strict=True)]
    assert [(times.ends[receive] - times.starts[send]) / US for send, receive in hops] == approx(wanted, rel=0.02)
    assert [(times.ends[send] - times.ends[receive]) / US for send, receive in hops] == approx([2, 4, 2, 4], rel=0.02)
    assert result["workloads.job.time_us"] == approx(sum(wanted) + 40, rel=0.002)
    assert result["flows.*.delivered_bytes"] == result["workloads.job.bytes"] == sum(sizes)


def test_a_send_does_not_wait_for_its_receive(carry_out):
    schedule = on_hosts("h1", "h2")
    send, receive = move(schedule, 0, 1, 8, receive_after=[schedule.compute(1, 50 * US)])
    _, times = carry_out(schedule)
    assert (times.ends[send] / US, times.ends[receive]) == (approx(4, rel=0.02), 50 * US)


def test_sends_of_all_sizes_share_a_connection_and_arrive_intact_under_loss(carry_out):
    """A small window gives a small landing ring, which these go round many times."""
    schedule, sizes = on_hosts("h1", "h4"), [(7**number) % 90_001 * (number % 3 > 0) for number in range(300)]
    receives = [move(schedule, 0, 1, size, channel=number % 2)[1] for number, size in enumerate(sizes)]
    lossy = {"faults": [{"link": "leaf1:spine1", "loss": "0.5%"}], "nic": NO_DCQCN | {"max_in_flight": 16}}
    result, times = carry_out(schedule, **lossy)
    assert (result["workloads.job.status"], result["flows.*.delivered_bytes"]) == ("ok", sum(sizes))
    assert result["faults.0.hits"] > 0
    for on_one_channel in (receives[::2], receives[1::2]):
        assert (ends := [times.ends[each] for each in on_one_channel]) == sorted(ends)


def test_queue_pairs_and_landing_memory_do_not_grow_with_the_sends(written):
    def job_of(sends):
        schedule = on_hosts("h1", "h2", "h4")
        for number in range(sends):
            move(schedule, number % 3, (number + 1) % 3, 10**7, channel=number % 2)
        scenario = resolved(written(schedule, limit="1s"))
        return sum(flow.qps for flow in scenario.traffic.flows), scenario.sizing.memory_mib

    assert job_of(50_000) == job_of(6) == (3 * 2, 1024)


def test_a_schedule_that_still_computes_at_the_limit_is_stalled(carry_out):
    schedule = on_hosts("h1", "h2")
    _, receive = move(schedule, 0, 1, 8)
    long = schedule.compute(1, 2 * MS, after=[receive])
    result, times = carry_out(schedule, limit="1ms")
    assert (times.starts[long], times.ends[long]) == (times.ends[receive], NOT_REACHED)
    assert (result["workloads.job.status"], result["flows.0.status"]) == ("stalled", "ok")
    assert result.problems == ["workload job did not finish: it was still computing at the `limit`"]


def test_one_failed_connection_ends_the_schedule(carry_out):
    schedule = on_hosts("h1", "h4", "h5")
    move(schedule, 1, 2, 8, [move(schedule, 0, 1, 8)[1]])
    schedule.compute(2, 900 * MS)
    result, _ = carry_out(schedule, faults=[{"port": "leaf2:h4", "loss": "100%"}], limit="1s")
    assert (result["workloads.job.status"], result["flows.*.status"]) == ("failed", ["failed"] * 2)
    assert "retry counter exceeded" in result["workloads.job.error"]
    assert result["duration_us"] < 100_000


def test_damage_that_the_icrc_cannot_see_is_found(carry_out, tmp_path):
    """These five bytes are the CRC's own polynomial, so adding them to a payload leaves its CRC as it was."""
    (program := tmp_path / "damage.c").write_text("""
        int fault(struct __sk_buff *skb)
        {
            u64 bytes;

            if (!bpf_skb_load_bytes(skb, 2000, &bytes, 8)) {
                bytes ^= 0x1DB710641;
                bpf_skb_store_bytes(skb, 2000, &bytes, 8, 0);
            }
            return 0;
        }
    """)
    schedule = on_hosts("h1", "h4")
    _, receive = move(schedule, 0, 1, 4096)
    plain = [{"from": "h2", "to": "h4", "bytes": size} for size in (1024, 4096)]  # the first is too short to be hit
    result, times = carry_out(schedule, flows=plain, faults=[{"port": "leaf2:h4", "program": str(program)}])
    assert [flow.get("error") for flow in result.data["flows"]] == [
        None,
        *["message 0 arrived with wrong contents"] * 2,
    ]
    assert (result["workloads.job.status"], times.ends[receive]) == ("failed", NOT_REACHED)
