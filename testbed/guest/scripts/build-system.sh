#!/bin/sh
# Usage: build-system.sh OUT MIRROR PACKAGE...
# Writes vmlinuz, initrd, root.img and packages.txt to OUT. An empty MIRROR means debootstrap's default.
# Lines that start with "== " are shown to the user as progress.
out=$1 mirror=$2
shift 2
cd "$(dirname "$0")"
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 INITRD=No
unset TMPDIR
umask 022

# The tree is in memory, so that a killed build leaves no files that only root could remove. It is under
# this namespace's /mnt because debootstrap cannot take a path with spaces.
mount --bind "$out" /mnt
mkdir /mnt/work
mount -t tmpfs -o size=3g,mode=755 tmpfs /mnt/work
tree=/mnt/work/root

echo "== fetching Debian 13"
debootstrap --variant=minbase --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
    trixie "$tree" "$mirror" /usr/share/debootstrap/scripts/sid

echo "== installing the kernel, rdma-core, Mininet and BCC"
mirror=$(awk '{print $2; exit}' "$tree/etc/apt/sources.list")
echo "deb $mirror trixie-backports main" >>"$tree/etc/apt/sources.list"
apt-config dump | grep -E '^Acquire::(Check-|Retries|https?::)' >"$tree/etc/apt/apt.conf.d/99host" || true
printf 'force-unsafe-io\npath-exclude=/usr/share/man/*\npath-exclude=/usr/share/locale/*\n' \
    >"$tree/etc/dpkg/dpkg.cfg.d/lean"
printf '#!/bin/sh\nexit 101\n' >"$tree/usr/sbin/policy-rc.d"
chmod +x "$tree/usr/sbin/policy-rc.d"
mount -t proc proc "$tree/proc"
chroot "$tree" apt-get update
# tiny-initramfs only satisfies the kernel's dependency: ours is made below.
chroot "$tree" apt-get install -y --no-install-recommends busybox-static tiny-initramfs "$@"
chroot "$tree" apt-get clean
chroot "$tree" dpkg-query -W >/mnt/packages.txt

echo "== packing the image"
kernel=$(ls "$tree/usr/lib/modules")
initrd=$tree/tmp/initrd
mkdir -p "$initrd/bin" "$initrd/modules"
cp "$tree/usr/bin/busybox" "$initrd/bin/"
install -m 755 initrd-init.sh "$initrd/init"
number=100
for module in $(chroot "$tree" modprobe -S "$kernel" --show-depends -a nd_pmem nfit ext4 overlay |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
    number=$((number + 1))
    chroot "$tree" busybox xzcat "$module" >"$initrd/modules/$number.ko"
done
chroot "$tree" sh -c 'cd /tmp/initrd && find . | busybox cpio -o -H newc' >/mnt/initrd
cp -L "$tree/boot/vmlinuz-$kernel" /mnt/vmlinuz
install -m 755 init.sh "$tree/sbin/testbed-init"
umount "$tree/proc"
echo testbed >"$tree/etc/hostname"
: >"$tree/etc/resolv.conf"
printf '127.0.0.1 localhost testbed\n' >"$tree/etc/hosts"
rm -rf "$initrd" "$tree"/boot/* "$tree"/var/lib/apt/lists/* "$tree/etc/apt/apt.conf.d/99host" \
    "$tree/usr/lib/modules/$kernel/kernel/sound" "$tree/usr/lib/modules/$kernel"/kernel/drivers/gpu \
    "$tree/usr/lib/modules/$kernel"/kernel/drivers/media
# The guest maps the image as persistent memory, which comes in steps of 128 MiB.
size=$((($(du -sm "$tree" | cut -f1) * 11 / 10 / 128 + 1) * 128))
mkfs.ext4 -q -b 4096 -O ^has_journal -m 0 -d "$tree" /mnt/root.img "${size}M"
chown --reference=/mnt /mnt/vmlinuz /mnt/initrd /mnt/root.img /mnt/packages.txt
