# The incast of pfc-unfair with DCQCN with the defaults of ns-3's HPCC model. In ns-3 all three flows end near 6220 us:
# fair, but with the link a third idle.
description: DCQCN evens the shares, and PFC falls silent
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {buffer: 4MiB, pfc: {alpha: 1/8}}
nic: {congestion_control: dcqcn, dcqcn: hpcc}
flows:
  - {name: a, from: h1, to: h4, bytes: 16MB}
  - {name: b, from: h2, to: h4, bytes: 16MB}
  - {name: c, from: h5, to: h4, bytes: 16MB}
expect:
  - {value: flows.a.fct_us, near: 6220, within: 25%}
  - {value: flows.b.fct_us, per: flows.a.fct_us, near: 1, within: 15%}
  - {value: flows.c.fct_us, per: flows.a.fct_us, near: 1, within: 15%}
  - {value: "ports.*.pause_tx", max: 50}
  - {value: alarms, is: []}
