#!/bin/sh
# Usage: build-layer.sh OUT ROOT_IMAGE PACKAGE...
# Writes extra.img, with the files that installing the packages adds to the image or changes in it.
out=$1
exec 4<"$2"
shift 2
. "$(dirname "$0")/tree.sh"

echo "== unpacking it, to add $*"
# Containers often have neither loop devices nor overlays.
mkdir "$tree" /mnt/work/layer
if mount -o loop,ro /proc/self/fd/4 /mnt/work/layer; then
    cp -a /mnt/work/layer/. "$tree"
    umount /mnt/work/layer
else
    (cd "$tree" && debugfs -R 'rdump / .' /proc/self/fd/4 && chmod 1777 tmp && mknod -m 666 dev/null c 1 3)
fi
touch /mnt/work/stamp
sleep 0.1

echo "== installing $*"
install_packages "$@"
leave_network
(cd "$tree" && find . -cnewer /mnt/work/stamp -print0 | tar -c --null --no-recursion -T -) | tar -xp -C /mnt/work/layer
pack /mnt/work/layer extra
