#!/bin/sh
# Usage: build-layer.sh ROOT_IMAGE
# Writes extra.img, with the files that installing debs/*.deb adds to the image or changes in it, and packages.txt.
. "${0%/*}/tree.sh"

echo "== unpacking it, to add the packages"
unpack_image "$1" /
chmod 1777 $tree/tmp $tree/var/tmp
touch work/stamp
# Some file systems count time in whole seconds.
until touch work/later && [ work/later -nt work/stamp ]; do sleep 0.02; done

echo "== installing the packages"
unpack_plain_packages
inside sh -ec 'apt-get install -y --fix-broken --no-remove --no-install-recommends -o Dpkg::Use-Pty=false \
    -o APT::Sandbox::User=root $(find /mnt/debs -name "*.deb" | sort)
    dpkg --configure --pending'
list_packages

mkdir work/layer
find $tree -mindepth 1 -cnewer work/stamp -printf '%P\0' |
    tar -c -C $tree --null --no-recursion -T - | tar -xp -C work/layer
pack work/layer extra
rm -r debs
