#!/bin/sh
# Usage: build-valkey.sh ROOT_IMAGE SOURCE VERSION
# Compiles Valkey's source, a tar file, with RDMA, and writes debs/valkey-rdma.deb. valkey.py in building/ says why.
. "${0%/*}/tree.sh"

echo "== compiling Valkey with RDMA"
unpack_image "$1" /usr /etc /bin /lib /lib64 /sbin
mkdir -p $tree/tmp $tree/package/DEBIAN debs
inside python3 -m tarfile --filter data --extract "/mnt/$2" /unpacked
mv $tree/unpacked/* $tree/source
# Its own work takes no fabric time, so it is built quickly: little optimised, and without jemalloc or Lua.
inside env SOURCE_DATE_EPOCH=0 make -j"$JOBS" -C /source/src install PREFIX=/package/usr/local \
    BUILD_RDMA=yes BUILD_LUA=no MALLOC=libc OPTIMIZATION=-Og DEBUG= NODEPS=install USE_REDIS_SYMLINKS=no

printf '%s\n' "Package: valkey-rdma" "Version: $3" "Architecture: $ARCHITECTURE" "Maintainer: RoCE testbed" \
    "Description: Valkey's server, client and benchmark, with RDMA" >$tree/package/DEBIAN/control
dpkg-deb --root-owner-group -Znone --build $tree/package debs/valkey-rdma.deb
