# ecmp-collision with 16 queue pairs for each flow, which the hash spreads over both spines.
description: More queue pairs spread the load
topology: {leaves: 2, spines: 2, hosts_per_leaf: 2}
seed: 4
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h3, bytes: 4MB, qps: 16}
  - {name: b, from: h2, to: h4, bytes: 4MB, qps: 16}
expect:
  - {value: "flows.*.goodput_gbps", min: 150}
  - {value: findings, lacks: ecmp-collision}
