# The incast of incast-pfc, but one port of leaf1 was never set up for PFC. Control: incast-pfc.
description: One hop without the lossless class drops
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 500KB, ecn: false}
nic: {congestion_control: none}
overrides:
  "leaf1:h1": {pfc: false}
flows:
  - {name: a, from: h1, to: h4, bytes: 4MB}
  - {name: b, from: h2, to: h4, bytes: 4MB}
  - {name: c, from: h5, to: h4, bytes: 4MB}
expect:
  - {value: flows.a.dropped_packets, min: 1}
  - {value: flows.b.dropped_packets, is: 0}
  - {value: findings, has: lossy-class}
