# Sixteen hosts send to one at once: 335 us of data. Some lose their last packets, which no NAK can report, and
# wait out a timeout. With two senders nothing is lost. Control: incast-collapse-pfc.
description: A 16:1 incast on a lossy fabric collapses into timeouts
topology: {leaves: 1, hosts_per_leaf: 17}
switch: {buffer: 1MB, pfc: false}
nic: {timeout: 4ms}
flows:
  - {from: h2, to: h1, bytes: 256KB}
  - {from: h3, to: h1, bytes: 256KB}
  - {from: h4, to: h1, bytes: 256KB}
  - {from: h5, to: h1, bytes: 256KB}
  - {from: h6, to: h1, bytes: 256KB}
  - {from: h7, to: h1, bytes: 256KB}
  - {from: h8, to: h1, bytes: 256KB}
  - {from: h9, to: h1, bytes: 256KB}
  - {from: h10, to: h1, bytes: 256KB}
  - {from: h11, to: h1, bytes: 256KB}
  - {from: h12, to: h1, bytes: 256KB}
  - {from: h13, to: h1, bytes: 256KB}
  - {from: h14, to: h1, bytes: 256KB}
  - {from: h15, to: h1, bytes: 256KB}
  - {from: h16, to: h1, bytes: 256KB}
  - {from: h17, to: h1, bytes: 256KB}
expect:
  - {value: "flows.*.timeouts", min: 1}
  - {value: duration_us, min: 4000}
