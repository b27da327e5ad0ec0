"""The native engine, on a guest that has two CPUs and runs on the wall clock, as a bare host does."""

import json

import pytest
from pytest import approx

from testbed.engines.guest import qemu
from tests.support.machine import debian_machine

pytestmark = pytest.mark.xdist_group("native")
TESTBED = "python3 -m testbed"
SMALL = " ".join(f"--set flows.{name}.bytes=500KB" for name in "abc") + " --set expect=[]"
# Everything of the machine's that a fabric could leave behind.
INVENTORY = (
    "rdma link; ip -br link; cat /proc/mounts; sysctl kernel.pty.max; pgrep -c -r R,S,D 'python|executor|unshare|ib'"
)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with debian_machine(tmp_path_factory.mktemp("native") / "console.log", real_time_cpus=2) as machine:
        machine.check("sysctl kernel.pty.max=1000")  # Mininet likes to raise it
        yield machine


def test_doctor_makes_a_transfer(host):
    printed = host.check(f"{TESTBED} doctor")
    assert "native engine: works" in printed
    assert f"Next: {qemu.how_to_install()}" in printed


def test_incast_is_lossless_and_leaves_nothing(host):
    before = host.check(INVENTORY)
    # Real time on a busy test machine may be judged late. Pauses and conservation must hold regardless.
    host.shell(f"{TESTBED} run incast-pfc {SMALL} -o incast")
    result = json.loads(host.check("cat incast/result.json"))
    assert result["engine"] == "native"
    assert [reason for reason in result["invalid_because"] if "fell behind" not in reason] == []
    assert [flow["status"] for flow in result["flows"]] == ["ok"] * 3
    assert sum(port["buffer_drops"] for port in result["ports"].values()) == 0
    assert sum(port["pause_tx"] for port in result["ports"].values()) > 0
    assert not result["valid"] or result["duration_us"] == approx(122.5 + 7, rel=0.1)
    assert host.check(INVENTORY) == before


def test_a_collective_follows_its_dependencies_on_the_slowed_clock(host):
    """Ranks 0 and 1 share h1, and 2 and 3 share h2. Two hops of 32 us on inner links, and one of 2.1 us between."""
    workload = "{kind: broadcast, hosts: [h1, h2], ranks_per_host: 2, inner_rate: 1M, bytes: 4, start: 30us}"
    host.check(f"echo '{{topology: {{leaves: 1, hosts_per_leaf: 2}}, workloads: [{workload}]}}' >chain.yaml")
    host.shell(f"{TESTBED} run chain.yaml -o chain")
    result = json.loads(host.check("cat chain/result.json"))
    assert result["workloads"][0]["status"] == "ok"
    assert 2 * 32 + 2 <= result["workloads"][0]["time_us"] < 2 * 32 + 10  # a late kernel adds a little


def test_each_nic_is_its_own_device_and_leaves_nothing(host):
    before = host.check(INVENTORY)
    flows = "[{from: h1, to: h2, nic: rail2, bytes: 100KB}, {from: h1/rail1, to: h2/rail2, bytes: 100KB}]"
    host.check(f"echo '{{topology: {{nics: 2, hosts_per_leaf: 2, cables: 2}}, flows: {flows}}}' >rails.yaml")
    host.shell(f"{TESTBED} run rails.yaml -o rails")
    result = json.loads(host.check("cat rails/result.json"))
    assert [flow["status"] for flow in result["flows"]] == ["ok"] * 2
    assert [result["hosts"][f"h2/rail{rail}"]["rcvd_pkts"] >= 50 for rail in (1, 2)] == [False, True]
    assert host.check(INVENTORY) == before


def test_an_overloaded_run_is_not_valid_and_says_what_is_untrue(host):
    status, printed = host.shell(f"{TESTBED} run one-flow --set flows.a.bytes=1MB --set slowdown=16 -o late")
    result = json.loads(host.check("cat late/result.json"))
    assert (status, result["valid"], result["slowdown"]) == (1, False, 16)
    assert "fell behind" in result["invalid_because"][0]
    assert "Raise `slowdown`" in " ".join(printed.split())
    late, stock = result["caveats"]
    assert late == "rxe's timers count the kernel's ticks, and may be an eighth late."
    assert stock.startswith("Stock rxe takes 7 retries to mean for ever, and has at most 128 packets in flight.")


