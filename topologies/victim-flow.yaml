# Only the link to h4 is congested. The victim goes to h3, over 400G uplinks that have room to spare, but the
# pauses that stop flow a on those uplinks stop the victim too. Cure: victim-flow-dcqcn.
description: Pauses spread, and slow a flow that shares no bottleneck
topology:
  hosts: [h1, h2, h3, h4, h5, h6]
  switches: [leaf1, leaf2, spine1]
  links:
    - [h1, leaf1]
    - [h2, leaf1]
    - [h3, leaf2]
    - [h4, leaf2]
    - [h5, leaf2]
    - [h6, leaf2]
    - {between: [leaf1, spine1], rate: 400G}
    - {between: [leaf2, spine1], rate: 400G}
switch: {pfc: {xoff: 200KB}, ecn: {kmin: 20KB, kmax: 100KB}}
nic: {congestion_control: none}
flows:
  - {name: a, from: h1, to: h4, bytes: 6MB}
  - {name: b, from: h5, to: h4, bytes: 6MB}
  - {name: c, from: h6, to: h4, bytes: 6MB}
  - {name: victim, from: h2, to: h3, bytes: 3MB, start: 200us}
expect:
  - {value: flows.victim.goodput_gbps, max: 50}
  - {value: findings, has: victim-flow}
  - {value: "ports.*.buffer_drops", is: 0}
