# fec-over-budget with fewer bit errors.
description: FEC corrects every error of a link within its budget
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
faults:
  - {port: "spine1:leaf2", ber: 1e-4}
flows:
  - {name: a, from: h1, to: h4, bytes: 8MB}
expect:
  - {value: ports.spine1:leaf2.fec_corrected, min: 1000}
  - {value: ports.spine1:leaf2.fec_uncorrected, is: 0}
  - {value: alarms, is: []}
