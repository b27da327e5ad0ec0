# Each message waits for the one before, so no packet follows a lost one to cause a NAK. Each loss costs the
# timeout that most programs set, 67 ms: the time of 7,000 messages. Control: short-messages.
description: 0.1 % loss collapses short, dependent messages
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
nic: {timeout: 67ms}
faults:
  - {port: "leaf2:h4", loss: 0.1%}
flows:
  - {name: a, from: h1, to: h4, bytes: 12MB, message: 4KB, in_flight: 1}
expect:
  - {value: flows.a.goodput_gbps, max: 1.1}
  - {value: flows.a.timeouts, per: faults.0.hits, is: 1}
