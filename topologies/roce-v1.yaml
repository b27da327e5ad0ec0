# RoCE v1 frames have no IP header. leaf1 bridges them between its own hosts, but cannot route them to leaf2.
description: RoCE v1 works within a subnet, and cannot cross a router
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
nic: {roce: v1, retries: 2}
flows:
  - {name: near, from: h1, to: h2, bytes: 1MB}
  - {name: far, from: h3, to: h4, bytes: 100KB}
capture: ["leaf1:h2"]
expect:
  - {value: flows.near.status, is: ok}
  - {value: flows.far.status, is: failed}
  - {value: findings, has: no-route}
