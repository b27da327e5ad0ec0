# permutation-ecmp with each packet taking the emptiest uplink, and NICs that put packets back in order.
description: Adaptive routing brings a permutation to line rate
profile: spectrum-x-like
topology: {leaves: 2, spines: 4, hosts_per_leaf: 4}
workloads:
  - {kind: permutation, shift: 4, bytes: 2MB}
expect:
  - {value: workloads.0.goodput_gbps, min: 720}
  - {value: "flows.*.retransmitted_packets", is: 0}
  - {value: alarms, is: []}
