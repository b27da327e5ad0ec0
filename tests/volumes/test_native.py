"""Folders and containers on the native engine, which must leave the machine's own files as they were."""

import json

from tests.support.machine import debian_machine

PREPARE = r"""
mkdir -p /srv/build /srv/root/etc && echo built >/srv/build/note && echo Mine >/srv/root/etc/os-release
ln -s /srv/outside /srv/root/run
programs="/bin/sh /bin/cat /bin/ibv_devices"
cp -L --parents $programs $(ldd $programs /usr/lib/*/libibverbs/librxe* | grep -o '/\S* (0x' | cut -d' ' -f1) \
    /etc/libibverbs.d/rxe.driver /usr/lib/*/libibverbs/librxe* /srv/root
tar -C /srv/root -cf /srv/app.tar . && rm -r /srv/root
"""
SCENARIO = {
    "topology": {"leaves": 1, "hosts_per_leaf": 2},
    "setup": {"folders": ["/srv/build"], "containers": {"app": "/srv/app.tar"}},
    "commands": [
        {"host": "h1", "run": "cat build/note; echo changed >/srv/build/note"},
        {"host": "h2", "container": "app", "run": "cat /etc/os-release; ibv_devices"},
    ],
}
INVENTORY = "cat /proc/mounts /srv/build/note; find /srv; losetup"


def test_both_work_and_leave_nothing(tmp_path):
    with debian_machine(tmp_path / "console.log", real_time_cpus=2) as host:
        host.check(PREPARE)
        host.check("cat >own.json", json.dumps(SCENARIO))
        before = host.check(INVENTORY)
        status, printed = host.shell("python3 -m testbed run own.json -o own")
        assert status <= 1, printed  # real time on a busy test machine may be judged late
        outside, inside = json.loads(host.check("cat own/result.json"))["commands"]
        assert (outside["status"], outside["stdout"]) == ("ok", "built\n")
        assert inside["stdout"].startswith("Mine\n"), inside
        assert "_h2" in inside["stdout"]
        assert host.check(INVENTORY) == before
