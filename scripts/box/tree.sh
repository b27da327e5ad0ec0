# Sets up the tree in which disk.sh installs the box, in the folder $out.
cd "$(dirname "$0")"
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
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
    umount "$tree/proc"
}

# Usage: bootstrap MIRROR
# An older host's keyring cannot verify Debian 13. So this takes the one that the guest's lock file pins by its hash, for
# as long as the mirror has it.
bootstrap() {
    mirror=${1:-$(sed -n 's/^DEF_MIRROR="\(.*\)"/\1/p' "$(command -v debootstrap)")}
    set -- $(grep -o '"debian-archive-keyring [^"]*' "$kit/testbed/engines/guest/building/locks/$architecture.json")
    keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    if wget -q -O /mnt/work/keyring.deb "$mirror/$5"; then
        echo "$4  /mnt/work/keyring.deb" | sha256sum --check
        dpkg-deb --extract /mnt/work/keyring.deb /mnt/work/keyring
        keyring=/mnt/work/keyring$keyring
    fi
    debootstrap --variant=minbase --keyring="$keyring" trixie "$tree" "$mirror" /usr/share/debootstrap/scripts/sid
}
