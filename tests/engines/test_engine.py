"""The guest engine: repeatable, honest about its timing, and tidy when things go wrong."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import islice

import pytest

import testbed
from testbed.engines.guest import image, snapshots
from testbed.engines.guest.hardware import Accelerator, Hardware
from testbed.errors import MachineError
from testbed.paths import cache_folder
from testbed.system.archives import archive
from tests.support.machine import debian_machine
from tests.support.processes import is_gone, qemu_of, wait_for
from tests.support.scenarios import TESTBED, command, fabric, flow

LOSS = {"port": "leaf1:spine1", "loss": "1%"}
LOSSY = ["random-loss", "--set", "flows.a.bytes=2MB", "--set", "faults.0.loss=2%", "--set", "expect=[]"]
# They poll, draw random PSNs and ports, and lose packets beside the flow.
PROGRAMS = [{"kind": kind, "from": "h2", "to": "h5", "iterations": 20} for kind in ("pingpong", "rping")]


def start_long_run(folder, **options):
    arguments = [TESTBED, "run", "one-flow", "--set", "flows.a.bytes=10GB", "-o", folder]
    process = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options)
    while "running" not in (line := process.stderr.readline()):
        assert line
    return process


@pytest.mark.parametrize(
    ("workloads", "busy_loops"),
    [(PROGRAMS, 0), ([], 2), (PROGRAMS, 2)],
    ids=["programs", "flows-busy", "programs-busy"],
)
def test_runs_repeat_exactly_side_by_side(tmp_path, workloads, busy_loops):
    scenario = [*LOSSY, "--set", f"workloads={json.dumps(workloads)}"]
    assert command("run", *scenario, "-o", tmp_path / "alone").returncode == 0
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy_loops)]
    try:
        runs = [subprocess.Popen([TESTBED, "run", *scenario, "-o", tmp_path / name]) for name in ("first", "second")]
        assert [each.wait(600) for each in runs] == [0, 0]
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    for file in ("result.json", "series/ports.csv"):
        assert len({(tmp_path / name / file).read_bytes() for name in ("alone", "first", "second")}) == 1


def test_another_seed_gives_other_losses(run):
    first, second = (run("random-loss", {"flows.a.bytes": "4MB"}, seed=seed) for seed in (1, 2))
    assert first.data["ports"] != second.data["ports"]
    assert second.data["seed"] == 2


def test_a_stored_scenario_gives_the_stored_result(run):
    first = run("wrong-hop")
    again = run(first.folder / "scenario.yaml")
    assert again.data | {"scenario": "wrong-hop"} == first.data


def test_a_rebuilt_snapshot_gives_the_same_result(tmp_path, run):
    changes = {f"flows.{name}.bytes": "1MB" for name in "abc"} | {"faults": [LOSS], "workloads": PROGRAMS, "expect": []}
    first = run("incast-lossy", changes)
    assert first["ports.*.buffer_drops"] and first["ports.*.injected_drops"]
    for kind in ("systems", "programs"):
        (tmp_path / kind).symlink_to(cache_folder() / kind)
    environment = os.environ | {"TESTBED_CACHE": str(tmp_path)}
    done = command("run", first.folder / "scenario.yaml", "-o", tmp_path / "again", env=environment)
    assert "booting the guest" in done.stderr
    assert testbed.Result(tmp_path / "again").data | {"scenario": "incast-lossy"} == first.data
    assert (tmp_path / "again/series/psn.csv").read_bytes() == (first.folder / "series/psn.csv").read_bytes()


@pytest.mark.parametrize("verb", ["write", "read"])
def test_a_message_that_the_last_of_several_resends_completes_arrives_on_time(run, verb):
    lost = [{"port": "leaf1:spine1", "drop": {"flow": "a", "psn": psn}} for psn in range(9, 14)]
    result = run(fabric(flow(size=16 * 4096, verb=verb), faults=lost, nic={"recovery": "selective"}))
    assert result["hosts.h1.selective_resends"] >= len(lost)
    assert result["timing.delivery_lateness_us.worst"] <= 0.001  # the kernel's clock counts nanoseconds


def test_a_message_whose_short_last_packet_overtakes_on_another_plane_arrives_on_time(run):
    one_at_a_time, nic = flow(size=10 * 17000, message=17000, in_flight=1), {"recovery": "selective", "paths": 8}
    result = run(fabric(one_at_a_time, topology={"planes": 2}, nic=nic))
    assert result["hosts.h4.reordered_packets"] >= 10
    assert result["timing.delivery_lateness_us.worst"] <= 0.001


@pytest.mark.parametrize("port", ["h1:leaf1", "leaf1:h2"])
@pytest.mark.parametrize("recovery", ["go-back-n", "selective"])
def test_a_corrupted_packet_costs_a_round_trip_on_any_link(run, port, recovery):
    """The next packet draws the NAK, which is back 0.33 + 4.7 us after that left: 16 packets after the corrupted."""
    corrupt = {"port": port, "corrupt": {"psn": 3}}
    result = run(fabric(flow(target="h2"), topology={"leaves": 1}, faults=[corrupt], nic={"recovery": recovery}))
    resent = 16 if recovery == "go-back-n" else 1
    assert (result["flows.a.status"], result["flows.a.retransmitted_packets"]) == ("ok", resent)


def measured(result):
    return {key: value for key, value in result.data.items() if key not in ("scenario", "accelerator")}


@pytest.mark.parametrize("sections", [{}, {"switch": {"pfc": False, "buffer": "300KB"}}, {"profile": "mrc-like"}])
def test_watching_changes_no_result(run, sections):
    """A captured link's frames cross its veth, and are read again at its far end. All others stay in the qdisc."""
    flows = (flow(host, "h4", "2MB", host) for host in ("h1", "h2", "h5"))
    scenario = fabric(*flows, faults=[LOSS, {"port": "h2:leaf1", "corrupt": {"psn": 7}}], **sections)
    unwatched = run(scenario)
    assert unwatched["ports.*.injected_drops"] and unwatched["ports.*.ecn_marked"]
    assert measured(run(scenario | {"capture": ["*"]})) == measured(unwatched)


