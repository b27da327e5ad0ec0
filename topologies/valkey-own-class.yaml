# The control of valkey-shared-class. DSCP 32 is priority 4, which is strict. A reply waits only for the frame that is
# leaving, at most 3.3 us, and the round trip adds 4 us. valkey-benchmark counts latency in steps of 8 us.
description: In a class of its own, Valkey over RDMA does not notice bulk traffic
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
      exec with-dscp 32 valkey-server --port 0 --rdma-bind $TESTBED_ADDRESS --rdma-port 6379
      --protected-mode no --save ''
    ready: {rdma_port: 6379}
  - {name: write, host: h1, run: with-dscp 32 valkey-cli --rdma -h h4 set greeting hello}
  - name: read
    host: h1
    after: [write]
    rdma: true
    run: with-dscp 32 valkey-benchmark --rdma -h h4 -c 1 -n 200 --csv get greeting
    figures:  # the columns are test, rps, avg, min, p50, p95, p99 and max
      - {name: mean_us, pattern: '^"get(?:[^,]*,){2}"([\d.]+)', scale: 1000}
      - {name: p99_us, pattern: '^"get(?:[^,]*,){6}"([\d.]+)', scale: 1000}
  - {name: check, host: h1, after: [read], run: with-dscp 32 valkey-cli --rdma -h h4 get greeting}
expect:
  - {value: commands.check.stdout, is: "hello\n"}
  # The bulk flows fill the link and the queue until after the last read.
  - {value: "flows.*.goodput_gbps", min: 9.7}
  - {value: "ports.leaf1:h1.peak_queue_bytes", near: 200000, within: 5%}
  - {value: commands.check.start_us, per: flows.a.fct_us, max: 1}
  - {value: "queues.leaf1:h1.4.tx_packets", min: 200}
  - {value: commands.read.p99_us, max: 16}
