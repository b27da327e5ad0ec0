# h4 takes only 25G from its NIC, as behind a narrow PCIe slot, so the NIC pauses its leaf. Control: one-flow.
description: A slow host pauses the fabric, and nothing is dropped
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
nic: {congestion_control: none}
faults:
  - {host: h4, receive_rate: 25G}
flows:
  - {name: a, from: h1, to: h4, bytes: 4MB}
expect:
  - {value: flows.a.goodput_gbps, near: 24.5, within: 3%}
  - {value: findings, has: slow-receiver}
  - {value: "ports.*.buffer_drops", is: 0}
