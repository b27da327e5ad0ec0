# TCP (priority 0) has the link to itself before and after the RoCE flow (priority 3), and 30 % of it meanwhile.
# The link is never idle, so both end when their 24 MB have passed. Control: ets-strict.
description: ETS shares a link 70/30 between RoCE and TCP
topology: {leaves: 1, hosts_per_leaf: 3}
switch:
  classes: {3: {weight: 70}, 0: {weight: 30}}
nic: {congestion_control: none}
flows:
  - {name: tcp, from: h2, to: h3, bytes: 16MB, program: iperf3}
  - {name: roce, from: h1, to: h3, bytes: 8MB, start: 300us}
expect:
  - {value: flows.roce.goodput_gbps, near: 68.6, within: 2}
  - {value: duration_us, near: 1960, within: 3%}
  - {value: alarms, is: []}
