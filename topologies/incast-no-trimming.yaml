# incast-trimming as plain lossy RoCE.
description: Without trimming the same incast waits for timeouts
profile: lossy
topology: {leaves: 1, hosts_per_leaf: 17}
switch: {buffer: 1MB}
workloads:
  - {kind: incast, to: h1, from: [h2, h3, h4, h5, h6, h7, h8, h9, h10, h11, h12, h13, h14, h15, h16], bytes: 500KB}
expect:
  - {value: workloads.0.time_us, min: 1000}
  - {value: "ports.*.buffer_drops", min: 100}
