# PSNs count from the flow's first packet. Watch it happen with `testbed trace drop-one-packet`. Control: one-flow.
description: One chosen packet is dropped, and one NAK repairs it
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
faults:
  - {port: "leaf2:h4", drop: {flow: a, psn: 100}}
flows:
  - {name: a, from: h1, to: h4, bytes: 1MB}
expect:
  - {value: "ports.*.injected_drops", is: 1}
  - {value: hosts.h1.rcvd_seq_err, is: 1}
  - {value: flows.a.timeouts, is: 0}
  - {value: flows.a.status, is: ok}
