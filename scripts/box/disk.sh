#!/bin/sh
# Usage: disk.sh OUT MIRROR ARCHITECTURE plain|stocked
# Writes OUT/disk.raw, on which the account `vagrant` trusts OUT/authorized_keys. Runs as root in a private
# mount namespace. It needs no loop device, so the boot loader is put in place by hand.
out=$1 mirror=$2 architecture=$3 kind=$4
kit=$(dirname "$0")/../..
. "$kit/scripts/box/tree.sh"
disk=/mnt/disk.raw
disk_mib=20480 boot_mib=32

# The kit's own dependencies and Ansible, where provisioning will look for them.
stock_venv() {
    [ ! -e /mnt/certificates.pem ] || { cp /mnt/certificates.pem "$tree/tmp/" && export PIP_CERT=/tmp/certificates.pem; }
    chroot "$tree" python3 -c '
import sys, tomllib
project = tomllib.load(sys.stdin.buffer)["project"]
print(*project["dependencies"], *project["optional-dependencies"]["provision"], sep="\n")
' <"$kit/pyproject.toml" >"$tree/tmp/wanted"
    chroot "$tree" python3 -m venv /opt/roce-testbed/venv
    chroot "$tree" /opt/roce-testbed/venv/bin/pip install --no-cache-dir --requirement /tmp/wanted
    rm -f "$tree/tmp/wanted" "$tree/tmp/certificates.pem"
}

bootstrap "$mirror"
printf '#!/bin/sh\nexit 101\n' >"$tree/usr/sbin/policy-rc.d"
chmod +x "$tree/usr/sbin/policy-rc.d"
case $architecture in
amd64) loader=grub-pc-bin platform=i386-pc serial=ttyS0 ;;
arm64) loader="grub-efi-arm64-bin mtools" platform=arm64-efi serial=ttyAMA0 ;;
esac
contents=linux-image-$architecture
if [ "$kind" = stocked ]; then
    sed -n 's/ trixie main$/ trixie-backports main/p' "$tree/etc/apt/sources.list" >"$tree/etc/apt/sources.list.d/backports.list"
    contents="$(sed "/^#/d; s/amd64/$architecture/" "$kit/playbooks/packages.txt") python3-apt python3-venv tshark"
fi
install_packages initramfs-tools zstd grub2-common $loader systemd-sysv udev dbus \
    e2fsprogs iproute2 procps openssh-server sudo ca-certificates less nano $contents
[ "$kind" = plain ] || stock_venv
# The rest of the build needs no names, and this package takes resolv.conf over.
install_packages systemd-resolved
rm -rf "$tree"/var/lib/apt/lists/* "$tree/etc/apt/apt.conf.d/99host" "$tree/usr/sbin/policy-rc.d"

cd "$tree"
echo lab >etc/hostname
printf '127.0.0.1 localhost\n127.0.1.1 lab\n::1 localhost\n' >etc/hosts
echo 'LABEL=root / ext4 defaults 0 1' >etc/fstab
echo LANG=C.UTF-8 >etc/locale.conf
printf '[Match]\nName=en* eth*\nKind=!*\n[Network]\nDHCP=ipv4\nLLMNR=no\n[DHCPv4]\nClientIdentifier=mac\n' \
    >etc/systemd/network/80-wired.network
ln -sf ../run/systemd/resolve/stub-resolv.conf etc/resolv.conf
# This first initramfs suits any hypervisor. Later ones are made on the machine, and need suit only that.
echo MODULES=dep >etc/initramfs-tools/conf.d/modules

# Each machine makes its own identity at its first boot.
rm etc/ssh/ssh_host_*
: >etc/machine-id
mkdir -p etc/systemd/system/ssh.service.d
printf '[Service]\nExecStartPre=\nExecStartPre=/usr/bin/ssh-keygen -A\n' >etc/systemd/system/ssh.service.d/keys.conf
chroot . systemctl enable systemd-networkd systemd-resolved ssh

chroot . useradd --create-home --shell /bin/bash vagrant
install -D -m 600 /mnt/authorized_keys home/vagrant/.ssh/authorized_keys
chroot . chown -R vagrant: /home/vagrant/.ssh
echo 'vagrant ALL=(ALL) NOPASSWD: ALL' >etc/sudoers.d/vagrant
chmod 440 etc/sudoers.d/vagrant

# Installing a kernel replaces this menu with Debian's usual one.
# On a busy host, an emulated timer can fail the kernel's check at boot, and the kernel then panics.
options="console=tty0 console=$serial quiet no_timer_check"
mkdir -p boot/grub
cp -r "usr/lib/grub/$platform" boot/grub/
printf 'GRUB_TIMEOUT=1\nGRUB_TERMINAL=console\nGRUB_CMDLINE_LINUX="%s"\n' "$options" >etc/default/grub
kernel=$(ls usr/lib/modules)
printf 'linux /boot/vmlinuz-%s root=LABEL=root ro %s\ninitrd /boot/initrd.img-%s\nboot\n' \
    "$kernel" "$options" "$kernel" >boot/grub/grub.cfg

truncate -s "${disk_mib}M" "$disk"
printf 'start=1MiB, size=%sMiB, type=ef\ntype=83, bootable\n' $((boot_mib - 1)) | sfdisk --quiet "$disk"
if [ "$architecture" = amd64 ]; then
    chroot . grub-mkimage -O "$platform" -p '(,msdos2)/boot/grub' biosdisk part_msdos ext2 >/mnt/work/core.img
    dd if="usr/lib/grub/$platform/boot.img" of="$disk" bs=440 count=1 conv=notrunc
    dd if=/mnt/work/core.img of="$disk" bs=512 seek=1 conv=notrunc
else
    chroot . sh -ec "cd /tmp
        grub-mkimage -O $platform -p '(,msdos2)/boot/grub' -o BOOTAA64.EFI part_msdos ext2
        mformat -i boot.img -C -T $(((boot_mib - 1) * 2048)) -h 64 -s 32 ::
        mmd -i boot.img ::EFI ::EFI/BOOT
        mcopy -i boot.img BOOTAA64.EFI ::EFI/BOOT/"
    dd if=tmp/boot.img of="$disk" bs=1M seek=1 conv=notrunc
    rm tmp/boot.img tmp/BOOTAA64.EFI
fi
mkfs.ext4 -q -L root -E "offset=$((boot_mib << 20))" -d . "$disk" "$((disk_mib - boot_mib))M"
chown --reference=/mnt "$disk"
