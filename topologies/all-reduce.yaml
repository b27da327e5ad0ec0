# Each host sends 2 x 3/4 of the 8 MB to the next, and each step waits for the one before. Bus bandwidth is
# then the rate of one link. Try --set workloads.0.algorithm=tree.
description: A ring all-reduce on four hosts runs at the link's rate
topology: {leaves: 2, spines: 1, hosts_per_leaf: 2}
workloads:
  - {kind: all-reduce, algorithm: ring, bytes: 8MB}
expect:
  - {value: workloads.all-reduce.bytes, is: 48000000}
  - {value: workloads.all-reduce.bus_gbps, near: 97, within: 2%}
