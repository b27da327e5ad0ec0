"""Users' own congestion controls and load balancers, from their C files to the result."""

import struct
from pathlib import Path

import pytest
from pytest import approx
from scapy.all import IP, rdpcap

import testbed
from tests.support.scenarios import command, fabric, findings, flow, series

HEAD = '#include "plugin.h"\nstruct parameters { PARAMETER(way, count, "0"); };\nstruct state { u8 ring[8]; };\n'
ARGUMENTS = "struct flow *flow, struct state *state, const struct parameters *set"
HOSTS = ["h1", "h2", "h3", "h4", "h5", "h6"]

FIXED_RATE = f"""#include "plugin.h"
struct parameters {{ PARAMETER(speed, rate, "rate / 4"); PARAMETER(period, time, "10us"); }};
struct state {{ RECORDED(ticks, count); RECORDED(last_tick, time); }};
static void start({ARGUMENTS}) {{ flow->rate = set->speed; flow->timer = flow->now + set->period; }}
static void tick({ARGUMENTS})
{{
	state->ticks++;
	state->last_tick += set->period;
	flow->timer = flow->now + set->period;
}}
CONGESTION_CONTROL(.on_start = start, .on_timer = tick);
"""
UNRULY = f"""{HEAD}
static void start({ARGUMENTS})
{{
	flow->rate = set->way == 1 ? 0 : set->way == 2 ? -5 : set->way == 3 ? GBPS : flow->rate;
	flow->window = set->way == 4 ? -4096 : set->way == 5 ? 0 : flow->window;
	flow->timer = set->way == 3 ? NEVER : flow->now + MS;
	if (set->way == 6)
		flow->timer = flow->now;
}}
static void ack({ARGUMENTS}, const struct ack *ack) {{}}
static void tick({ARGUMENTS}) {{ flow->timer = set->way == 6 ? flow->now + 55 : NEVER; }}
CONGESTION_CONTROL(.on_start = start, .on_ack = ack, .on_timer = tick);
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, name="mine.c"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return save


def test_a_users_control_sets_the_rate_and_its_run_folder_stands_alone(saved, tmp_path):
    mine = saved(FIXED_RATE)
    flows = [flow(size="500KB"), flow("h5", "h6", "500KB", "b"), flow("h3", "h2", "500KB", "c")]
    overrides = {"h5": {"congestion_control": {"speed": "10G"}}, "h3": {"congestion_control": "none"}}
    scenario = fabric(*flows, nic={"congestion_control": mine}, overrides=overrides)
    result = testbed.run(scenario, tmp_path / "run", engine="guest")
    wire_us = 500_000 * 4178 / 4096 * 8 / 1000
    assert [each["fct_us"] for each in result.data["flows"]] == approx(
        [wire_us / 25, wire_us / 10, wire_us / 100], abs=10
    )
    ticks = series(result, "values", flow="b", name="ticks")
    assert [row["value"] for row in ticks] == approx([row["time_us"] // 10 for row in ticks], abs=1) and len(ticks) > 50
    assert series(result, "values", flow="b", name="last_tick_us")[-1]["value"] == 10 * ticks[-1]["value"]
    assert "last_tick_us" in (result.folder / "report.html").read_text()
    (tmp_path / "mine.c").unlink()
    assert (result.folder / "plugins/0/mine.c").read_text() == FIXED_RATE
    again = testbed.run(result.folder / "scenario.yaml", tmp_path / "again", engine="guest")
    assert again.data["flows"] == result.data["flows"]


def test_a_control_that_misbehaves_gets_a_finding_and_hangs_nothing(run, saved):
    flows = [flow(host, HOSTS[number - 1], "40KB", host) for number, host in enumerate(HOSTS)]
    ways = {host: {"congestion_control": {"way": way}} for way, host in enumerate(HOSTS, 1)}
    nic = {"congestion_control": saved(UNRULY)}
    result = run(fabric(*flows, nic=nic, overrides=ways, limit="15ms"))
    said = {each["text"][3:5]: each["text"] for each in findings(result, "plugin-fault")}
    expected = ["a rate of 0", "absurd rate", "never set its timer", "absurd window", "window of 0", "less than 100 ns"]
    assert [words in said[host] for host, words in zip(HOSTS, expected, strict=True)] == [True] * 6
    assert [each["status"] for each in result.data["flows"]] == ["stalled", *["ok"] * 5]
    assert not findings(run(fabric(*flows, nic=nic)), "plugin-fault")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("flow->rat = 1;", "no member named 'rat'"),
        ("flow->rate = flow->rate * 0.5 + flow->mtu / 3.0;", "floating point"),
        ("state->ring[flow->mtu] = 1;", "Keep each index within its array"),
        ("while (flow->rate != flow->mtu) flow->rate = random_below(flow, flow->line_rate);", "constant bound"),
    ],
)
def test_a_complaint_names_the_users_line(saved, tmp_path, body, words):
    saved(f"{HEAD}static void start({ARGUMENTS})\n{{\n\t{body}\n}}\nCONGESTION_CONTROL(.on_start = start);\n")
    done = command("run", "one-flow", "--set", f"nic.congestion_control={tmp_path}/mine.c", cwd=tmp_path)
    assert done.returncode == 2 and "mine.c:6" in done.stderr and words in done.stderr, done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("kind", ["congestion-control", "load-balancer"])
def test_what_new_writes_runs(cli, kind):
    cli("new", kind, "first")
    assert "Passed" in cli("run", "first.yaml", "-o", "run")
    assert series(testbed.Result("run"), "values", name="delay_us" if kind == "congestion-control" else "avoided")


def test_a_sweep_takes_the_file_to_its_workers(cli, saved):
    saved(FIXED_RATE)
    saved(
        "topology: {leaves: 2}\nnic: {congestion_control: ./mine.c}\nflows: [{from: h1, to: h4, bytes: 1MB}]", "s.yaml"
    )
    cli("sweep", "s.yaml", "--vary", "nic.congestion_control.speed=10G,20G", "-o", "sweep")
    slow, fast = (testbed.Result(path.parent) for path in sorted(Path("sweep").rglob("result.json")))
    assert (slow["flows.0.goodput_gbps"], fast["flows.0.goodput_gbps"]) == approx((9.8, 19.6), rel=0.03)


@pytest.mark.parametrize("recovery", ["go-back-n", "selective"])
def test_hop_records_travel_in_the_frames_whether_or_not_anybody_watches(run, recovery):
    scenario = fabric(
        flow(size="200KB"), flow("h5", "h4", "200KB", "b"), nic={"congestion_control": "hpcc", "recovery": recovery}
    )
    watched = run(scenario | {"capture": ["leaf2:h4", "h4:leaf2", "spine1:leaf2"]})
    assert watched.data["flows"] == run(scenario).data["flows"]
    frames = [(each[IP].src, each[IP].dst, bytes(each)) for each in rdpcap(str(watched.folder / "capture.pcapng"))]
    stamps = [frame[-76:] for source, _, frame in frames if source == "10.0.0.1" and len(frame) > 4096]
    echoed = [frame[-76:] for _, target, frame in frames if target == "10.0.0.1" and frame[42] in (0xC0, 0xC2)]
    whole = [stamp for stamp in stamps if stamp[13] == 3]
    assert {stamp[13] for stamp in stamps} == {2, 3} and len(whole) == 48
    assert {stamp[16:] for stamp in whole} <= {stamp[16:] for stamp in echoed}
    times, sent, queues, rates = zip(*(struct.unpack_from("!IIHH", stamp, 16 + 2 * 12) for stamp in whole), strict=True)
    assert set(rates) == {100_000 // 25} and list(times) == sorted(times)
    assert max(queues) * 256 == approx(watched["ports.leaf2:h4.peak_queue_bytes"], abs=3 * 4250)
    assert sent[-1] <= watched["ports.leaf2:h4.tx_bytes"] + 24 * watched["ports.leaf2:h4.tx_packets"]


@pytest.mark.parametrize("recovery", ["go-back-n", "selective"])
@pytest.mark.parametrize("control", ["rccc", "hpcc", "swift"])
def test_feedback_survives_losses_both_ways(run, control, recovery):
    flows = [
        flow(size="300KB"),
        flow("h2", "h4", "300KB", "b", verb="read"),
        flow("h5", "h4", "30KB", "c", message="1KB"),
    ]
    faults = [{"link": "leaf2:h4", "loss": "4%"}]
    result = run(fabric(*flows, faults=faults, nic={"congestion_control": control, "recovery": recovery}))
    assert [each["status"] for each in result.data["flows"]] == ["ok"] * 3
    assert result["ports.h4:leaf2.injected_drops"] and not findings(result, "plugin-fault")


@pytest.mark.parametrize(
    "changes",
    [
        {"topology.ip": 6, "switch.routing": "srv6"},
        {"topology.mtu": 256, "faults": [{"link": "leaf2:h4", "duplicate": "20%"}]},
        {"profile": "uec-like", "switch.trim": "20KB"},
    ],
)
def test_stamps_go_with_other_framings(run, changes):
    scenario = fabric(flow(size="300KB"), flow("h2", "h4", "300KB", "b"), nic={"congestion_control": "hpcc"})
    plain, watched = (run(scenario | more, changes) for more in ({}, {"capture": ["*"]}))
    assert plain.passed and plain.data["flows"] == watched.data["flows"]
    assert not plain["flows.*.timeouts"] and series(plain, "values", name="utilisation")[-1]["value"] != 1


def test_dcqcn_gets_its_cnps_from_a_receiver_that_runs_something_else(run):
    faults = [{"port": "leaf2:h4", "mark": {"flow": "a", "psn": 20}}]
    cnps = [
        run(fabric(flow(size="200KB"), faults=faults, overrides={"h4": {"congestion_control": control}}))[
            "flows.a.cnps"
        ]
        for control in ("hpcc", "none")
    ]
    assert cnps == [1, 0]


@pytest.mark.parametrize("line", ['%:include "{}"', '__asm__(".include \\"{}\\"");'])
def test_a_plugin_cannot_read_other_files(saved, tmp_path, line):
    answers = saved("the_answer_is_42\n", "answers.txt")
    mine = saved(line.format(answers) + "\n" + FIXED_RATE)
    with pytest.raises(testbed.InputError, match="does not compile") as refusal:
        testbed.run(fabric(flow(), nic={"congestion_control": mine}), tmp_path / "run", engine="guest")
    assert "the_answer" not in str(refusal.value)
