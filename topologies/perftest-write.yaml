# The flow of one-flow, moved by the perftest package's own ib_write_bw. What it prints is in output/.
description: Unmodified ib_write_bw prints fabric rates
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
flows:
  - {name: a, from: h1, to: h4, bytes: 16MB, program: ib_write_bw}
expect:
  - {value: flows.a.goodput_gbps, near: 97.4, within: 1%}
  - {value: alarms, is: []}
