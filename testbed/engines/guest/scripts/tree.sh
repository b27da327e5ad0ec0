# Shared by the scripts that build an image into the folder $out.
cd "$(dirname "$0")"
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 INITRD=No
unset TMPDIR
umask 022

# The tree is in memory, so that a killed build leaves no files that only root could remove. It is under
# this namespace's /mnt because debootstrap cannot take a path with spaces.
mount --bind "$out" /mnt
mkdir /mnt/work
mount -t tmpfs -o size=8g,mode=755 tmpfs /mnt/work
tree=/mnt/work/root

# Usage: install_packages PACKAGE...
install_packages() {
    apt-config dump | grep -E '^Acquire::(Check-|Retries|https?::)' >"$tree/etc/apt/apt.conf.d/99host" || true
    cat /etc/resolv.conf >"$tree/etc/resolv.conf" || true
    cat /etc/hosts >"$tree/etc/hosts" || true
    mount -t proc proc "$tree/proc"
    chroot "$tree" apt-get update
    chroot "$tree" apt-get install -y --no-install-recommends -o APT::Cmd::Pattern-Only=true "$@"
    chroot "$tree" apt-get clean
    chroot "$tree" dpkg-query -W >/mnt/packages.txt
    umount "$tree/proc"
}

leave_network() {
    : >"$tree/etc/resolv.conf"
    printf '127.0.0.1 localhost testbed\n' >"$tree/etc/hosts"
    rm -rf "$tree"/var/lib/apt/lists/* "$tree/etc/apt/apt.conf.d/99host"
}

# Usage: pack FOLDER LABEL
pack() {
    # The guest maps the image as persistent memory, which comes in steps of 128 MiB.
    size=$((($(du -sm "$1" | cut -f1) * 12 / 10 / 128 + 1) * 128))
    inodes=$(($(find "$1" | wc -l) + 1000))
    # The hash seed decides the order in which programs find the files of a folder, which must not vary by build.
    mkfs.ext4 -q -b 4096 -O ^has_journal -E hash_seed=00000000-0000-4000-8000-000000000001 -m 0 -N "$inodes" \
        -L "$2" -d "$1" "/mnt/$2.img" "${size}M"
    find /mnt -maxdepth 1 -type f -exec chown --reference=/mnt {} +
}
