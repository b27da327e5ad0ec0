# Each loss costs the 28 or so packets that were sent before its NAK came back. Control: one-flow.
description: Go-back-N resends a round trip of packets for each one lost
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
faults:
  - {port: "leaf2:h4", loss: 1%}
flows:
  - {name: a, from: h1, to: h4, bytes: 16MB}
expect:
  - {value: flows.a.goodput_gbps, max: 85}
  - {value: flows.a.retransmitted_packets, per: flows.a.naks, near: 28, within: 30%}
  - {value: findings, has: lossy-link}
