# fio on h1 writes 8 MB to h4 and verifies it. On the native engine the kernel's NFS keeps real time, and its
# queue pairs time out after half a second of real time, so `slowdown` must be small.
description: fio over NFS/RDMA, as a storage client
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
slowdown: 2048
setup:
  packages: [nfs-kernel-server, fio]
  files: [nfs-rdma.sh]
commands:
  - {name: server, host: h4, run: [./nfs-rdma.sh], ready: {output: serving}}
  - name: mount
    host: h1
    run: mount -t nfs4 -o vers=4.2,proto=rdma,port=20049 h4:/ /mnt
  - name: fio
    host: h1
    after: [mount]
    rdma: true
    fabric_time: false
    run: fio --name=disk --directory=/mnt --rw=write --bs=256k --size=8M --direct=1 --verify=crc32c
  - {name: unmount, host: h1, after: [fio], run: umount /mnt}
expect:
  - {value: commands.fio.stdout, has: "err= 0"}
  - {value: "ports.leaf1:spine1.tx_roce_bytes", min: 8388608}
  - {value: "ports.leaf2:spine1.tx_roce_bytes", min: 8388608}
  - {value: "ports.*.tx_roce_bytes", per: "ports.*.tx_bytes", min: 0.99}
