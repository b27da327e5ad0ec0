# ets with RoCE as a strict priority.
description: A strict priority takes the whole link from TCP
topology: {leaves: 1, hosts_per_leaf: 3}
switch:
  classes: {3: {strict: true}}
nic: {congestion_control: none}
flows:
  - {name: tcp, from: h2, to: h3, bytes: 16MB, program: iperf3}
  - {name: roce, from: h1, to: h3, bytes: 8MB, start: 300us}
expect:
  - {value: flows.roce.goodput_gbps, min: 96}
