# sonic-dscp-26 with the DSCP that SONiC expects.
description: DSCP 3 is lossless on SONiC's defaults
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 500KB, dscp_map: sonic, ecn: false}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h4, bytes: 4MB, dscp: 3}
  - {name: b, from: h2, to: h4, bytes: 4MB, dscp: 3}
  - {name: c, from: h5, to: h4, bytes: 4MB, dscp: 3}
expect:
  - {value: "ports.*.buffer_drops", is: 0}
  - {value: "ports.*.pause_tx", min: 1}
  - {value: alarms, is: []}
