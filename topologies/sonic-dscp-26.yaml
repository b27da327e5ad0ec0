# NVIDIA's NICs send RoCE with DSCP 26. SONiC's default map has only DSCP 3 and 4 lossless. Control: sonic-dscp-3.
description: DSCP 26 is lossy on SONiC's defaults
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 500KB, dscp_map: sonic, ecn: false}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h4, bytes: 4MB, dscp: 26}
  - {name: b, from: h2, to: h4, bytes: 4MB, dscp: 26}
  - {name: c, from: h5, to: h4, bytes: 4MB, dscp: 26}
expect:
  - {value: "ports.*.buffer_drops", min: 1}
  - {value: "ports.*.pause_tx", is: 0}
  - {value: findings, has: lossy-class}
