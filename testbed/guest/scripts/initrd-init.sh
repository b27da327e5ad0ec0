#!/bin/busybox sh
# Mounts the read-only image under a layer in memory. The image is persistent memory and not a disk,
# because disk reads finish at the host's pace, which would make runs differ.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /image /layer /new
mount -t devtmpfs dev /dev
for module in /modules/*.ko; do insmod "$module"; done
# The other device is the mailbox. Both take a moment to appear.
for _ in $(seq 500); do
    mount -t ext4 -o ro /dev/pmem0 /image 2>/dev/null && break
    mount -t ext4 -o ro /dev/pmem1 /image 2>/dev/null && break
    sleep 0.02
done
mount -t tmpfs tmpfs /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/image,upperdir=/layer/upper,workdir=/layer/work overlay /new
mount --move /dev /new/dev
exec switch_root /new /sbin/testbed-init
