# The task's fabric. The switches mark nothing, so every mark is yours. The check takes only marker.c from you.
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {ecn: false}
nic:
  timeout: 130us
  retries: 0               # nothing is resent, so your program sees each packet once
  dcqcn: {min_rate: 25G}   # and no number of marks slows a flow so much that it times out
overrides:
  h3: {ecn_capable: false}
faults:
  - {port: "spine1:leaf2", program: marker.c}
flows:
  - {name: elephant, from: h1, to: h4, bytes: 240KiB}        # 60 packets
  - {name: mouse, from: h1, to: h4, bytes: 80KiB, start: 300us}   # 20 packets, between the same hosts
  - {name: herd, from: h2, to: h5, bytes: 848KiB, qps: 4}    # 53 packets on each of four queue pairs
  - {name: old, from: h3, to: h6, bytes: 400KiB}             # 100 packets, from a NIC without ECN
limit: 3ms
