#!/bin/sh
# For nfs-rdma.yaml: serves a folder in memory over NFS/RDMA, until it is stopped.
set -e
mkdir -p /run/nfs
modprobe -a nfsd rpcrdma
mount -t tmpfs tmpfs /run/nfs
mount -t tmpfs tmpfs /var/lib/nfs
touch /var/lib/nfs/etab
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -o rw,fsid=0,insecure,no_root_squash '*:/run/nfs'
trap 'rpc.nfsd 0' EXIT TERM
rpc.nfsd --no-nfs-version 3 --grace-time 10 --lease-time 10 --rdma=20049
rpc.mountd --foreground --no-nfs-version 3 --no-udp --no-tcp &
echo serving
wait
