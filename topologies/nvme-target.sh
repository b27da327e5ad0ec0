#!/bin/sh
# For nvme-incast.yaml: makes this host an NVMe over Fabrics target, whose disk is the file HOST.disk.
# Hosts share configfs, so each has a subsystem and a port number of its own.
set -e
modprobe nvmet-rdma
mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
subsystem=/sys/kernel/config/nvmet/subsystems/nqn.2026-01.testbed:$TESTBED_HOST
port=/sys/kernel/config/nvmet/ports/${TESTBED_HOST#h}

mkdir "$subsystem" "$subsystem/namespaces/1" "$port"
echo 1 >"$subsystem/attr_allow_any_host"
echo "$PWD/$TESTBED_HOST.disk" >"$subsystem/namespaces/1/device_path"
echo 1 >"$subsystem/namespaces/1/buffered_io"
echo 1 >"$subsystem/namespaces/1/enable"

echo rdma >"$port/addr_trtype"
echo ipv4 >"$port/addr_adrfam"
echo "$TESTBED_ADDRESS" >"$port/addr_traddr"
echo 4420 >"$port/addr_trsvcid"
ln -s "$subsystem" "$port/subsystems/"
