"""Users' own programs on a live fabric, and the troubles that users report."""

import re
import signal

import pytest
from pytest import approx

import testbed
from tests.support.probe import PROBE, SETUP, outcome, send, serve
from tests.support.scenarios import findings

pytestmark = pytest.mark.fabric({"topology": {"leaves": 2}, "setup": SETUP})


def test_a_host_has_its_name_its_device_and_its_neighbours_names(fabric):
    script = "hostname; ibv_devices | grep -c rxe; getent hosts h4; cat /sys/class/infiniband/$TESTBED_DEVICE/parent"
    assert fabric.exec("h2", script).stdout.split() == ["h2", "1", "10.0.0.4", "h4", "eth0"]


@pytest.mark.parametrize("ipv6", [False, True])
def test_the_gid_index_is_right_for_every_library(fabric, ipv6):
    for host in ("h1", "h4") if ipv6 else ():
        assert "inet6" in fabric.exec(host, "sysctl -w net.ipv6.conf.eth0.disable_ipv6=0; ip addr show eth0").stdout
    for variable in ("TESTBED_GID_INDEX", "UCX_IB_GID_INDEX", "FI_VERBS_GID_IDX", "NCCL_IB_GID_INDEX"):
        gid = fabric.exec("h4", f"cat /sys/class/infiniband/$TESTBED_DEVICE/ports/1/gids/${variable}").stdout
        assert gid.endswith("ffff:0a00:0004\n")
    moved = fabric.run(workloads=[{"kind": "pingpong", "from": "h1", "to": "h4", "iterations": 5}])
    assert moved["commands.pingpong:client.roce_bytes"] == 2 * 5 * 4096


def test_arguments_input_and_variables_arrive_as_typed(fabric):
    awkward = ["a b", "$HOME", "it's", '"quoted"', "*", "", "`id`;", "µ\n"]
    assert fabric.exec("h1", ["printf", "%s\\0", *awkward]).stdout.split("\0")[:-1] == awkward
    assert fabric.exec("h1", ["printenv", "ODD"], env={"ODD": "$x 'y'"}).stdout == "$x 'y'\n"
    assert fabric.exec("h1", ["wc", "-c"], input="x" * 300_000).stdout == "300000\n"


def test_a_program_measures_fabric_time(fabric):
    serve(fabric)
    assert outcome(send(fabric)) == (0, approx(4 * (2 + (1082 + 86) * 8e-5), rel=0.02))


def test_a_traffic_class_of_0_is_found_on_the_wire(run):
    (finding,) = findings(run("pingpong"), "lossy-class")
    assert "DSCP 0" in finding["text"]
    proper = {
        "topology": {"leaves": 2},
        "workloads": [{"kind": "perftest", "test": "ib_send_lat", "from": "h1", "to": "h4"}],
    }
    assert run(proper)["alarms"] == []


def test_ping_works_but_rdma_ends_with_status_12(fabric):
    serve(fabric)
    client = send(fabric, retries=2, pause_us=100)
    fabric.inject(port="spine1:leaf2", loss="100%", only="roce")
    assert "1 received" in fabric.exec("h1", ["ping", "-c1", "h4"]).stdout
    assert outcome(client)[0] == 12
    (finding,) = findings(fabric.counters(), "lossy-link")
    assert finding["ports"] == ["spine1:leaf2"]
    assert re.search(r"QP \d+ of h1", finding["text"])


@pytest.mark.parametrize(
    ("outage", "retries", "status"), [("2ms", 3, 0), ("8ms", 3, 12), ("7ms", 7, 0), ("12ms", 7, 12)]
)
def test_an_outage_against_the_retry_budget(fabric, outage, retries, status):
    """Each try waits 1.05 ms, so seven retries end after 8.4 ms."""
    serve(fabric)
    client = send(fabric, retries=retries, pause_us=100)
    fabric.inject(port="leaf2:h4", loss="100%", start="50us", end=outage)
    tries = retries + 1 if status else int(outage[:-2])
    assert outcome(client) == (status, approx(tries * 1048.6 + (0 if status else 8.4), abs=1))
    counters = fabric.counters()
    assert (counters["hosts.h1.local_ack_timeout_err"], len(findings(counters, "retries-exceeded"))) == (
        tries,
        bool(status),
    )


@pytest.mark.parametrize("late_us", [0, 500])
def test_an_rnr_storm_is_the_receivers_doing(fabric, late_us):
    serve(fabric, late_us=late_us)
    assert outcome(send(fabric))[1] == approx(late_us, abs=80)
    counters = fabric.counters()
    assert [each["ports"] for each in findings(counters, "slow-receiver")] == [["h4:leaf2"]] * bool(late_us)
    assert counters["ports.*.buffer_drops"] == counters["ports.*.injected_drops"] == 0


def test_a_workload_that_should_use_rdma_and_does_not_fails(fabric):
    fabric.start("h4", ["iperf3", "-s"], ready={"port": 5201})
    with pytest.raises(testbed.WorkloadError, match="moved no RoCE bytes"):
        fabric.exec("h1", ["iperf3", "-c", "h4", "-n", "1K", "-l", "1K"], rdma=True)
    assert fabric.counters()["ports.h1:leaf1.tx_bytes"] > 1000


