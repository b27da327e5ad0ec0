# RS(544,514) corrects 15 symbols per codeword, and this link often corrupts more. The packets are lost on the wire, so
# no buffer or threshold helps. Control: fec-within-budget.
description: A link past its FEC budget loses packets
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
faults:
  - {port: "spine1:leaf2", ber: 1.3e-3}
flows:
  - {name: a, from: h1, to: h4, bytes: 8MB}
expect:
  - {value: ports.spine1:leaf2.fec_uncorrected, min: 1}
  - {value: flows.a.goodput_gbps, max: 85}
  - {value: findings, has: lossy-link}
  - {value: "ports.*.buffer_drops", is: 0}
