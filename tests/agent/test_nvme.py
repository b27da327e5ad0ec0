"""The kernel's NVMe over Fabrics on hosts, beyond what the scenario nvme-incast shows."""

import pytest

FILL = "fio --name=fill --filename=h2.disk --size=1M --rw=write --bs=128k --verify=crc32c --do_verify=0"
READ = "fio --name=read --rw=randread --bs=128k --iodepth=4 --ioengine=libaio --direct=1 --verify=crc32c --filename="
MIB = 1 << 20


def connect(disk):
    """Hosts share /etc/nvme, so each names itself."""
    return f"""set -e
        modprobe nvme-rdma
        id=00000000-0000-4000-8000-00000000000{disk}
        nvme connect -t rdma -a h2 -n nqn.2026-01.testbed:h2 --tos=104 --hostid=$id \\
            --hostnqn=nqn.2014-08.org.nvmexpress:uuid:$id
        until [ -b /dev/nvme{disk}n1 ]; do sleep 0.001; done
    """


def in_turn(run, steps, **sections):
    """Runs each step's script on its host, after h2 has become a target and h1 has connected to it."""
    steps = {"target": ("h2", f"{FILL} && ./nvme-target.sh"), "connect": ("h1", connect(0)), **steps}
    commands = [
        {"name": name, "host": host, "run": script, "after": list(steps)[:place][-1:]}
        for place, (name, (host, script)) in enumerate(steps.items())
    ]
    return run("nvme-incast-pfc", {"commands": commands, "expect": [], **sections})


def test_each_initiator_uses_its_own_link_and_damaged_data_is_noticed(run):
    result = in_turn(
        run,
        {
            "second": ("h3", connect(1)),
            "read-first": ("h1", f"{READ}/dev/nvme0n1"),
            "read-second": ("h3", f"{READ}/dev/nvme1n1"),
            "write": ("h3", "echo damage | dd of=/dev/nvme1n1 bs=4k seek=9 conv=sync oflag=direct"),
            "read-damaged": ("h1", f"{READ}/dev/nvme0n1"),
        },
    )
    for name in ("read-first", "read-second"):
        assert result[f"commands.{name}.status"] == "ok"
        assert MIB <= result[f"commands.{name}.roce_bytes"] < 1.1 * MIB
    assert "crc32c: verify failed" in result["commands.read-damaged.stderr"]


def test_a_read_outlasts_an_outage_because_the_driver_reconnects(run):
    outage = {"link": "leaf1:h2", "down": True, "start": "2s", "end": "14s"}
    steps = {"read": ("h1", f"sleep 3; {READ}/dev/nvme0n1"), "log": ("h1", "dmesg | tail -20")}
    result = in_turn(run, steps, faults=[outage])
    assert result.problems == []
    assert "Successfully reconnected" in result["commands.log.stdout"]
    assert result["commands.read.roce_bytes"] >= MIB


@pytest.mark.parametrize("faults", [[], [{"link": "leaf1:h2", "down": True, "start": "1005ms"}]], ids=["busy", "stuck"])
def test_a_run_that_is_cut_short_with_reads_in_flight_ends_cleanly(run, faults):
    reading = "dd if=/dev/nvme0n1 of=/dev/null bs=1M iflag=direct"
    commands = [
        {"name": "target", "host": "h2", "run": "truncate -s 1G h2.disk && ./nvme-target.sh"},
        {"name": "connect", "host": "h1", "run": connect(0), "after": ["target"]},
        {"name": "read", "host": "h1", "run": reading, "after": ["connect"], "start": "1004ms"},
    ]
    result = run("nvme-incast-pfc", {"commands": commands, "expect": [], "faults": faults, "limit": "1006ms"})
    assert result["commands.read.status"] == "timeout"
    assert result["ports.leaf1:h1.tx_roce_bytes"] > MIB
