#!/bin/sh
# Process 1 of the guest. It runs the Python text that the host left in the mailbox, so that none of the
# kit's Python is part of the image.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PYTHONHASHSEED=0
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mkdir -p /dev/shm /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp
echo testbed >/proc/sys/kernel/hostname

# Idle guest time is skipped, but each periodic wake-up costs wall time, and a run may last hours.
echo 3600 >/proc/sys/vm/stat_interval
echo 0 >/proc/sys/vm/dirty_writeback_centisecs
echo 0 >/proc/sys/vm/compaction_proactiveness
echo 0 >/proc/sys/kernel/hung_task_timeout_secs
for timer in /proc/sys/net/ipv?/neigh/default/base_reachable_time_ms \
    /proc/sys/net/ipv?/neigh/default/interval_probe_time_ms; do
    echo 3600000 >"$timer"
done
mount -t debugfs debugfs /sys/kernel/debug
for server in /sys/kernel/debug/sched/*_server/cpu0/runtime; do echo 0 >"$server"; done
echo NO_HRTICK >/sys/kernel/debug/sched/features

python3 -c '
import mmap, pathlib
for region in pathlib.Path("/sys/bus/nd/devices").glob("region*"):
    size, address = (int((region / name).read_text(), 0) for name in ("size", "resource"))
    if size == 16 << 20:
        with open("/dev/mem", "r+b", buffering=0) as memory:
            window = mmap.mmap(memory.fileno(), size, offset=address)
exec(window[: window.find(b"\0")], {"__name__": "__main__", "window": window})
'
echo "testbed: the agent ended with status $?"
exec busybox reboot -f
