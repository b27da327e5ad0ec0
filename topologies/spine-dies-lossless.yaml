# spine-dies-mrc as classic RoCE. The queue pairs that hashed to spine1 hold up the whole ring.
# Seven retries would last only 8.4 ms, and the all-reduce would fail before the routes recover.
description: Classic RoCE stalls until the routes recover
profile: lossless
topology: {leaves: 2, spines: 4, hosts_per_leaf: 4}
switch: {reroute: 10ms}
nic: {retries: forever}
faults:
  - {switch: spine1, down: true, start: 50us}
workloads:
  - {kind: all-reduce, bytes: 8MB, hosts: [h1, h5, h2, h6, h3, h7, h4, h8]}
expect:
  - {value: workloads.0.status, is: ok}
  - {value: workloads.0.time_us, min: 10050}
