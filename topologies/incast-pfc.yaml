# h1 \                       / h4   <- a, b and c all end here
#      leaf1 - spine1 - leaf2
# h2 /                       \ h5
#
# leaf2 pauses its two busy inputs alike, so h5 gets half of h4's link, and h1 and h2 share the other half.
# Control: incast-lossy.
description: The same incast with PFC pauses, and drops nothing
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 500KB, pfc: true, ecn: false}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h4, bytes: 8MB}
  - {name: b, from: h2, to: h4, bytes: 8MB}
  - {name: c, from: h5, to: h4, bytes: 8MB}
expect:
  - {value: "ports.*.buffer_drops", is: 0}
  - {value: "ports.*.pause_tx", min: 1}
  - {value: flows.c.fct_us, near: 1306, within: 5%}
  - {value: flows.a.fct_us, near: 1959, within: 5%}
  - {value: alarms, is: []}
