# spray-go-back-n with NICs that put packets back in order.
description: With selective repeat, reordering causes no resend
topology:
  leaves: 2
  spines: 2
  hosts_per_leaf: 2
  unequal: [{between: [leaf1, spine2], delay: 3us}]
switch: {routing: spray}
nic: {recovery: selective}
flows:
  - {name: a, from: h1, to: h3, bytes: 4MB}
expect:
  - {value: flows.a.goodput_gbps, min: 90}
  - {value: flows.a.retransmitted_packets, is: 0}
  - {value: hosts.h3.reordered_packets, min: 100}
