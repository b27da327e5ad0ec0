# h4's NIC pauses for ever. Packets for it back up through the spine, and block h2's way to h5.
# Cure: pause-storm-watchdog.
description: One stuck NIC freezes innocent hosts
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {pfc: {xoff: 100KB}, watchdog: false}
faults:
  - {host: h4, pause_forever: true, start: 50us}
flows:
  - {name: a, from: h1, to: h4, bytes: 4MB}
  - {name: innocent, from: h2, to: h5, bytes: 4MB}
limit: 5ms
expect:
  - {value: "flows.*.status", is: stalled}
  - {value: findings, has: pause-storm}
  - {value: findings, has: victim-flow}
