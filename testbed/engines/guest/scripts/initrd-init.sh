#!/bin/busybox sh
# Mounts the read-only images under a layer in memory. They are persistent memory and not disks,
# because disk reads finish at the host's pace, which would make runs differ.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /proc /layer /new
mount -t devtmpfs dev /dev
mount -t proc proc /proc
for module in /modules/*.ko; do insmod "$module"; done
# The kernel's command line sets $images to their labels, from the top. Devices take a moment to appear.
lower=
for label in $(echo "$images" | tr , ' '); do
    mkdir -p "/$label"
    for _ in $(seq 500); do
        mount -t ext4 -o ro "$(findfs "LABEL=$label")" "/$label" 2>/dev/null && break
        sleep 0.02
    done
    lower=$lower:/$label
done
mount -t tmpfs tmpfs /layer
mkdir /layer/upper /layer/work
mount -t overlay -o "lowerdir=${lower#:}",upperdir=/layer/upper,workdir=/layer/work overlay /new
umount /proc
mount --move /dev /new/dev
exec switch_root /new /sbin/testbed-init
