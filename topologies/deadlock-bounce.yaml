# With two links down, leaf1 and leaf4 share no spine. Their traffic goes down to leaf2 or leaf3 and up again,
# and those turns close a cycle through both spines. Control: deadlock-bounce-healthy.
description: Link failures bounce traffic, and a leaf-spine deadlocks
topology: {leaves: 4, spines: 2, hosts_per_leaf: 2}
switch: {pfc: {xoff: 200KB}, ecn: {kmin: 5KB, kmax: 40KB}, reroute: 0}
nic: {congestion_control: none}
faults:
  - {link: "leaf1:spine2", down: true}
  - {link: "leaf4:spine1", down: true}
flows:
  - {from: h1, to: h7, bytes: 4MB, qps: 8}
  - {from: h8, to: h2, bytes: 4MB, qps: 8}
  - {from: h3, to: h6, bytes: 4MB, qps: 8}
  - {from: h4, to: h5, bytes: 4MB, qps: 8}
  - {from: h5, to: h4, bytes: 4MB, qps: 8}
  - {from: h6, to: h3, bytes: 4MB, qps: 8}
limit: 10ms
expect:
  - {value: "flows.*.status", is: stalled}
  - {value: findings, has: deadlock}
  - {value: "ports.*.buffer_drops", is: 0}
