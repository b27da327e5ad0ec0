# The hosts have PFC on the wrong priority, but adopt their switch's settings through DCBX. Control: dcbx-mismatch.
description: Willing hosts adopt their switch's PFC settings
topology: {leaves: 1, hosts_per_leaf: 3}
switch: {pfc: {priorities: [3], xoff: 100KB}, dcbx: on}
nic: {pfc: {priorities: [4]}, dcbx: willing, congestion_control: none}
flows:
  - {name: a, from: h1, to: h3, bytes: 2MB}
  - {name: b, from: h2, to: h3, bytes: 2MB}
expect:
  - {value: findings, has: dcbx-adopted}
  - {value: "ports.*.pause_tx", min: 1}
  - {value: "ports.*.buffer_drops", is: 0}
  - {value: alarms, is: []}
