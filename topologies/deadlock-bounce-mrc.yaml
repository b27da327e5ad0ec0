# deadlock-bounce without PFC, so that nothing waits for a buffer.
description: The leaf-spine deadlock does not form under the MRC-like profile
profile: mrc-like
topology: {leaves: 4, spines: 2, hosts_per_leaf: 2}
switch: {reroute: 0}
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
  - {value: "ports.*.pause_tx", is: 0}
