# The control of nvme-incast. With nothing lost, a read waits only for those ahead of it. By Little's law, 32 reads of
# 128 KiB in flight at 24.5 Gb/s take 1,370 us each. DCQCN leaves the link idle now and then, which adds a little.
description: With PFC, reads from eight NVMe over Fabrics targets fill the link, and none waits long
topology: {leaves: 1, hosts_per_leaf: 9, rate: 25G}
switch: {buffer: 2MB, pfc: true}
setup:
  packages: [fio, nvme-cli, systemd-standalone-sysusers]  # the last keeps nvme-cli from bringing all of systemd
  files: [nvme-target.sh]
commands:
  - name: targets
    host: h2
    run: |
      set -e
      fio --name=fill --filename=$(seq -s: -f h%g.disk 2 9) --size=64M --rw=write --bs=128k \
        --verify=crc32c --do_verify=0
      for host in $(seq -f h%g 2 9); do on-host $host ./nvme-target.sh; done
  - name: connect
    host: h1
    after: [targets]
    run: |
      set -e
      modprobe nvme-rdma
      for host in $(seq -f h%g 2 9); do
        nvme connect --transport=rdma --traddr=$host --nqn=nqn.2026-01.testbed:$host --tos=104
      done
      for disk in $(seq -f /dev/nvme%gn1 0 7); do until [ -b $disk ]; do sleep 0.001; done; done
  - name: fio
    host: h1
    after: [connect]
    rdma: true
    run: >
      fio --name=read --filename=$(seq -s: -f /dev/nvme%gn1 0 7) --rw=randread --bs=128k --iodepth=32
      --ioengine=libaio --direct=1 --verify=crc32c --output-format=json
    figures:
      - {name: reads, json: jobs.0.read.total_ios}
      - {name: read_gbps, json: jobs.0.read.bw_bytes, scale: 8e-9}
      - {name: mean_us, json: jobs.0.read.clat_ns.mean, scale: 0.001}
      - {name: median_us, json: jobs.0.read.clat_ns.percentile.50.000000, scale: 0.001}
      - {name: p99_us, json: jobs.0.read.clat_ns.percentile.99.000000, scale: 0.001}
      - {name: worst_us, json: jobs.0.read.clat_ns.max, scale: 0.001}
  - {name: disconnect, host: h1, after: [fio], run: nvme disconnect-all}
expect:
  - {value: commands.fio.reads, is: 512}
  - {value: "ports.leaf1:h1.tx_roce_bytes", min: 67108864}
  - {value: "ports.*.buffer_drops", is: 0}
  - {value: commands.fio.mean_us, near: 1370, within: 10%}
  - {value: commands.fio.p99_us, max: 5000}
  - {value: commands.fio.read_gbps, min: 21}