def test_a_killed_run_leaves_nothing(host):
    before = host.check(INVENTORY)
    during = host.check(
        f"""
        {TESTBED} run deadlock-ring -o killed 2>log &
        until grep -q running log; do kill -0 $! && sleep 0.5 || exit; done
        rdma link
        kill -KILL $!
        for _ in $(seq 240); do grep -qx unshare /proc/[0-9]*/comm || break; sleep 0.5; done
        """
    )
    assert during.count("ACTIVE") == 3
    assert host.check(INVENTORY) == before
    assert "WARNING" not in host.check("dmesg")


def test_a_live_fabric_and_its_kills_leave_others_alone(host):
    host.check("ip link set lo up; ping 127.0.0.1 >/dev/null 2>&1 & touch /tmp/strangers-file")
    before = host.check(INVENTORY)
    host.check("echo '{topology: {leaves: 1, hosts_per_leaf: 2}, slowdown: 1024}' >small.yaml")
    host.check(f"{TESTBED} up small.yaml && {TESTBED} up small.yaml --name second")
    keeper = json.loads(host.check(f"{TESTBED} status --json"))[0]["pid"]
    host.check(f"{TESTBED} exec h1 -- sh -c 'setsid ibv_rc_pingpong -g 1 &'; kill -KILL {keeper}; {TESTBED} down")
    printed = host.check(
        f"""
        export TESTBED_FABRIC=second
        {TESTBED} inject port=leaf1:h2 drop.psn=2
        {TESTBED} exec h2 -- sh -c 'ib_write_bw -F -n 5 >/dev/null & until ss -ltn | grep -q 18515; do sleep 1; done'
        {TESTBED} exec h1 -- ib_write_bw -F -n 5 h2 && {TESTBED} show faults --json >faults && {TESTBED} down
        """
    )
    assert "BW average" in printed
    assert "sleeps end after 1.95 ms" in host.check("cat runs/small-*/result.json")
    assert json.loads(host.check("cat faults"))[0]["hits"] == 1
    host.check(f"{TESTBED} up small.yaml && {TESTBED} down && pgrep -x ping && test -e /tmp/strangers-file")
    assert host.check(INVENTORY) == before
    assert "WARNING" not in host.check("dmesg")


def test_doctor_spots_pypis_bcc(host):
    host.check("mkdir -p pip/bcc-0.1.dist-info && printf 'Name: bcc\\nVersion: 0.1\\n' >pip/bcc-0.1.dist-info/METADATA")
    assert "pip uninstall bcc" in host.shell(f"PYTHONPATH+=:pip {TESTBED} doctor --engine guest")[1]


def test_doctor_names_a_missing_module(host):
    hidden = "modprobe -r rdma_rxe; unshare -m sh -c 'mount -t tmpfs none /usr/lib/modules; {}'"
    status, printed = host.shell(hidden.format(f"{TESTBED} doctor --engine native"))
    assert (status, "has no rdma_rxe module" in printed) == (3, True)


def test_a_real_card_has_its_latency_and_rate_but_not_its_timer(host):
    nic = "{latency: 50us, message_rate: 50K/s, retry_timer: connectx}"
    flows = "[{from: h1, to: h2, bytes: 2KB, message: 100}]"
    host.check(f"echo '{{topology: {{leaves: 1, hosts_per_leaf: 2}}, nic: {nic}, flows: {flows}}}' >card.yaml")
    host.shell(f"{TESTBED} run card.yaml -o card --set slowdown=16384")
    result = json.loads(host.check("cat card/result.json"))
    assert result["flows"][0]["fct_us"] == approx(19 * 20 + 4 * 50 + 4, rel=0.03)
    assert any("retry_timer" in caveat for caveat in result["caveats"])


def test_a_users_own_congestion_control_runs(host):
    host.check(f"{TESTBED} new congestion-control mine")
    host.shell(f"{TESTBED} run mine.yaml {SMALL} -o mine")
    result = json.loads(host.check("cat mine/result.json"))
    assert result["engine"] == "native" and [flow["status"] for flow in result["flows"]] == ["ok"] * 3
    assert ",delay_us," in host.check("cat mine/series/values.csv")
