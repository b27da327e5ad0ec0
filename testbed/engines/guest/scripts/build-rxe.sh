#!/bin/sh
# Usage: build-rxe.sh KERNEL_RELEASE OUT
#        build-rxe.sh --patch
# On Debian, rebuilds rdma_rxe as the module OUT, so that each device is born in its interface's namespace. Then RDMA can
# be in exclusive mode, whose memory grows with the hosts and not with their square. The transport is untouched.
# --patch only changes the source in the current folder, for the guest image.
set -eu

patch_source() {
    sed -i 's/ib_alloc_device(rxe_dev, ib_dev)/ib_alloc_device_with_net(rxe_dev, ib_dev, dev_net(ndev))/' rxe_net.c
    sed -i 's/\(RXE_PORT_GID_TBL_LEN[[:space:]]*=\) 1024/\1 8/' rxe_param.h
    if ! grep -q 'dev_net(ndev));' rxe_net.c || ! grep -q 'RXE_PORT_GID_TBL_LEN[[:space:]]*= 8' rxe_param.h; then
        echo "rxe has changed: build-rxe.sh does not fit this kernel's source" >&2
        exit 1
    fi
}

if [ "$1" = --patch ]; then
    patch_source
    exit
fi
kernel=$1 out=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
series=$(echo "$kernel" | cut -d. -f1,2)
apt-get download "linux-source-$series=$(dpkg-query -W -f '${Version}' "linux-headers-$kernel")"
dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/linux-source-$series.tar.xz" | xz -d -T0 |
    tar -x --strip-components=5 "linux-source-$series/drivers/infiniband/sw/rxe"
patch_source
make -j"$(nproc)" -C "/usr/lib/modules/$kernel/build" M="$work" modules
strip --strip-debug -o "$out" rdma_rxe.ko
