# Two flows and two spines: with this seed both hash to the same one. Control: ecmp-more-qps.
description: Two flows collide on one spine while the other idles
topology: {leaves: 2, spines: 2, hosts_per_leaf: 2}
seed: 4
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h3, bytes: 4MB}
  - {name: b, from: h2, to: h4, bytes: 4MB}
expect:
  - {value: flows.a.goodput_gbps, near: 49, within: 3%}
  - {value: flows.b.goodput_gbps, near: 49, within: 3%}
  - {value: findings, has: ecmp-collision}
