#!/bin/sh
# Usage: build-layer.sh ROOT_IMAGE
# Writes extra.img, with the files that installing debs/*.deb adds to the image or changes in it, and packages.txt.
. "${0%/*}/tree.sh"

echo "== unpacking it, to add the packages"
unpack_image "$1" /
chmod 1777 $tree/tmp $tree/var/tmp
cp "$scripts/readlinkat.c" .
inside gcc -shared -fPIC -o /mnt/readlinkat.so /mnt/readlinkat.c
touch work/stamp
# Some file systems count time in whole seconds.
until touch work/later && [ work/later -nt work/stamp ]; do sleep 0.02; done

echo "== installing the packages"
unpack_plain_packages
inside LD_PRELOAD=/mnt/readlinkat.so sh -ec 'apt-get install -y --fix-broken --no-remove --no-install-recommends \
    -o Dpkg::Use-Pty=false -o APT::Sandbox::User=root $(find /mnt/debs -name "*.deb" | sort)
    dpkg --configure --pending'
list_packages
# Identities that packages draw at random
for file in $tree/etc/machine-id $tree/etc/nvme/hostid $tree/etc/nvme/hostnqn; do
    [ ! -f $file ] || sed -i -E 's/[0-9a-f]{8}(-?)[0-9a-f-]{24,27}$/00000000\10000\14000\18000\1000000000001/' $file
done

mkdir work/layer
find $tree -mindepth 1 -cnewer work/stamp -printf '%P\0' |
    tar -c -C $tree --null --no-recursion -T - | tar -xp -C work/layer
pack work/layer extra
rm -r debs readlinkat.*