def test_flows_give_the_same_result_however_the_cpu_runs(run):
    """A build step makes the guest count instructions. Otherwise its CPU runs in real time, as under KVM."""
    collective = {"kind": "all-reduce", "bytes": "600KB"}
    scenario = fabric(flow(), flow("h2", name="b", verb="read"), workloads=[collective], faults=[LOSS])
    free, counted = run(scenario), run(scenario | {"setup": {"build": "true"}})
    assert (free["accelerator"] != "tcg-icount", counted["accelerator"]) == (True, "tcg-icount")
    assert measured(free) == measured(counted)


def test_the_guest_ignores_slowdown(run):
    assert measured(run(fabric(slowdown=16))) == measured(run(fabric()))


def test_a_long_run_tells_how_long_it_has_left(tmp_path):
    process = start_long_run(tmp_path)
    try:
        assert any(
            re.search(r"of the RDMA bytes.*about [\d.]+ (s|min|h) left", line) for line in islice(process.stderr, 8)
        )
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        (["expect=[]"], 0),
        (["expect=[{value: flows.a.naks, is: 2}]"], 1),
        (["expect=[]", "limit=20us"], 1),
        (["expect=[{value: flows.a.status, is: stalled}]", "limit=20us"], 0),
    ],
)
def test_exit_status(tmp_path, changes, status):
    done = command("run", "drop-one-packet", "-o", tmp_path, *(f"--set={change}" for change in changes))
    assert done.returncode == status
    assert ("Passed" in done.stdout) == (status == 0) == testbed.Result(tmp_path).passed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_no_guest_and_keeps_its_scenario(tmp_path, number):
    process = start_long_run(tmp_path)
    guest = wait_for(lambda: qemu_of(process.pid))
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_for(lambda: is_gone(guest), 60)
    assert testbed.load(tmp_path / "scenario.yaml").to_dict()["flows"][0]["bytes"] == "10GB"
    assert json.loads((tmp_path / "run.json").read_text())["versions"]["linux"]