def test_so_does_a_server_that_is_stopped_at_the_end(run):
    server = {"host": "h4", "run": "iperf3 -s", "ready": {"port": 5201}, "rdma": True}
    result = run({"topology": {"leaves": 2}, "commands": [server, {"host": "h1", "run": "true"}]})
    assert (result["commands.0.status"], "moved no RoCE bytes" in result["commands.0.error"]) == ("failed", True)


def test_100_rdma_cm_rounds(fabric):
    server = serve(fabric, rounds=100)
    assert send(fabric, rounds=100).wait().stdout.count("status 0") == 100
    assert server.wait().exit_status == 0


def test_an_ordinary_account_registers_64_mib(fabric):
    done = fabric.exec("h1", ["./probe", "register", 64 << 20], user="nobody")
    assert done.stdout == "uid 65534 registered 67108864 bytes on its 1 device\n"


@pytest.mark.parametrize(
    ("script", "options", "status", "words"),
    [
        ("sleep infinity", {"deadline": "5ms"}, "timeout", "`deadline`, 5 ms"),
        ("while :; do :; done", {"timeout": "1s"}, "timeout", "`timeout`, 1 s"),
        ("sleep infinity", {"deadline": "1ms", "ready": {"port": 80}}, "timeout", "was not ready"),
        ("exit 0", {"ready": {"port": 80}}, "failed", "before it was ready"),
        ("kill -SEGV $$", {}, "crashed", "Segmentation fault"),
        ("exit 3", {}, "failed", "status 3"),
        ("yes", {}, "flooded", "16 MiB"),
    ],
)
def test_a_bad_end_is_a_clear_error_with_its_output_kept(fabric, script, options, status, words):
    with pytest.raises(testbed.WorkloadError) as failure:
        fabric.exec("h1", f"echo last words >&2; {script}", **options)
    assert words in str(failure.value)
    assert "last words" in str(failure.value)
    (command,) = fabric.counters().data["commands"]
    assert command["status"] == status
    assert sum((fabric.folder / file).stat().st_size for file in command["files"]) <= 16 << 20
    assert fabric.exec("h1", "pgrep -cx 'sleep|yes' -r R,S", check=False).stdout == "0\n"


def test_a_missing_program(fabric):
    done = fabric.exec("h1", ["probe"], check=False)
    assert (done.status, done.exit_status) == ("missing", 127)
    with pytest.raises(testbed.WorkloadError, match=r"probe: No such file.*setup\.files"):
        done.wait()


def test_a_server_that_ignores_sigterm_is_killed(fabric):
    stopped = fabric.start("h1", "trap '' TERM; echo up; sleep infinity", ready={"output": "up"}).stop()
    assert (stopped.status, stopped.exit_status) == ("stopped", -signal.SIGKILL)


@pytest.mark.parametrize("turn", [1, 2])
def test_each_test_gets_a_clean_fabric(fabric, turn):
    assert fabric.counters()["ports.*.tx_packets"] == 0
    fabric.exec("h1", "! test -e mess && touch mess && ping -c1 h4")
    fabric.inject(host="h4", pause_forever=True)
    fabric.start("h1", ["sleep", "infinity"])


def test_commands_keep_their_order(run):
    commands = [
        {"name": "late", "host": "h1", "run": "echo late >>log", "start": "50us"},
        {"name": "bad", "host": "h2", "run": "echo bad >>log; false"},
        {"name": "never", "host": "h2", "run": "echo never >>log", "after": ["bad"]},
        {"name": "last", "host": "h3", "run": ["cat", "log"], "after": ["late"]},
    ]
    result = run({"topology": {"leaves": 2}, "commands": commands})
    assert result["commands.last.stdout"] == "bad\nlate\n"
    assert result["commands.late.start_us"] == approx(50, abs=1)
    assert (result["commands.never.status"], len(result.problems)) == ("not-run", 2)


def test_the_limit_ends_commands_and_servers(run):
    commands = [
        {"host": "h1", "run": "echo up; sleep inf", "ready": {"output": "up"}},
        {"host": "h2", "run": "sleep inf"},
    ]
    assert run({"topology": {"leaves": 2}, "commands": commands, "limit": "1ms"})["commands.*.status"] == [
        "stopped",
        "timeout",
    ]


def test_a_stubborn_server_ends_at_the_limit(run):
    """The limit falls between its SIGTERM, after 20 round trips, and its SIGKILL, 100 ms later."""
    server = {"host": "h1", "run": "trap '' TERM; echo up; sleep inf", "ready": {"output": "up"}}
    result = run({"topology": {"leaves": 2}, "commands": [server], "limit": "250us"})
    assert (result["commands.0.status"], result["commands.0.exit_status"], result["duration_us"]) == (
        "stopped",
        -9,
        250,
    )


def test_a_run_folder_has_the_files_to_run_again(run):
    commands = [{"host": "h1", "run": ["./probe", "register", 4096]}]
    first = run({"topology": {"leaves": 2}, "setup": SETUP, "commands": commands})
    assert (first.folder / "files" / "probe.c").read_bytes() == PROBE.read_bytes()
    assert run(first.folder / "scenario.yaml").data == first.data


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ({"build": "echo no compiler today; exit 4"}, "status 4:\nno compiler today"),
        ({"packages": ["no-such-package-here"]}, "no package 'no-such-package-here'"),
    ],
)
def test_a_failed_setup_is_bad_input(tmp_path, setup, words):
    with pytest.raises(testbed.InputError, match=words):
        testbed.run({"topology": {}, "setup": setup}, tmp_path)
