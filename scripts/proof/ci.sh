#!/bin/sh
# Usage: ci.sh [lint|github|gitlab|container]...
# Tries the CI files of examples/doorbell without a CI service. Each workflow's shell steps run twice in a fresh Debian 13:
# cold, and with what the first run left for the cache. lint needs actionlint and check-jsonschema, container needs buildah.
set -eu
. scripts/proof/roots.sh
[ $# -gt 0 ] || set -- lint github gitlab container
example=examples/doorbell url=git+file:///srv/kit.git root=$kept/runner

lint() {
    actionlint $example/.github/workflows/test.yml
    check-jsonschema --builtin-schema vendor.github-workflows $example/.github/workflows/test.yml
    check-jsonschema --builtin-schema vendor.gitlab-ci $example/.gitlab-ci.yml
}

# Runs the job of $system. $cached is the path that the service would restore and save.
job() {
    base trixie "$root"
    add_repository
    if [ "$system" = github ]; then
        # What GitHub's runners have already
        add_packages ca-certificates git sudo
        as_root useradd --create-home user
        echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
        file=.github/workflows/test.yml home=/home/user cached=/home/user/guest.image owner=user
    else
        file=.gitlab-ci.yml home=/root cached=/root/project/.guest owner=root
    fi
    git archive --prefix=project/ HEAD:$example | tar -x -C "$root$home"
    [ ! -e "$kept/$system.cache" ] || cp -R "$kept/$system.cache" "$root$cached"
    as_root chown -R $owner $home
    python scripts/proof/workflow.py $example/$file >"$root/srv/job.sh"
    exits 0 as_root setpriv --reuid $owner --regid $owner --clear-groups \
        env --chdir $home/project HOME=$home ROCE_TESTBED_URL=$url bash -c 'time bash /srv/job.sh'
    printed '3 passed'
    [ -e "$kept/$system.cache" ] || mv "$root$cached" "$kept/$system.cache"
    rm -rf "$root"
}

cold() {
    job
}

cached() {
    job
    ! grep -q 'building the guest image' "$output" || fail "it built the image again"
}

# The base is a local root, which also holds the kit's repository.
container() {
    base trixie "$root"
    add_repository
    printf '[global]\ncert = /etc/host-certificates.crt\n' >"$root/etc/pip.conf"
    buildah="buildah --root $kept/buildah --runroot $kept/buildah-run --storage-driver vfs"
    made=$($buildah from scratch)
    $buildah add --quiet "$made" "$root" /
    $buildah config --env PATH=/usr/sbin:/usr/bin $(env | sed -En 's/^TESTBED_(DEBIAN_[A-Z]+|KVM)=/--env &/p') "$made"
    $buildah commit --quiet --rm "$made" localhost/debian:13
    rm -rf "$root"
    $buildah build --isolation chroot --pull-never --from localhost/debian:13 --build-arg ROCE_TESTBED_URL=$url \
        --file $example/Containerfile --tag localhost/roce-testbed $example
    made=$($buildah from --pull-never localhost/roce-testbed)
    $buildah copy --quiet "$made" $example /project
    exits 0 $buildah run --isolation chroot "$made" pytest
    printed '3 passed'
    $buildah rm "$made"
    $buildah rmi --all
}

for system; do
    case $system in
    lint | container) step "$system" ;;
    github | gitlab)
        step cold
        step cached
        ;;
    *) fail "there is no part $system" ;;
    esac
done
