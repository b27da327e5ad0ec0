# dcbx-willing with hosts that keep their own settings, and so ignore the switch's pauses.
description: Unwilling hosts keep the wrong PFC priority
topology: {leaves: 1, hosts_per_leaf: 3}
switch: {pfc: {priorities: [3], xoff: 100KB}, dcbx: on}
nic: {pfc: {priorities: [4]}, dcbx: on, congestion_control: none}
flows:
  - {name: a, from: h1, to: h3, bytes: 2MB}
  - {name: b, from: h2, to: h3, bytes: 2MB}
expect:
  - {value: findings, has: dcbx-mismatch}
  - {value: "ports.*.buffer_drops", min: 1}
