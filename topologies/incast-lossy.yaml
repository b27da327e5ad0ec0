# h1 \                       / h4   <- a, b and c all end here
#      leaf1 - spine1 - leaf2
# h2 /                       \ h5
#
# Queues overflow, and go-back-N resends everything after each gap. Control: incast-pfc.
description: A 3:1 incast without PFC drops packets and resends them
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 500KB, pfc: false, ecn: false}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h4, bytes: 8MB}
  - {name: b, from: h2, to: h4, bytes: 8MB}
  - {name: c, from: h5, to: h4, bytes: 8MB}
expect:
  - {value: "ports.*.buffer_drops", min: 1}
  - {value: "flows.*.retransmitted_packets", min: 1}
  - {value: "ports.*.pause_tx", is: 0}
