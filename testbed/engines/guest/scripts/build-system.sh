#!/bin/sh
# Usage: build-system.sh
# Installs debs/*.deb into an empty tree, and writes vmlinuz, initrd, root.img and packages.txt.
. "${0%/*}/tree.sh"

# Only rdma_rxe is wanted of the kernel's source. The pipeline stops at the next folder, siw.
mv debs/linux-source-*.deb debs/source
source=$(dpkg-deb --field debs/source Package)
drivers=$source/drivers/infiniband/sw
dpkg-deb --fsys-tarfile debs/source 2>/dev/null | tar -xO "./usr/src/$source.tar.xz" 2>/dev/null |
    xz -d -T1 | tar -xv -C work --strip-components=4 "$drivers/rxe" "$drivers/siw" | grep -q /siw/ &
extracting=$!

echo "== unpacking the kernel, rdma-core, Mininet and BCC"
mkdir -p $tree/etc/dpkg/dpkg.cfg.d $tree/var/lib/dpkg
{
    printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/man/*' 'path-exclude=/usr/share/locale/*'
    # Drivers of hardware that the guest never has. RDMA's protocols, storage, file systems and networking all stay.
    for unused in sound net/wireless net/mac80211 net/bluetooth drivers/accel drivers/ata drivers/bluetooth \
        drivers/comedi drivers/gpu drivers/hid drivers/hwmon drivers/iio drivers/infiniband/hw drivers/input \
        drivers/leds drivers/media drivers/mmc drivers/mtd drivers/net/can drivers/net/dsa drivers/net/ethernet \
        drivers/net/usb drivers/net/wireless drivers/platform 'drivers/scsi/*' drivers/staging drivers/usb \
        drivers/video drivers/watchdog; do
        echo "path-exclude=/usr/lib/modules/*/kernel/$unused/*"
    done
} >$tree/etc/dpkg/dpkg.cfg.d/lean
# base-files has the links from /bin and /lib into /usr.
dpkg-deb --extract debs/base-files.deb $tree
unpack_plain_packages
# The other packages' scripts need a shell and its tools before those are installed.
for deb in debs/*.deb; do
    case $deb:$(dpkg-deb --field "$deb" Essential) in
    debs/lib* | *:yes) dpkg-deb --fsys-tarfile "$deb" | tar -xp -C $tree --keep-directory-symlink \
        --exclude='./usr/share/man/*' --exclude='./usr/share/locale/*' ;;
    esac
done
printf '#!/bin/sh\nexit 101\n' >$tree/usr/sbin/policy-rc.d # no package may start a service
chmod +x $tree/usr/sbin/policy-rc.d
echo '#!/bin/sh' >$tree/usr/sbin/update-tirfs # the guest's initrd is made below

echo "== installing them"
inside sh -ec '
    dpkg --force-depends --install /mnt/debs/base-passwd.deb
    rm /mnt/debs/base-passwd.deb
    dpkg --force-depends --configure mawk
    dpkg --force-depends --unpack /mnt/debs/*.deb
    dpkg --configure --pending'
list_packages

echo "== packing the image"
wait $extracting
(cd work/rxe/ && dash "$scripts/build-rxe.sh" --patch)
mkdir $tree/usr/src/rdma_rxe
cp work/rxe/Makefile work/rxe/*.[ch] $tree/usr/src/rdma_rxe

kernel=$(ls $tree/usr/lib/modules)
initrd=$tree/tmp/initrd
mkdir -p $initrd/bin $initrd/modules
cp $tree/usr/bin/busybox $initrd/bin/
install -m 755 "$scripts/initrd-init.sh" $initrd/init
# The modules that find and mount the images, each once and after those that it needs. A kernel has only some of them.
number=100
for module in $(inside modprobe -S "$kernel" --show-depends -a nd_pmem nfit of_pmem ext4 overlay 2>/dev/null |
    sed -n 's/^insmod \([^ ]*\).*/\1/p' | cat -n | sort -uk2 | sort -n | cut -f2); do
    number=$((number + 1))
    xz -dc "$tree$module" >$initrd/modules/$number.ko
done
find $initrd -exec touch -d @0 {} +
inside sh -c 'cd /tmp/initrd && find . | sort | cpio -o -H newc -R 0:0 --reproducible' >initrd
cp -L "$tree/boot/vmlinuz-$kernel" vmlinuz

install -m 755 "$scripts/init.sh" $tree/sbin/testbed-init
echo testbed >$tree/etc/hostname
echo '127.0.0.1 localhost testbed' >$tree/etc/hosts
: >$tree/etc/resolv.conf
rm -rf $initrd $tree/boot/* debs
pack $tree root
