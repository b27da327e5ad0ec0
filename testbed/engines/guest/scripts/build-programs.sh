#!/bin/sh
# Usage: build-programs.sh ROOT_IMAGE WHAT
# Compiles sources/ with the guest's own compilers and libraries, into programs/.
. "${0%/*}/tree.sh"

echo "== compiling $2"
unpack_image "$1" /usr /etc /bin /lib /lib64 /sbin
mkdir programs $tree/tmp
# The kernel's fixdep would read every header again, to prepare for a next build that never comes. Tracing makes that slow.
echo '#!/bin/sh' | tee $tree/usr/lib/linux-kbuild-*/scripts/basic/fixdep >/dev/null
as_root= # which spares proot some work
inside make -j"$JOBS" -C /mnt/sources OUT=/mnt/programs
