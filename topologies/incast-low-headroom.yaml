# A pause takes 1 us to reach the sender, and what was on the cable takes 1 us more to arrive: 25 KB at 100G.
# Control: incast-pfc.
description: With too little headroom, PFC pauses and still drops
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 500KB, pfc: {headroom: 8KB}, ecn: false}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h4, bytes: 4MB}
  - {name: b, from: h2, to: h4, bytes: 4MB}
  - {name: c, from: h5, to: h4, bytes: 4MB}
expect:
  - {value: "ports.*.pause_tx", min: 1}
  - {value: "ports.*.headroom_drops", min: 1}
  - {value: findings, has: headroom-overflow}
