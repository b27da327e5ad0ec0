# Shared by the proofs that work in a fresh root of a distribution. They need root themselves, and debootstrap.
# With KEEP=FOLDER the roots stay there, and a second run takes up where the first stopped. UNTIL=STEP stops after a step.
. scripts/proof/common.sh
[ "$(id -u)" = 0 ] || fail "making a root takes root. What is proved in it runs as an ordinary user"
kept=$(realpath -m "${KEEP:-$work}")
mkdir -p "$kept"

# Usage: step NAME [ARGUMENT...]
# Calls the function NAME, unless it has already succeeded for $system.
step() {
    if [ ! -e "$kept/$system.$1.done" ]; then
        stage "$system: $*"
        "$@"
        touch "$kept/$system.$1.done"
    fi
    [ "${UNTIL:-}" != "$1" ] || exit 0
}

# Usage: base SUITE FOLDER
# The least system that has apt, with this machine's way to the network.
base() {
    if [ ! -d "$kept/base-$1" ]; then
        case $1 in
        jammy | noble) options=--components=main,universe script=gutsy ;;
        *) options= script=sid ;;
        esac
        rm -rf "$kept/partial"
        unshare --mount --propagation private debootstrap --variant=minbase $options "$1" "$kept/partial" "" \
            "/usr/share/debootstrap/scripts/$script" >"$output" 2>&1 || fail "debootstrap $1: $(tail -3 "$output")"
        rm -f "$kept"/partial/var/cache/apt/archives/*.deb
        cp /etc/hosts /etc/resolv.conf "$kept/partial/etc/"
        apt-config dump | grep -E '^Acquire::(Check-|Retries|https?::)' >"$kept/partial/etc/apt/apt.conf.d/99host" || true
        echo force-unsafe-io >"$kept/partial/etc/dpkg/dpkg.cfg.d/quick"
        cp /etc/ssl/certs/ca-certificates.crt "$kept/partial/etc/host-certificates.crt"
        mv "$kept/partial" "$kept/base-$1"
    fi
    rm -rf "$2"
    cp -a "$kept/base-$1" "$2"
}

# Usage: as_root COMMAND...
# Runs it in $root, with Docker's 64 MB of /dev/shm. Linux refuses user namespaces under chroot, as Docker does by default,
# and as Ubuntu 24.04 does in effect.
as_root() {
    unshare --mount --propagation private --pid --fork --kill-child sh -ec '
        mount -t proc proc "$0/proc"
        mount -t tmpfs -o size=64m tmpfs "$0/dev/shm"
        exec chroot "$0" "$@"' "$root" env -i HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
        PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
        PIP_CERT=/etc/host-certificates.crt PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 \
        $(env | grep -E '^(https?_proxy|no_proxy|PIP_INDEX_URL|TESTBED_DEBIAN_[A-Z]+|TESTBED_KVM)=') "$@"
}

# Usage: as_user SCRIPT
# No program that it starts can gain a privilege.
as_user() {
    as_root setpriv --reuid user --regid user --clear-groups --no-new-privs --bounding-set -all \
        env HOME=/home/user PATH=/home/user/bin:/usr/local/bin:/usr/bin:/bin sh -ec "cd; $1"
}

add_packages() {
    as_root sh -c 'apt-get update && apt-get install -y --no-install-recommends "$@" && apt-get clean' - "$@" \
        >"$output" 2>&1 || fail "installing $*: $(tail -5 "$output")"
}

# The last commit of this checkout, as /srv/kit.git.
add_repository() {
    rm -rf "$root/srv/kit.git"
    git init --quiet --bare "$root/srv/kit.git"
    git push --quiet "$root/srv/kit.git" HEAD:refs/heads/main
    git -C "$root/srv/kit.git" symbolic-ref HEAD refs/heads/main
    printf '[safe]\n\tdirectory = /srv/kit.git\n' >"$root/etc/gitconfig"
}
