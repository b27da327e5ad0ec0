# h1 reads a key from Valkey on h4, one request at a time, while h2 and h3 send to h1 in bulk. PFC holds each sender's
# part of the queue towards h1 at about 95 KB. Every reply waits behind those 190 KB, which take 153 us at 10G. The
# frame that is leaving and the round trip add up to 7 us. Control: valkey-own-class.
description: Valkey's replies over RDMA wait behind bulk traffic of the same class
topology: {leaves: 1, hosts_per_leaf: 4, rate: 10G}
switch:
  pfc: {xoff: 100KB, xon: 90KB, priorities: [3, 4]}
  classes: {4: {strict: true}}
nic: {congestion_control: none}
setup: {packages: [valkey-rdma]}
flows:
  - {name: a, from: h2, to: h1, bytes: 64MB}
  - {name: b, from: h3, to: h1, bytes: 64MB}
commands:
  - name: server
    host: h4
    run: >
      exec with-dscp 26 valkey-server --port 0 --rdma-bind $TESTBED_ADDRESS --rdma-port 6379
      --protected-mode no --save ''
    ready: {rdma_port: 6379}
  - {name: write, host: h1, run: with-dscp 26 valkey-cli --rdma -h h4 set greeting hello}
  - name: read
    host: h1
    after: [write]
    rdma: true
    run: with-dscp 26 valkey-benchmark --rdma -h h4 -c 1 -n 200 --csv get greeting
    figures:  # the columns are test, rps, avg, min, p50, p95, p99 and max
      - {name: mean_us, pattern: '^"get(?:[^,]*,){2}"([\d.]+)', scale: 1000}
      - {name: p99_us, pattern: '^"get(?:[^,]*,){6}"([\d.]+)', scale: 1000}
  - {name: check, host: h1, after: [read], run: with-dscp 26 valkey-cli --rdma -h h4 get greeting}
expect:
  - {value: commands.check.stdout, is: "hello\n"}
  # The bulk flows fill the link and the queue until after the last read.
  - {value: "flows.*.goodput_gbps", min: 9.7}
  - {value: "ports.leaf1:h1.peak_queue_bytes", near: 200000, within: 5%}
  - {value: commands.check.start_us, per: flows.a.fct_us, max: 1}
  - {value: commands.read.mean_us, near: 160, within: 5%}
  - {value: commands.read.p99_us, min: 150, max: 180}
