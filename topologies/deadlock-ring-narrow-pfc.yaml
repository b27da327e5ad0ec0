# deadlock-ring with one link taken out of the PFC domain. s2 never pauses s1, so the pauses cannot form a cycle.
# The price is that this hop may drop.
description: One hop without PFC breaks the cycle
topology:
  hosts: [h1, h2, h3]
  switches: [s1, s2, s3]
  links: [[h1, s1], [h2, s2], [h3, s3], [s1, s2], [s2, s3], [s3, s1]]
switch: {pfc: {xoff: 200KB, xon: 160KB}, ecn: {kmin: 5KB, kmax: 40KB}}
nic: {congestion_control: none}
overrides:
  "s2:s1": {pfc: false}
flows:
  - {name: a, from: h1, to: h3, bytes: 2MB, path: [s1, s2, s3]}
  - {name: b, from: h2, to: h1, bytes: 2MB, path: [s2, s3, s1]}
  - {name: c, from: h3, to: h2, bytes: 2MB, path: [s3, s1, s2]}
limit: 20ms
expect:
  - {value: "flows.*.status", is: ok}
  - {value: findings, lacks: deadlock}
  - {value: "ports.*.pause_tx", min: 1}
