#!/bin/sh
# Usage: install-packages.sh PACKAGE...
# Installs those that are missing, so that a machine that has them all needs no root.
set -eu
if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that it has the like of: $*"
    exit 0
fi
missing=
for package; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0
echo "Installing$missing"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
exec 9<"$0"
flock 9 # `make -j` may run this twice at once, and `apt-get update` does not wait for its lock
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends -o DPkg::Lock::Timeout=600 $missing
