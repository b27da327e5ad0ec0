# Eight hosts each send to one on the other leaf. There is a spine for each flow, but the hash makes some share.
# Cures: permutation-srv6 and permutation-adaptive.
description: ECMP leaves a permutation far below line rate
nic: {congestion_control: none}
topology: {leaves: 2, spines: 4, hosts_per_leaf: 4}
workloads:
  - {kind: permutation, shift: 4, bytes: 2MB}
expect:
  - {value: workloads.0.goodput_gbps, max: 500}
  - {value: findings, has: ecmp-collision}
