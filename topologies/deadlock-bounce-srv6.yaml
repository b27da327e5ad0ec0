# deadlock-bounce with SRv6. Traffic must still go down to a leaf and up again, but the kit chooses paths with no cycle.
description: The leaf-spine deadlock does not form under SRv6 paths
topology: {leaves: 4, spines: 2, hosts_per_leaf: 2}
switch: {pfc: {xoff: 200KB}, ecn: {kmin: 5KB, kmax: 40KB}, reroute: 0, routing: srv6}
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
  - {value: "flows.*.status", is: ok}
  - {value: findings, lacks: deadlock}
  - {value: "ports.*.pause_tx", min: 1}
