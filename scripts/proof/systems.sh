#!/bin/sh
# Usage: systems.sh [SYSTEM...]
# In a fresh root of each system, an ordinary user installs the kit from its wheel and from a git URL, gets the image,
# and runs the demo, a plug-in and a container. All systems must give the same results.
# The first system builds the image, as do those in $BUILD. The others import it.
set -eu
. scripts/proof/roots.sh
[ $# -gt 0 ] || set -- ubuntu-22.04 ubuntu-24.04 debian-11 debian-12 debian-13

# A container for the scenario, as `docker export` would write it.
container() {
    base bookworm "$root"
    add_packages ibverbs-utils ibverbs-providers
    tar -C "$root" --exclude='./var/lib/apt/lists/*' -cf "$kept/app.tar" .
    rm -rf "$root"
}

prepare() {
    base "$suite" "$root"
    add_packages ca-certificates git qemu-system-x86 $packages
    as_root useradd --create-home user
    as_user 'mkdir bin'
    if [ -n "$python" ]; then
        micromamba create --quiet --yes --channel conda-forge --prefix "$root/opt/python" --relocate-prefix /opt/python \
            --always-copy "python=$python"
        as_user 'ln -s /opt/python/bin/python3 bin/'
    fi
    as_user '! command -v sudo'
    exits 1 as_user 'unshare --user true'
}

install() {
    rm -rf "$root"/srv/*.whl "$root"/home/user/from-*
    python -m build --wheel --outdir "$root/srv" >"$output" 2>&1 || fail "building the wheel: $(tail -5 "$output")"
    add_repository
    cp scripts/proof/systems.yaml "$kept/app.tar" "$root/srv/"
    as_user 'python3 --version; qemu-system-x86_64 --version | head -1; ldd --version | head -1
        python3 -m venv from-wheel; from-wheel/bin/pip install --quiet --no-compile /srv/*.whl
        python3 -m venv from-git; from-git/bin/pip install --quiet --no-compile git+file:///srv/kit.git
        ln -sf ../from-wheel/bin/testbed bin/'
}

# Debian 11's QEMU 5.2 is refused, as it cannot map a file read-only. With that one option left out it stands in for 6.2.
stand_in() {
    exits 3 as_user 'testbed demo'
    printed 'needs QEMU 6'
    cat >"$root/home/user/bin/qemu-system-x86_64" <<'END'
#!/bin/sh
[ "$1" != --version ] || exec echo 'QEMU emulator version 6.0.0 (5.2 without readonly=on)'
for argument; do
    shift
    set -- "$@" "${argument%,readonly=on}"
done
exec /usr/bin/qemu-system-x86_64 "$@"
END
    chmod 755 "$root/home/user/bin/qemu-system-x86_64"
}

image() {
    if [ ! -e "$kept/image" ] || echo " ${BUILD:-} " | grep -q " $system "; then
        as_user 'testbed image export image'
        mv "$root/home/user/image" "$kept/image"
    else
        cp "$kept/image" "$root/srv/image"
        chmod 644 "$root/srv/image"
        as_user 'testbed image import /srv/image'
    fi
}

demo() {
    for source in wheel git; do
        exits 0 as_user "rm -rf $source; mkdir $source; cd $source; ../from-$source/bin/testbed demo"
        printed 'side by side'
    done
}

programs() {
    exits 0 as_user 'rm -rf own; mkdir own; cd own; testbed new congestion-control mine; testbed run mine.yaml -o plugin'
    exits 0 as_user 'testbed run /srv/systems.yaml -o own/container'
}

# Results differ only in the versions that they record.
compare() {
    (cd "$root/home/user" && python - wheel/runs/*/result.json git/runs/*/result.json own/*/result.json) >"$kept/$system.results" <<'END'
import json, sys
for path in sys.argv[1:]:
    print(json.dumps(json.load(open(path)) | {"versions": None}, indent=1))
END
    [ "$(grep -c '^ "scenario"' "$kept/$system.results")" = 6 ] || fail "$system did not make six runs"
    for other in "$kept"/*.results; do
        diff "$other" "$kept/$system.results" >"$output" || fail "it differs from $other: $(head -20 "$output")"
    done
    rm -rf "$root"
}

system=debian12-container root=$kept/container
step container
for system; do
    # Each has the packages that the docs ask for. Two take another Python from conda-forge, to stand in for Ubuntu's.
    case $system in
    ubuntu-22.04) suite=jammy packages='python3-venv debootstrap' python= ;;
    ubuntu-24.04) suite=noble packages='python3-venv debootstrap' python= ;;
    debian-11) suite=bullseye packages=debootstrap python=3.10 ;;
    debian-12) suite=bookworm packages= python=3.12 ;;
    debian-13) suite=trixie packages=python3-venv python= ;;
    *) fail "there is no system $system" ;;
    esac
    root=$kept/$system
    step prepare
    step install
    [ $system != debian-11 ] || step stand_in
    for name in image demo programs compare; do step $name; done
done
stage "The results are the same on: $(cd "$kept" && ls -- *.results | sed 's/.results$//' | xargs)"
