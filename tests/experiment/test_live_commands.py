"""`testbed up`, `exec`, `shell`, `show`, `status` and `down`, on the guest engine."""

import json
import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

import testbed
from tests.support.processes import is_gone, qemu_of, wait_for
from tests.support.scenarios import TESTBED, command


class Lab:
    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        self.environment = os.environ | {"TESTBED_FABRIC": name}

    def __call__(self, *arguments, **options):
        return command(*arguments, env=self.environment, **options)

    def up(self):
        done = self("up", "one-flow", "-o", self.folder, "--force", stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stderr
        (self.keeper,) = (
            each["pid"] for each in json.loads(self("status", "--json").stdout) if each["name"] == self.name
        )
        return self

    def background(self, *arguments, **options):
        return subprocess.Popen([TESTBED, *arguments], env=self.environment, **{"stdin": subprocess.DEVNULL, **options})

    def shown(self, topic):
        return json.loads(self("show", topic, "--json").stdout)


@pytest.fixture
def new_lab(tmp_path):
    labs = []

    def make():
        labs.append(Lab(f"test-{os.getpid()}-{len(labs)}", tmp_path / str(len(labs))))
        return labs[-1].up()

    yield make
    for lab in labs:
        lab("down")


def cpu_seconds(*pids):
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def test_exec_is_like_a_local_command(new_lab):
    lab = new_lab()
    done = lab("exec", "h2", "--", "sh", "-c", 'hostname; cat; echo "$1" >&2; exit 7', "sh", "$x 'y' -z", input="in\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "h2\nin\n", "$x 'y' -z\n")
    assert lab("exec", "h1", "md5sum", input="x" * 3_000_000).stdout == subprocess.check_output(
        "md5sum", input="x" * 3_000_000, text=True
    )
    assert lab("exec", "-u", "nobody", "-e", "A=b=c", "h1", "sh", "-c", "echo $A $(id -un)").stdout == "b=c nobody\n"
    assert [
        lab("exec", *words).returncode for words in (["h1", "nothing"], ["h1", "sh", "-c", "kill $$"], ["h9", "true"])
    ] == [127, 143, 2]
    assert lab("up", "one-flow", cwd=lab.folder).returncode == 2


def test_a_server_and_a_client_meet_a_fault(new_lab):
    lab = new_lab()
    perftest = ["ib_write_bw", "-F", "--report_gbits", "-n", "50"]
    server = lab.background("exec", "h4", "--", *perftest, stdout=subprocess.DEVNULL)
    wait_for(lambda: "18515" in lab("exec", "h4", "--", "ss", "-ltn").stdout)
    # Its last packet, so that only a timeout of 67 ms can mend the loss.
    assert lab("inject", "port=leaf2:h4", "drop.psn=799").returncode == 0
    assert lab("exec", "h1", "--", *perftest, "h4").returncode == server.wait(120) == 0
    assert [fault["hits"] for fault in lab.shown("faults")] == [1]
    assert lab("clear").returncode == lab("down").returncode == 0
    result = testbed.Result(lab.folder)
    assert (result["valid"], result["hosts.h1.local_ack_timeout_err"]) == (True, 1)
    assert result["duration_us"] > 67_000
    assert "lossy-link" in command("show", "findings", lab.folder).stdout


def test_watch_follows_the_counters_until_down(new_lab):
    lab = new_lab()
    watch = lab.background("show", "queues", "--watch", "--json", "--interval", "0.1", stdout=subprocess.PIPE)

    def packets_sent():
        assert select.select([watch.stdout], [], [], 60)[0]
        return sum(row["tx_packets"] for row in json.loads(watch.stdout.readline()) if row["port"] == "h1:leaf1")

    assert packets_sent() == 0
    assert lab("exec", "h1", "--", "ping", "-c3", "-A", "h4").returncode == 0
    wait_for(lambda: packets_sent() == 3)
    assert lab("down").returncode == 0
    watch.communicate(timeout=60)
    assert watch.returncode == 0


def test_an_idle_guest_uses_no_cpu(new_lab):
    lab = new_lab()
    guest = qemu_of(lab.keeper)
    before = cpu_seconds(lab.keeper, guest)
    time.sleep(2)
    assert cpu_seconds(lab.keeper, guest) - before < 0.05
    waiting = lab.background("exec", "h1", "--", "sh", "-c", "echo up; sleep 1000", stdout=subprocess.PIPE)
    waiting.stdout.readline()
    before = cpu_seconds(lab.keeper, guest)
    time.sleep(4)
    assert (cpu_seconds(lab.keeper, guest) - before < 0.8, waiting.poll()) == (True, None)
    waiting.kill()
    waiting.wait()
    wait_for(lambda: lab("exec", "h1", "--", "pgrep", "-x", "sleep", "-r", "S").returncode == 1)


def test_shell_has_a_terminal(new_lab):
    main, other = pty.openpty()
    shell = new_lab().background("shell", "h3", stdin=other, stdout=other)
    seen = b""
    for prompt, typed in ((b"h3:~# ", b"tty; sleep 1000\r"), (b"/dev/pts/", b"\x03"), (b"# ", b"exit 5\r")):
        while prompt not in seen:
            assert select.select([main], [], [], 120)[0], seen
            seen += os.read(main, 1000)
        seen = b""
        time.sleep(1)
        os.write(main, typed)
    assert shell.wait(120) == 5


def test_status_and_down_cope_with_a_keeper_that_does_not_answer(new_lab):
    lab = new_lab()
    os.kill(lab.keeper, signal.SIGSTOP)
    assert f"{lab.name} is starting, or busy" in lab("status").stdout
    lab.environment["TESTBED_DEADLINE"] = "1"
    assert "was killed" in lab("down").stderr
    assert is_gone(lab.keeper)


@pytest.mark.parametrize("victim", ["keeper", "guest"])
def test_down_after_a_kill_removes_ours_and_nothing_else(new_lab, tmp_path, victim):
    ours, second = new_lab(), new_lab()
    stranger, strangers_file = subprocess.Popen(["sleep", "600"]), tmp_path / "testbed-notes"
    strangers_file.touch()
    try:
        guest = qemu_of(ours.keeper)
        os.kill(ours.keeper if victim == "keeper" else guest, signal.SIGKILL)
        wait_for(lambda: is_gone(guest))
        assert ours("exec", "h1", "true").returncode == (2 if victim == "keeper" else 3)
        assert ours("down").returncode == 0
        assert is_gone(ours.keeper)
        assert ours.name not in command("status").stdout
        assert (stranger.poll(), strangers_file.exists(), second("exec", "h1", "true").returncode) == (None, True, 0)
        assert ours.up()("exec", "h1", "true").returncode == 0
    finally:
        stranger.kill()
        stranger.wait()
