# permutation-ecmp with SRv6. The kit gives each flow a path of its own, and the NIC writes it into an outer header.
description: SRv6 placement brings a permutation to line rate
switch: {routing: srv6}
nic: {congestion_control: none}
topology: {leaves: 2, spines: 4, hosts_per_leaf: 4}
workloads:
  - {kind: permutation, shift: 4, bytes: 2MB}
expect:
  - {value: workloads.0.goodput_gbps, min: 720}
  - {value: alarms, is: []}
