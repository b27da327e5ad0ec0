# One 4 KB message every round trip of 9.4 us. With loss: short-messages-loss.
description: Short, dependent messages run at one a round trip
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
nic: {timeout: 67ms}
flows:
  - {name: a, from: h1, to: h4, bytes: 12MB, message: 4KB, in_flight: 1}
expect:
  - {value: flows.a.goodput_gbps, near: 3.41, within: 5%}
  - {value: alarms, is: []}
