# One spine is 2 us further away, so sprayed packets overtake each other. Control: spray-selective.
description: Spraying over go-back-N collapses when paths differ in delay
topology:
  leaves: 2
  spines: 2
  hosts_per_leaf: 2
  unequal: [{between: [leaf1, spine2], delay: 3us}]
switch: {routing: spray}
nic: {recovery: go-back-n}
flows:
  - {name: a, from: h1, to: h3, bytes: 500KB}
expect:
  - {value: flows.a.goodput_gbps, max: 20}
  - {value: findings, has: reordering}
