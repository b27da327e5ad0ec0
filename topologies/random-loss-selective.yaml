# random-loss with selective repeat. The loss-free goodput is 97.3 Gb/s.
description: At 1 % loss, selective repeat resends only what was lost
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
nic: {recovery: selective}
faults:
  - {port: "leaf2:h4", loss: 1%}
flows:
  - {name: a, from: h1, to: h4, bytes: 16MB}
expect:
  - {value: flows.a.goodput_gbps, min: 87.6}
  - {value: flows.a.retransmitted_packets, per: faults.0.hits, max: 2}
  - {value: hosts.h1.rcvd_seq_err, is: 0}
