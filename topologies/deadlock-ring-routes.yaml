# deadlock-ring on shortest paths: the buffers that wait for each other form no cycle.
description: Routes without the cycle cannot deadlock
topology:
  hosts: [h1, h2, h3]
  switches: [s1, s2, s3]
  links: [[h1, s1], [h2, s2], [h3, s3], [s1, s2], [s2, s3], [s3, s1]]
switch: {pfc: {xoff: 200KB, xon: 160KB}, ecn: {kmin: 5KB, kmax: 40KB}}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h3, bytes: 2MB}
  - {name: b, from: h2, to: h1, bytes: 2MB}
  - {name: c, from: h3, to: h2, bytes: 2MB}
limit: 20ms
expect:
  - {value: "flows.*.status", is: ok}
  - {value: alarms, is: []}