def test_a_load_that_hangs_leaves_its_registers(tmp_path, run, monkeypatch):
    run("one-flow")  # the guest has booted without the short deadline
    monkeypatch.setenv("TESTBED_DEADLINE", "4")
    (tmp_path / "inside.py").write_text("def main(*_):\n    while True:\n        pass\n")
    step = ("loading", archive({"testbed/engines/guest/inside.py": tmp_path / "inside.py"}))
    hardware = Hardware(image.ensure(print).system, Accelerator.EMULATION)
    with pytest.raises(MachineError, match="guest hangs"):
        snapshots.restore(hardware, [step], tmp_path / "console.log", print)
    assert "CPL=3" in (tmp_path / "hung-cpu.log").read_text()


@pytest.mark.parametrize(("number", "words"), [(signal.SIGKILL, "guest stopped"), (signal.SIGSTOP, "guest hangs")])
def test_a_dead_or_hung_guest_is_a_clear_error(tmp_path, run, number, words):
    run("one-flow")  # its snapshots are made without the short deadline
    process = start_long_run(tmp_path, env=os.environ | {"TESTBED_DEADLINE": "10"})
    guest = wait_for(lambda: qemu_of(process.pid))
    os.kill(guest, number)
    printed = process.communicate(timeout=120)[1]
    assert (process.returncode, is_gone(guest)) == (3, True)
    assert words in printed
    assert str(tmp_path / "console.log") in printed


def test_a_panic_is_a_clear_error(tmp_path):
    with debian_machine(tmp_path / "console.log") as machine, pytest.raises(testbed.MachineError, match="panicked"):
        machine.shell("echo c >/proc/sysrq-trigger")
    assert "sysrq triggered crash" in (tmp_path / "console.log").read_text()


def test_a_killed_build_or_a_damaged_snapshot_does_not_spoil_the_next_run(tmp_path, run):
    run("drop-one-packet")
    cache = tmp_path / "cache"
    shutil.copytree(cache_folder() / "snapshots", cache / "snapshots", copy_function=os.symlink)
    for kind in ("systems", "programs"):
        (cache / kind).symlink_to(cache_folder() / kind)
    before = set((cache / "snapshots").iterdir())
    environment = os.environ | {"TESTBED_CACHE": str(cache)}
    arguments = ["run", "one-flow", "--set=topology.spines=3", "--set=flows.a.bytes=4KB", "--set=expect=[]"]
    killed = subprocess.Popen([TESTBED, *arguments], env=environment, cwd=tmp_path)
    wait_for(lambda: set((cache / "snapshots").glob("*.partial")) - before)
    killed.kill()
    killed.wait()
    assert command(*arguments, env=environment, cwd=tmp_path).returncode == 0
    made = max((path for path in (cache / "snapshots").glob("*/memory") if not path.is_symlink()), key=os.path.getmtime)
    os.truncate(made, 1_000_000)
    done = command(*arguments, env=environment, cwd=tmp_path)
    assert (done.returncode, "damaged" in done.stderr) == (0, True)


def test_sixteen_hosts_run_in_one_gib(run):
    flows = [flow(f"h{n + 1}", f"h{(n + 4) % 16 + 1}", "200KB", f"f{n}") for n in range(16)]
    result = run(fabric(*flows, topology={"leaves": 4, "spines": 2, "hosts_per_leaf": 4}))
    assert set(result["flows.*.status"]) == {"ok"}
    assert json.loads((result.folder / "run.json").read_text())["guest_memory_mib"] == 1024


def test_doctor_makes_a_transfer():
    done = command("doctor", "--engine", "guest")
    assert (done.returncode, "100 KB crossed" in done.stdout) == (0, True)


def test_demo_shows_drops_and_then_pauses(tmp_path):
    done = command("demo", cwd=tmp_path)
    rows = {line[:20].strip(): line[20:].split() for line in done.stdout.partition("side by side")[2].splitlines()}
    assert done.returncode == 0
    assert rows["packets dropped"][0] != "0" == rows["packets dropped"][1]
    assert rows["pause frames"][0] == "0" != rows["pause frames"][1]
