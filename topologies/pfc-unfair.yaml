# h1 \                       / h4   <- a, b and c all end here
#      leaf1 - spine1 - leaf2
# h2 /                       \ h5
#
# PFC acts on ports, not on flows: c has a port to itself. Cure: dcqcn-fair.
description: PFC alone gives three flows a half, a quarter and a quarter
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 4MiB, pfc: {alpha: 1/8}}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h4, bytes: 16MB}
  - {name: b, from: h2, to: h4, bytes: 16MB}
  - {name: c, from: h5, to: h4, bytes: 16MB}
expect:
  - {value: flows.c.fct_us, near: 2612, within: 5%}
  - {value: flows.a.fct_us, near: 3918, within: 5%}
  - {value: flows.b.fct_us, near: 3918, within: 5%}
  - {value: "ports.*.pause_tx", min: 500}
  - {value: "ports.*.buffer_drops", is: 0}
