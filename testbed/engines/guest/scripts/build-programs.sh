#!/bin/sh
# Usage: build-programs.sh OUT ROOT_IMAGE WHAT
# Compiles OUT/sources with the guest's own compilers and libraries, into OUT/programs.
out=$1 image=$2
export LC_ALL=C.UTF-8 TMPDIR=/mnt
umask 022

echo "== compiling $3"
tree=$out/work
mkdir "$tree"
if ! mount -o loop,ro "$image" "$tree"; then
    # Containers often have no loop devices.
    mount -t tmpfs -o size=3g tmpfs "$tree"
    (cd "$tree" && mkdir mnt dev proc && debugfs -R 'rdump /usr /etc /bin /lib /lib64 .' "$image")
fi
mount --bind "$out" "$tree/mnt"
mount -t proc proc "$tree/proc"
mount -t tmpfs tmpfs "$tree/dev"
mknod -m 666 "$tree/dev/null" c 1 3
trap 'chown -R --reference="$out" "$out/programs" "$out/sources"' EXIT
mkdir "$out/programs"
chroot "$tree" make -j2 -C /mnt/sources OUT=/mnt/programs
