# BCC compiles every-100th.c and runs it on each IP packet of one link. Its maps end up in the result.
description: A fault written in C drops every 100th data packet
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
faults:
  - {port: "leaf2:h4", program: every-100th.c}
flows:
  - {name: a, from: h1, to: h4, bytes: 2MB}
expect:
  - {value: faults.0.hits, per: faults.0.maps.seen.0, near: 0.01, within: 20%}
  - {value: flows.a.naks, min: 4}
