# deadlock-bounce with every link up. Routes that go up once and down once have no cycle.
description: The same leaf-spine with all its links cannot deadlock
topology: {leaves: 4, spines: 2, hosts_per_leaf: 2}
switch: {pfc: {xoff: 200KB}, ecn: {kmin: 5KB, kmax: 40KB}, reroute: 0}
nic: {congestion_control: none}
flows:
  - {from: h1, to: h7, bytes: 4MB, qps: 8}
  - {from: h8, to: h2, bytes: 4MB, qps: 8}
  - {from: h3, to: h6, bytes: 4MB, qps: 8}
  - {from: h4, to: h5, bytes: 4MB, qps: 8}
  - {from: h5, to: h4, bytes: 4MB, qps: 8}
  - {from: h6, to: h3, bytes: 4MB, qps: 8}
limit: 10ms
expect:
  - {value: "flows.*.status", is: ok}
  - {value: findings, lacks: deadlock}
  - {value: "ports.*.pause_tx", min: 1}
