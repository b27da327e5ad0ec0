#!/bin/sh
# Usage: build-system.sh OUT MIRROR PACKAGE...
# Writes vmlinuz, initrd, root.img and packages.txt to OUT. An empty MIRROR means debootstrap's default.
# Lines that start with "== " are shown to the user as progress.
out=$1 mirror=$2
shift 2
. "$(dirname "$0")/tree.sh"

echo "== fetching Debian 13"
debootstrap --variant=minbase --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
    trixie "$tree" "$mirror" /usr/share/debootstrap/scripts/sid

echo "== installing the kernel, rdma-core, Mininet and BCC"
mirror=$(awk '{print $2; exit}' "$tree/etc/apt/sources.list")
echo "deb $mirror trixie-backports main" >>"$tree/etc/apt/sources.list"
printf 'force-unsafe-io\npath-exclude=/usr/share/man/*\npath-exclude=/usr/share/locale/*\n' \
    >"$tree/etc/dpkg/dpkg.cfg.d/lean"
printf '#!/bin/sh\nexit 101\n' >"$tree/usr/sbin/policy-rc.d"
chmod +x "$tree/usr/sbin/policy-rc.d"
# tiny-initramfs only satisfies the kernel's dependency: ours is made below.
install_packages busybox-static tiny-initramfs "$@"

echo "== fetching rdma_rxe's source"
kernel=$(ls "$tree/usr/lib/modules")
mount -t proc proc "$tree/proc"
chroot "$tree" sh -s "$kernel" /usr/src/rdma_rxe --source <build-rxe.sh
umount "$tree/proc"
leave_network

echo "== packing the image"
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
echo testbed >"$tree/etc/hostname"
rm -rf "$initrd" "$tree"/boot/* \
    "$tree/usr/lib/modules/$kernel/kernel/sound" "$tree/usr/lib/modules/$kernel"/kernel/drivers/gpu \
    "$tree/usr/lib/modules/$kernel"/kernel/drivers/media
pack "$tree" root
