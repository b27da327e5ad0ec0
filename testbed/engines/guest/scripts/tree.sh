# Shared by the scripts that build an entry of the cache. They run in the entry's folder, with only the build's tools
# (building/tools.py), and make the guest's file tree in work/root. work is a link to a scratch folder, which
# building/confine.py removes. Lines that start with "== " are shown as progress.
set -eu
unset LD_LIBRARY_PATH
scripts=${0%/*} tree=work/root as_root=-0
# The cache's path stays out of every setting, since some cannot take a space or a colon.
"$TOOLS/bin/ln" -s "$SCRATCH" work
"$TOOLS/bin/ln" -s "$TOOLS" work/tools
export PATH=/proc/$$/cwd/work/tools/bin TMPDIR=work/tmp
export DPKG_DATADIR=work/tools/share MKE2FS_CONFIG=work/tools/share/mke2fs.conf
chmod g-s work/
trap 'rm work' EXIT
mkdir $tree work/tmp
touch -d '-1 minute' work/began

# Usage: inside COMMAND...
# Runs one of the tree's programs, which sees the tree as / and itself as root. proot does that by tracing system calls.
# Its faster way of tracing, with seccomp, crashes on some kernels.
inside() {
    mkdir -p $tree/dev $tree/proc $tree/mnt
    ln -sfn /proc/self/fd $tree/dev/fd
    for stream in 0:stdin 1:stdout 2:stderr; do ln -sfn "fd/${stream%:*}" "$tree/dev/${stream#*:}"; done
    touch $tree/dev/null $tree/dev/zero $tree/dev/urandom
    PROOT_NO_SECCOMP=1 PROOT_TMP_DIR=work/tmp proot $as_root -r $tree -w / ${EMULATOR:+-q work/tools/libexec/$EMULATOR} \
        -b /dev/null -b /dev/zero -b /dev/urandom -b /proc -b .:/mnt \
        /usr/bin/env -i PATH=/usr/sbin:/usr/bin HOME=/root LC_ALL=C.UTF-8 DEBIAN_FRONTEND=noninteractive INITRD=No "$@"
}

# Usage: unpack_image IMAGE PATH...
unpack_image() {
    image=$1
    shift
    debugfs -R "rdump $* $tree" "$image"
}

# Tracing is slow, so packages that need no script before they are unpacked are unpacked from outside, and removed from
# debs/. An upgrade may run the old version's scripts, so it stays too. dpkg reads the host's settings, which the first
# --path-include and --force-not-root cancel.
unpack_plain_packages() {
    mkdir debs/plain
    for deb in debs/*.deb; do
        name=${deb#debs/} name=${name%.deb}
        [ -e "$tree/var/lib/dpkg/info/$name.list" ] || [ -e "$tree/var/lib/dpkg/info/$name:$ARCHITECTURE.list" ] ||
            dpkg-deb --info "$deb" preinst >/dev/null 2>&1 || echo "$deb"
    done | xargs -r mv -t debs/plain
    set -f
    set -- $(sed -n 's/^path-/--&/p' $tree/etc/dpkg/dpkg.cfg.d/lean)
    set +f
    find debs/plain -name '*.deb' | sort | xargs -r dpkg --root=$tree --log=/dev/null --path-include='*' "$@" \
        --force-not-root,bad-path,depends,architecture,unsafe-io --no-debsig --no-triggers --unpack
    rm -r debs/plain
}

list_packages() {
    dpkg-query --admindir=$tree/var/lib/dpkg --show --showformat='${Package} ${Version}\n' >packages.txt
}

# Usage: pack FOLDER LABEL
# The same files give the same bytes, whoever packs them and whenever.
pack() {
    # Logs, caches and passwords' dates record when, or on which disk, the tree was made.
    rm -rf "$1"/dev/* "$1"/host-rootfs "$1"/var/log/*.log "$1"/var/log/apt/* "$1"/var/cache/ldconfig/* \
        "$1"/var/cache/apt/*.bin
    find "$1" -maxdepth 2 -path '*/etc/shadow*' -exec sed -i -E 's/^([^:]*:[^:]*:)[0-9]+/\120454/' {} +
    inodes=$(find "$1" -printf . | wc -c) blocks=$(($(find "$1" -type f -printf '(%s+4095)/4096+')0))
    # The guest maps the image as persistent memory, which comes in steps of 128 MiB.
    size=$((((blocks + inodes / 2) / 256 * 11 / 10 / 128 + 1) * 128))
    # The hash seed decides the order in which programs find the files of a folder. What the build itself wrote gets the
    # time of the newest packaged file. Packaged files keep theirs, or Python would distrust its compiled modules.
    SOURCE_DATE_EPOCH=$(find $tree -type f ! -newer work/began -printf '%Ts\n' | sort -n | tail -1)
    export SOURCE_DATE_EPOCH
    uuid=00000000-0000-4000-8000-00000000000
    mke2fs -q -t ext4 -b 4096 -O ^has_journal -U "$uuid${#2}" -E "hash_seed=${uuid}1,no_copy_xattrs,nodiscard" -m 0 \
        -N $((inodes + 1000)) -L "$2" -d "$1" "$2.img" "${size}M"
    # The files are the builder's, and the guest must see root's. The first 11 inodes are the file system's own.
    { echo 2 && seq 11 $((inodes + 12)); } | sed 's/.*/sif <&> uid 0\nsif <&> gid 0/' | debugfs -w -f - "$2.img" >/dev/null
}
