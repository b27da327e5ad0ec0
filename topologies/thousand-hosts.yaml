# A fat tree of 16 pods, with as many hosts and queue pairs as the kit allows. It takes minutes, and 5 GB of memory.
# Every flow goes to another pod, over six links. The 400G uplinks leave room for ECMP's collisions, so a flow takes its
# time on its host's link and one round trip: 256 packets x 334 ns + 12.7 us = 98.3 us, or 92.9 us for 240 packets.
description: 1,024 hosts on three tiers, with 16,000 queue pairs, all send at the rate of their links
topology: {pods: 16, leaves: 8, spines: 8, hosts_per_leaf: 8, cores: 64, uplink_rate: 400G}
workloads:
  - {kind: permutation, name: ten-pods, hosts: h1-h640, shift: 320, bytes: 1MiB, qps: 16}
  - {kind: permutation, name: six-pods, hosts: h641-h1024, shift: 192, bytes: 960KiB, qps: 15}
expect:
  - {value: workloads.ten-pods.time_us, near: 98.3, within: 2%}
  - {value: workloads.six-pods.time_us, near: 92.9, within: 2%}
  - {value: "flows.*.delivered_bytes", is: 1048576000}
  - {value: "flows.*.sent_packets", is: 256000}
  - {value: "ports.*.buffer_drops", is: 0}
