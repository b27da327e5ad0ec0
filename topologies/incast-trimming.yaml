# Fifteen hosts send 7.5 MB in all, which takes 612 us on the wire. A full queue forwards just the headers of the
# packets that do not fit, so the senders learn of each loss at once. Control: incast-no-trimming.
description: With trimming and no PFC, a 15:1 incast ends near the ideal time
profile: uec-like
topology: {leaves: 1, hosts_per_leaf: 17}
switch: {buffer: 1MB}
workloads:
  - {kind: incast, to: h1, from: [h2, h3, h4, h5, h6, h7, h8, h9, h10, h11, h12, h13, h14, h15, h16], bytes: 500KB}
expect:
  - {value: workloads.0.time_us, max: 734}
  - {value: ports.leaf1:h1.trimmed, min: 100}
  - {value: "ports.*.pause_tx", is: 0}
  - {value: "ports.*.buffer_drops", is: 0}
