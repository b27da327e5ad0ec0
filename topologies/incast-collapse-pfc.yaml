# incast-collapse with PFC.
description: With PFC the 16:1 incast loses nothing
topology: {leaves: 1, hosts_per_leaf: 17}
switch: {buffer: 1MB, pfc: true}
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
  - {value: "flows.*.timeouts", is: 0}
  - {value: duration_us, max: 800}
  - {value: "ports.*.buffer_drops", is: 0}
