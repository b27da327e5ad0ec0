# The incast of incast-pfc, where a port sends only what its peer has promised room for. Control: incast-lossy.
description: Credits keep an incast lossless without a pause frame
profile: infiniband-like
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
workloads:
  - {kind: incast, to: h4, from: [h1, h2, h5], bytes: 4MB}
expect:
  - {value: "ports.*.buffer_drops", is: 0}
  - {value: "ports.*.pause_tx", is: 0}
  - {value: workloads.0.time_us, near: 985, within: 2%}
