# Every step of the ring crosses the spines, and needs all four. With three spines, each host's 14 MB take
# 1520 us at best. Routing notices only after 10 ms. Control: spine-dies-lossless.
description: A spine dies silently, and multipath NICs steer round it
profile: mrc-like
topology: {leaves: 2, spines: 4, hosts_per_leaf: 4}
switch: {reroute: 10ms}
faults:
  - {switch: spine1, down: true, start: 50us}
workloads:
  - {kind: all-reduce, bytes: 8MB, hosts: [h1, h5, h2, h6, h3, h7, h4, h8]}
expect:
  - {value: workloads.0.status, is: ok}
  - {value: workloads.0.time_us, max: 1900}
  - {value: "hosts.*.completer_retry_err", is: 0}
  - {value: findings, has: paths-retired}
