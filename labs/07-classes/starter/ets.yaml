# TCP (DSCP 0) is already flowing to h4 when RoCE (DSCP 26) joins it.
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch:
  ecn: false
  classes: {3: {weight: 50}, 0: {weight: 50}}
nic: {congestion_control: none}
flows:
  - {name: tcp, from: h6, to: h4, bytes: 4MB, program: iperf3}
  - {name: roce, from: h5, to: h4, bytes: 1MB, start: 100us}
